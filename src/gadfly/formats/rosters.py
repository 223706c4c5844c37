"""Files that list the people to invite."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gadfly.formats.columns import Aliases, TableSchema
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow, as_text
from gadfly.formats.tables import read_table

_SCHEMA = TableSchema(
    "people",
    {
        "name": Aliases(
            ("full name", "display name"), ("person", "participant", "username", "user", "handle")
        ),
        "role": Aliases(),
        "expertise": Aliases(("expert in", "qualification", "qualifications")),
        "email": Aliases(("email address",), ("mail",)),
        "first name": Aliases(("given name", "forename")),
        "last name": Aliases(("family name", "surname")),
    },
    needs=[["name"], ["email"], ["first name"]],
    line="name",
)


@dataclass(frozen=True, slots=True)
class RosterRow:
    """One person. Roles and expertise are lower case, as listed; `where` names the file and row in errors."""

    name: str
    email: str | None
    roles: tuple[str, ...]
    expertise: tuple[str, ...]
    where: str


def read_roster(path: str | Path, options: ReadOptions | None = None) -> Iterator[RosterRow]:
    """Each person in order. Someone without a name goes by their email address."""
    for row in read_table(path, options, _SCHEMA):
        email = row.word("email").removeprefix("mailto:")
        parts = [row.word("first name"), row.word("last name")]
        name = row.word("name") or " ".join(parts).strip() or email
        if not name.strip():
            raise row.error("the name is blank. Fill it in, or remove the row.")
        where = f"{row.source.name}, {row.unit} {row.number}"
        yield RosterRow(
            " ".join(name.split()),
            email or None,
            _listed(row, "role"),
            _listed(row, "expertise"),
            where,
        )


def _listed(row: InputRow, name: str) -> tuple[str, ...]:
    cell = row.fields.get(name)
    items = map(as_text, cell) if isinstance(cell, list) else re.split(r"[,;|/+&\n]", row.word(name))
    return tuple(dict.fromkeys(" ".join(item.lower().split()) for item in items if item.strip()))
