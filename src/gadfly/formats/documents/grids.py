"""A table's rows as sentences that keep their column names, whatever format the table came in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_high

from gadfly.domain.languages import QUESTION_MARKS
from gadfly.formats.columns import key
from gadfly.formats.documents.passages import MINOR, SHORT, WORDS, Block, cut, packed, size
from gadfly.formats.headers import TITLE_ROWS

_QUESTIONS = frozenset(("question", "questions", "q", "faq"))
_ANSWERS = frozenset(("answer", "answers", "a", "reply", "response"))
_PRICE = re.compile(r"[$\u20ac\u00a3\u00a5] ?\d|\d ?[%\u20ac]")
_UNIT = re.compile(r"\D{1,12}")
_LONGEST_NAME = 12
# A table's titles outrank its sections, and those its questions.
_TITLE, _SECTION, _QUESTION = MINOR + 1, MINOR + 2, MINOR + 3


@dataclass(frozen=True, slots=True)
class Row:
    """A merged cell's text is in each place that it covers. `is_header` is None where the format does not say."""

    cells: Sequence[str]
    place: str = ""
    is_header: bool | None = None

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_banner(self) -> bool:
        """Whether one cell spans it."""
        return len(self.cells) > 1 and len(set(self.cells)) == 1


def table_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    rows = [row for row in rows if row.filled]
    start = _start(rows)
    if start is None:  # One column, as when a table only frames a text.
        yield from (Block("paragraph", row.filled[0], place=row.place) for row in rows)
        return
    if titles := list(dict.fromkeys(cell for row in rows[:start] for cell in row.filled)):
        yield Block("heading", " ".join(titles), _TITLE, rows[0].place)
    header = _header(rows[start:])
    columns = zip_longest(*(row.cells for row in header), fillvalue="")
    names = [" ".join(dict.fromkeys(filter(None, column))).removesuffix(":") for column in columns]
    body = [row for row in rows[start + len(header) :] if all(row.cells != one.cells for one in header)]
    asks = _question_column(names, body)
    for row in body:
        pairs = enumerate(zip_longest(names, row.cells, fillvalue=""))
        cells = {at: (name, text) for at, (name, text) in pairs if text}
        if row.is_banner:
            yield Block("heading", row.cells[0], _SECTION, row.place)
        elif asks in cells and len(cells) > 1 and size(cells[asks][1]) <= SHORT:
            yield Block("heading", cells.pop(asks)[1], _QUESTION, row.place)
            [(name, answer), *more] = cells.values()
            yield from _row([(name if more or key(name) not in _ANSWERS else "", answer), *more], row.place)
            yield Block("end", "", _QUESTION)
        else:
            yield from _row(list(cells.values()), row.place)
    # Above an empty column there may be a note, such as a date from which the table holds.
    used = {at for row in body if not row.is_banner for at, text in enumerate(row.cells) if text} - {asks}
    notes = (name for at, name in enumerate(names) if at not in used and re.search(r"\d", name))
    yield from (Block("paragraph", note, place=rows[start].place) for note in notes)
    yield Block("end", "", _TITLE)


def _start(rows: Sequence[Row]) -> int | None:
    """The first row that is as wide as most. Those above it are titles. A table's corner may be blank."""
    widths = [0 if row.is_banner else len(row.filled) for row in rows]
    wide = [width for width in widths if width > 1]
    if not wide:
        return None
    usual = median_high(wide[:TITLE_ROWS])
    for at, (row, width) in enumerate(zip(rows, widths, strict=True)):
        below = rows[min(at + 1, len(rows) - 1)].cells
        corner = next((not own for own, other in zip(row.cells, below, strict=False) if other), False)
        if width > 1 and (row.is_header or width + corner >= usual or 2 * width > usual + 1):
            return at
    return None


def _header(rows: Sequence[Row]) -> Sequence[Row]:
    """The rows that name the columns: none in a list of pairs, and two with a merged cell or with units."""
    first = rows[0]
    if len(rows) == 1 or first.is_header is False or (first.is_header is None and _holds_facts(first.filled)):
        return []
    is_merged = any(left and left == right for left, right in pairwise(first.cells))
    holds_units = not rows[1].cells[0] and first.cells[0] and all(map(_UNIT.fullmatch, rows[1].filled))
    has_two = rows[1].is_header or holds_units or (is_merged and not _holds_facts(rows[1].filled))
    return rows[: 2 if has_two and len(rows) > 2 and not rows[1].is_banner else 1]


def _holds_facts(cells: Sequence[str]) -> bool:
    if len(cells) == 2 and (cells[0].endswith(QUESTION_MARKS) or re.search(r"\d|\.$", cells[1])):
        return True
    return any(size(cell) > _LONGEST_NAME or _PRICE.match(cell) for cell in cells[1:])


def _question_column(names: Sequence[str], body: Sequence[Row]) -> int:
    """In a sheet of questions and answers, and otherwise -1."""
    for at, column in enumerate(zip_longest(*(row.cells for row in body), fillvalue="")):
        named = at < len(names) and key(names[at]) in _QUESTIONS
        if named or 2 * sum(cell.endswith(QUESTION_MARKS) for cell in column) > len(column):
            return at
    return -1


def _row(cells: Sequence[tuple[str, str]], place: str) -> Iterator[Block]:
    """A long row is cut, and each part starts with the first cell, which says what the row is about."""
    if len(cells) == 2 and not (cells[0][0] or cells[1][0]) and size(cells[0][1]) <= SHORT:
        cells = [(cells[0][1].removesuffix(":"), cells[1][1])]
    first = _named(*cells[0])
    lead = [first] if len(cells) > 1 and size(first) <= SHORT else []
    room = WORDS - sum(map(size, lead))
    pieces = [
        _named(name, piece)
        for name, text in cells[len(lead) :]
        for piece in cut(text, max(room - size(name), SHORT))
    ]
    for part in packed(pieces, room, "; "):
        yield Block("row", "; ".join([*lead, part]), place=place)


def _named(name: str, text: str) -> str:
    return f"{name}{'' if name.endswith(QUESTION_MARKS) else ':'} {text}" if name else text
