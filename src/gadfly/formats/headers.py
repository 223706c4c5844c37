"""Rows from a grid of cells, as delimited text and sheets hold them: find the header, then follow it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from gadfly.domain.languages import QUESTION_MARKS
from gadfly.domain.text import counted
from gadfly.formats import limits
from gadfly.formats.columns import ColumnPlaces, TableSchema, key
from gadfly.formats.input_file import InputSource
from gadfly.formats.rows import InputRow, as_text, is_blank

Line = tuple[int, Sequence[Any]]
TITLE_ROWS = 30
_NO_HEADER = "If the file has no header, pass --header-row 0."


def filled(grid: Iterable[Line]) -> Iterator[Line]:
    return (line for line in grid if not all(map(is_blank, line[1])))


def top_of(grid: Iterable[Line], source: InputSource) -> Iterator[Line]:
    """The rows among which the header may be."""
    return islice(filled(grid), max(TITLE_ROWS, min(source.options.header_row or 0, limits.ROWS)))


def find_header(top: Sequence[Line], source: InputSource, schema: TableSchema) -> Line | None:
    """The row that names the columns. Whatever is above it is a title."""
    if source.options.header_row is not None:
        return next((line for line in top if line[0] == source.options.header_row), None)
    fitting = [line for line in top if schema.fits(names_in(line[1]), source)]
    if len(fitting) > 1 and fitting[1] is not top[-1]:
        # A title such as "Questions" reads like a header of one column, but the real one follows it.
        title, header = fitting[:2]
        place = top.index(header)
        alone = all(_width(cells) == 1 for _, cells in top[:place])
        wider = min(_width(header[1]), _width(top[place + 1][1])) > 1
        next_to_title = top[place - 1] is title
        if (alone and (wider or (next_to_title and header[0] > title[0] + 1))) or (
            next_to_title and schema.count(names_in(title[1]), source) == 1 and _starts_a_block(header, top)
        ):
            return header
    return fitting[0] if fitting else None


def names_in(cells: Sequence[Any]) -> list[str]:
    return [as_text(cell).strip() for cell in cells[: limits.COLUMNS + 1]]


def grid_rows(
    grid: Iterator[Line], source: InputSource, schema: TableSchema, *, delimited: bool = False
) -> Iterator[InputRow]:
    top = list(top_of(grid, source))
    if not top:
        return
    number, names = _header(top, source, schema)
    if len(names) > limits.COLUMNS:
        raise source.error(limits.MANY_COLUMNS)
    places = schema.locate(names, source, number or None, "row")
    columns = ColumnPlaces(names, places)
    needed = 1 + max((at for name, at in places.items() if any(name in n for n in schema.needs)), default=0)
    width = len(names)
    repeat = [key(name) for name in names] if number and _width(names) > 1 else None
    first = min(places.values())
    body = [line for line in top if line[0] > number]
    lengths = {len(cells) for _, cells in body}
    for at, cells in chain(body, filled(grid)):
        if len(cells) != width:
            if delimited and (len(cells) < needed or _is_split(cells, width, lengths)):
                raise source.error(_misfit(cells, width), at)
            cells = [*cells, *[""] * (width - len(cells))]
        if repeat and cells[first] == names[first] and list(map(key, names_in(cells[:width]))) == repeat:
            continue  # Files that were joined repeat their header.
        yield columns.row(cells, source, at, "row")


def _header(top: Sequence[Line], source: InputSource, schema: TableSchema) -> tuple[int, list[str]]:
    chosen = source.options.header_row
    if header := find_header(top, source, schema):
        number, names = header[0], names_in(header[1])
        above = [line for line in top if line[0] < number and _is_data(line[1], names)]
        if chosen is None and above and schema.count(names, source) == 1 and not _starts_a_block(header, top):
            # The row may be one of data, with a cell such as "text". It is if the rows below have that too.
            below = [names_in(cells) for at, cells in top if at > number]
            is_data = any(schema.fits(cells, source) for cells in below)
            advice = (
                "" if is_data else f" If the rows above row {number} are a title, pass --header-row {number}."
            )
            raise source.error(
                f"{schema.missing(names_in(above[0][1]), source)} {_NO_HEADER}{advice}", above[0][0]
            )
        return number, names
    if chosen:
        raise source.error("the row is empty, so it cannot be the header. Check --header-row.", chosen)
    widest = max(top, key=lambda line: _width(line[1]))
    first = names_in(top[0][1])
    if chosen == 0 or (schema.line and _width(widest[1]) == 1 and "".join(first).endswith(QUESTION_MARKS)):
        names = [str(place + 1) for place in range(max(len(cells) for _, cells in top))]
        order = [name for name in schema.fields if name in schema.needs[0] or name == "question"]
        used = [place for place, cell in enumerate(widest[1]) if not is_blank(cell)]
        if not source.options.columns and len(used) == len(order):
            for place, name in zip(used, order, strict=True):
                names[place] = name
        return 0, names
    advice = _NO_HEADER
    if _width(widest[1]) == 1 and not schema.line:
        advice = "If the cells were not told apart, name the --delimiter."
    raise source.error(f"{schema.missing(names_in(widest[1]), source)} {advice}", widest[0])


def _starts_a_block(line: Line, top: Sequence[Line]) -> bool:
    """Whether a row of several cells has a blank row above it and a filled one below."""
    numbers = {at for at, _ in top}
    return _width(line[1]) > 1 and line[0] - 1 not in numbers and line[0] + 1 in numbers


def _is_split(cells: Sequence[Any], width: int, lengths: set[int]) -> bool:
    """Whether a delimiter in text may have split a cell. Blank cells that end every row alike are harmless."""
    if len(cells) <= width:
        return False
    after_a_space = any(cell.startswith(" ") for cell in cells[1:width])
    return after_a_space or lengths != {len(cells)} or not all(map(is_blank, cells[width:]))


def _is_data(cells: Sequence[Any], header: Sequence[str]) -> bool:
    if _width(header) > 1:
        return _width(cells) >= _width(header)
    return "".join(names_in(cells)).endswith(QUESTION_MARKS)


def _width(cells: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


def _misfit(cells: Sequence[Any], width: int) -> str:
    count = f"it has {counted(len(cells), 'cell')} and the header has {width}"
    if len(cells) < width:
        return f"{count}. Complete or remove the row, or name the --delimiter."
    return f"{count}. Put quotation marks around text that holds the delimiter, or name the --delimiter."
