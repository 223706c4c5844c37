"""Files in which one person says which replies are right and which are wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gadfly.domain.errors import GadflyError, InputError
from gadfly.formats.columns import Aliases, TableSchema
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import shown
from gadfly.formats.tables import TableOrPath, read_table

_SCHEMA = TableSchema(
    "marks",
    dict.fromkeys(("id", "number", "mark", "rule", "note"), Aliases()),
    needs=[["id", "mark"], ["number", "mark"]],
)
_WRONG = {"wrong": True, "right": False, "clear": None}


@dataclass(frozen=True, slots=True)
class MarkRow:
    """`dialogue` is a number as `gadfly show` gives it, or an id. `wrong` is None to remove a mark."""

    dialogue: int | str
    wrong: bool | None
    rule: str | None = None
    note: str = ""
    error: Callable[[str], GadflyError] = InputError


def read_marks(table: TableOrPath, options: ReadOptions | None = None) -> Iterator[MarkRow]:
    """A row without a mark is passed over, so an export with one more column will do."""
    for row in read_table(table, options, _SCHEMA):
        if not (mark := row.word("mark").casefold()):
            continue
        if mark not in _WRONG:
            raise row.error(f"the mark is {shown(mark)}. Write right, wrong or clear, or leave it blank.")
        number = row.word("number").removeprefix("#").removesuffix(".0")
        if not row.word("id") and not (number.isdecimal() and len(number) < 10):
            raise row.error("it names no dialogue. Give its id, or the number that `gadfly show` prints.")
        # An export's rule is only the one that the dialogue is filed under.
        rule = None if {"run", "outcome"} <= row.columns.keys() else row.word("rule") or None
        yield MarkRow(row.word("id") or int(number), _WRONG[mark], rule, row.text("note").strip(), row.error)
