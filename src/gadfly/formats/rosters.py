"""Files that list the people to invite."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gadfly.formats.columns import Aliases, TableSchema
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow, as_text, is_blank, shown
from gadfly.formats.tables import read_table

_SCHEMA = TableSchema(
    "people",
    {
        "name": Aliases(
            ("full name", "display name"), ("person", "participant", "username", "user", "handle")
        ),
        "role": Aliases(
            vague=("study role", "study roles", "role in study", "role in the study", "assigned role")
        ),
        "expertise": Aliases(
            ("expert in", "qualification", "qualifications"),
            (
                "area of expertise",
                "areas of expertise",
                "field of expertise",
                "fields of expertise",
                "expertise area",
            ),
        ),
        "email": Aliases(
            ("email address",),
            ("mail", "work email", "work email address", "business email", "company email", "contact email"),
        ),
        "first name": Aliases(("given name", "forename")),
        "last name": Aliases(("family name", "surname")),
    },
    needs=[["name"], ["email"], ["first name"]],
    line="name",
)
# What people write in a cell that has nothing to say.
_NOTHING = re.compile(r"#?n[/.]?a\.?|none|no|nil|null|not applicable|[-\u2013\u2014]*", re.IGNORECASE)
_ADDRESS = re.compile(r"""(?<![^\s<>()",;])(?:mailto:)?([^\s<>()",;]+@[^\s<>()",;]+)""")


@dataclass(frozen=True, slots=True)
class RosterRow:
    """One person. Roles and expertise are lower case, as listed; `where` names the file and row in errors.

    `unread` names the columns that hold something in this row, but none of these things.
    """

    name: str
    email: str | None
    roles: tuple[str, ...]
    expertise: tuple[str, ...]
    where: str
    unread: tuple[str, ...] = ()


def read_roster(path: str | Path, options: ReadOptions | None = None) -> Iterator[RosterRow]:
    """Each person in order. Someone without a name goes by their email address."""
    for row in read_table(path, options, _SCHEMA):
        parts = [row.word("first name"), row.word("last name")]
        name, email = row.word("name") or " ".join(parts).strip(), row.word("email")
        email = "" if _NOTHING.fullmatch(email) else email
        if len(found := _addressed(email or name)) == 1:  # One cell may hold both: Pat Doe <pat@example.org>.
            [(beside, address)] = found
            name, email = (name or beside) if email else beside, address
        name = name or email
        if not name.strip():
            raise row.error("the name is blank. Fill it in, or remove the row.")
        where = f"{row.source.name}, {row.unit} {row.number}"
        yield RosterRow(
            " ".join(name.split()),
            email or None,
            _listed(row, "role"),
            _listed(row, "expertise"),
            where,
            tuple(column for column, cell in row.columns.items() if not is_blank(cell)),
        )


def unread_columns(rows: Iterable[RosterRow]) -> str | None:
    """A sentence that names the columns that were left out, if any were."""
    names = dict.fromkeys(name for row in rows for name in row.unread)
    return f"These columns were not read: {', '.join(map(shown, names))}." if names else None


def read_typed(text: str) -> Iterator[RosterRow]:
    """The people in a typed or pasted list: addresses, each perhaps with a name, or else names and handles."""
    for number, line in enumerate(text.splitlines(), 1):
        unaddressed = [(name, "") for part in re.split("[,;]", line) if (name := _name_in(part))]
        for name, email in _addressed(line) or unaddressed:
            yield RosterRow(name or email, email or None, (), (), f"Line {number}")


def _addressed(text: str) -> list[tuple[str, str]]:
    """(name, address) for each address. A name may stand before its address or after it."""
    pieces = _ADDRESS.split(text)
    names = [_name_in(piece) for piece in pieces[::2]]
    return list(zip(names[1:] if names[-1] and not names[0] else names, pieces[1::2], strict=False))


def _name_in(text: str) -> str:
    return " ".join(re.sub('[<>()"]', " ", text).split()).strip(" ,;:-")


def _listed(row: InputRow, name: str) -> tuple[str, ...]:
    cell = row.fields.get(name)
    listed = map(as_text, cell) if isinstance(cell, list) else re.split(r"[,;|+&\n]", row.word(name))
    items = (" ".join(item.lower().split()) for item in listed)
    parts = (part.strip() for item in items if not _NOTHING.fullmatch(item) for part in item.split("/"))
    return tuple(dict.fromkeys(filter(None, parts)))
