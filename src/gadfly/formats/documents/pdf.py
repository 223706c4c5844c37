"""A PDF's headings, paragraphs and tables, told by the size and the position of its lines.

The libraries that find tables lay every page out in Python, which takes minutes for a long manual.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from gadfly.domain.errors import InputError
from gadfly.domain.grouping import grouped
from gadfly.formats.documents.grids import Row, table_blocks
from gadfly.formats.documents.passages import FULL_LINE, MINOR, SHORT, Block, is_ended, paragraphs, size
from gadfly.formats.documents.pdf_text import Line, Page, pages_of

_OCR = "Run OCR on it, or give the file that it was printed from."
_PAGE_NUMBER = re.compile(r"(?:page |- )?([0-9]{1,5})(?: of \d+| ?/ ?\d+| -)?", re.IGNORECASE)
# In sizes of the type: the widest step between a paragraph's lines, and the least by which a heading is larger.
_LINE_STEP, _LARGER = 1.65, 1.12


@dataclass(slots=True)
class _Box:
    """Lines below one another: a paragraph, a heading or a cell."""

    lines: list[Line]
    page: int

    @property
    def text(self) -> str:
        return re.sub(r"(?<=\w-)\n", "", "\n".join(line.text for line in self.lines)).replace("\n", " ")

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def right(self) -> float:
        return max(line.right for line in self.lines)

    @property
    def place(self) -> str:
        return f"page {self.page}"


def pdf_blocks(content: bytes, gaps: list[str]) -> Iterator[Block]:
    pages = pages_of(content)
    scans = [str(number) for number, page in enumerate(pages, 1) if page.is_scan]
    if scans and all(page.is_scan or not page.lines for page in pages):
        raise InputError(f"it is scanned, so it holds no text. {_OCR}")
    if scans:
        which = f"page {scans[0]} is" if len(scans) == 1 else f"pages {', '.join(scans)} are"
        gaps.append(f"{which} scanned or only a picture. {_OCR}")
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page.lines):
        sizes[line.size] += len(line.text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    bodies, running = _without_running_text(pages, usual)
    yield from running
    rows = [row for number, lines in enumerate(bodies, 1) for row in _rows(_boxes(lines, number))]
    for is_table, run in groupby(rows, key=lambda row: len(row) > 1):
        if is_table:
            yield from (block for table in _tables(list(run)) for block in table_blocks(table))
        else:
            yield from _prose([box for [box] in run], usual)


def _without_running_text(pages: Sequence[Page], usual: float) -> tuple[list[list[Line]], list[Block]]:
    """Each page's own lines, and once what the margins repeat, which would interrupt sentences and tables."""
    bodies = [
        [line for line in page.lines if not (line.in_margin and _is_page_number(line, number, page.lines))]
        for number, page in enumerate(pages, 1)
    ]
    margins = [
        (number, own)
        for number, lines in enumerate(bodies, 1)
        for own in grouped(lines, lambda line: round(line.base) if line.in_margin else None).values()
    ]
    gone: set[int] = set()
    running: list[Block] = []
    for text, alike in grouped(margins, lambda one: _unnumbered(*one)).items():
        number, (first, *beside) = alike[0]
        is_header = first.size >= _LARGER * usual or (beside and (first.is_bold or first.size >= usual))
        if len(alike) > 1 and not is_header:
            gone.update(id(line) for _, own in alike for line in own)
            running += paragraphs([text], f"page {number}")
    return [[line for line in lines if id(line) not in gone] for lines in bodies], running


def _is_page_number(line: Line, number: int, lines: Sequence[Line]) -> bool:
    """A bare number may also be a table's cell."""
    if not (found := _PAGE_NUMBER.fullmatch(line.text)):
        return False
    beside = sum(abs(other.base - line.base) < 1 for other in lines) - 1
    return not beside or (beside == 1 and int(found[1]) == number)


def _unnumbered(number: int, lines: Sequence[Line]) -> str:
    return re.sub(rf"(?i)(?:page )?\b{number}(?: of \d+|/\d+)?$", "", " ".join(line.text for line in lines))


def _boxes(lines: Sequence[Line], page: int) -> list[_Box]:
    boxes: list[_Box] = []
    for line, following in zip_longest(lines, lines[1:]):
        if boxes and _goes_on(boxes[-1], line, following):
            boxes[-1].lines.append(line)
        else:
            boxes.append(_Box([line], page))
    return boxes


def _goes_on(box: _Box, line: Line, following: Line | None) -> bool:
    last = box.lines[-1]
    is_alike = abs(line.size - last.size) < 0.6 and line.is_bold == last.is_bold
    is_below = (
        0 < line.base - last.base <= _LINE_STEP * line.size
        and line.left < last.right
        and last.left < line.right
    )
    # A line with a cell beside it, and under the text above, is the start of a table.
    starts_row = (
        following
        and abs(following.base - line.base) < line.size / 2
        and line.right < following.left < last.right
    )
    return is_alike and is_below and not starts_row


def _rows(boxes: Sequence[_Box]) -> list[list[_Box]]:
    """Boxes side by side."""
    rows: list[list[_Box]] = []
    for box in boxes:
        if rows and box.left > rows[-1][-1].right and any(_is_level(box, other) for other in rows[-1]):
            rows[-1].append(box)
        else:
            rows.append([box])
    # Two columns of running text are no table.
    return [part for row in rows for part in ([[box] for box in row] if _are_columns(row) else [row])]


def _is_level(a: _Box, b: _Box) -> bool:
    slack = a.lines[0].size / 2
    return a.lines[0].base < b.lines[-1].base + slack and b.lines[0].base < a.lines[-1].base + slack


def _are_columns(row: Sequence[_Box]) -> bool:
    first, second = row[0].text, row[min(1, len(row) - 1)].text
    runs_on = size(first) > SHORT // 2 and not is_ended(first) and second[0].islower()
    return runs_on or all(size(box.text) > SHORT for box in row)


def _tables(rows: Sequence[Sequence[_Box]]) -> Iterator[list[Row]]:
    """Rows that follow each other are one table, also over a page's end, until a bold row names other columns."""
    table: list[Sequence[_Box]] = []
    for row in rows:
        if (
            table
            and _is_bold(row)
            and not _is_bold(table[-1])
            and not any(re.search(r"\d", box.text) for box in row)
        ):
            yield _aligned(table)
            table = []
        table.append(row)
    yield _aligned(table)


def _is_bold(row: Sequence[_Box]) -> bool:
    return all(box.lines[0].is_bold for box in row)


def _aligned(table: Sequence[Sequence[_Box]]) -> list[Row]:
    """In a row with blank cells, each box goes to the column that it is nearest to."""
    width = max(map(len, table))
    columns = list(zip(*(row for row in table if len(row) == width), strict=True))
    spans = [(min(box.left for box in column), max(box.right for box in column)) for column in columns]
    rows = []
    for row in table:
        cells = [""] * width
        for at, box in enumerate(row):
            overlaps = [min(box.right, right) - max(box.left, left) for left, right in spans]
            column = at if len(row) == width else overlaps.index(max(overlaps))
            cells[column] = f"{cells[column]} {box.text}".strip()
        rows.append(Row(cells, row[0].place, True if row is table[0] and _is_bold(row) else None))
    return rows


def _prose(boxes: Sequence[_Box], usual: float) -> Iterator[Block]:
    """A sentence may run on into the next box, column or page, and stays with the place where it began."""
    runs = [[boxes[0]]]
    for last, box in pairwise(boxes):
        is_text = _level(last, usual) is None and _level(box, usual) is None
        is_long = len(last.lines[-1].text) >= FULL_LINE
        if is_text and not is_ended(last.text) and (box.text[0].islower() or is_long):
            runs[-1].append(box)
        else:
            runs.append([box])
    for first, *rest in runs:
        if (level := _level(first, usual)) is not None:
            yield Block("heading", first.text, level, first.place)
        else:
            lines = "\n".join(line.text for box in (first, *rest) for line in box.lines)
            yield from paragraphs(
                re.sub(r"(?<=\w-)\n", "", lines).split("\n"), first.place, _full_line(first)
            )


def _full_line(box: _Box) -> int:
    """From how many characters a line was wrapped, which in a narrow column is few."""
    longest = max(len(line.text) for line in box.lines)
    return min(FULL_LINE, longest * 2 // 3) if len(box.lines) > 2 and longest > FULL_LINE // 2 else FULL_LINE


def _level(box: _Box, usual: float) -> int | None:
    """The larger its type, the more a heading covers."""
    first = box.lines[0]
    if len(box.lines) > 3 or size(box.text) > SHORT or box.text.endswith("."):
        return None
    if first.size >= _LARGER * usual:
        return max(0, MINOR - round(first.size))
    return MINOR if first.is_bold else None
