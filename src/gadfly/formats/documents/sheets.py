"""Sheets as documents: XLSX, with each value as its cell shows it, and CSV.

The reader of other workbooks cannot tell a cell's format, and 15% must not become 0.15.
"""

import datetime
import re
import warnings
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import IO, Any

from gadfly.domain.errors import InputError
from gadfly.formats import limits
from gadfly.formats.delimited import delimited_grid
from gadfly.formats.documents.grids import Row, table_blocks
from gadfly.formats.documents.markup import cell_text
from gadfly.formats.documents.passages import Block, tidy
from gadfly.formats.input_file import InputFile
from gadfly.formats.rows import as_text, shown

_DELIMITER_NOTE = re.compile("sep=.?")  # Excel's first line.
_UNNAMED = re.compile(r"(?:sheet|tabelle|feuil|hoja|blad|foglio|planilha) ?\d*", re.IGNORECASE)
# In a number format: [$EUR-407], "per month", or a sign of its own. Colours and padding say nothing.
_UNIT = re.compile(
    r'\[\$([^\]-]*)[^\]]*\]|"([^"]*)"|\[[^\]]*\]|[_*].|([$\u20ac\u00a3\u00a5%])|([0#?][0#?,.]*)'
)


def csv_blocks(source: InputFile) -> Iterator[Block]:
    grid = (line for line in delimited_grid(source) if not _DELIMITER_NOTE.fullmatch("".join(line[1])))
    return table_blocks([Row([cell_text(c) for c in cells], f"row {at}") for at, cells in grid])


def workbook_blocks(file: IO[bytes], gaps: list[str]) -> Iterator[Block]:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # They tell of styles and extensions that it leaves out.
        book = load_workbook(file, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            gaps.append(f"the sheet {shown(sheet.title)} is hidden. Unhide it if it counts.")
            continue
        for rows in _tables(_rows(sheet)):
            if not _UNNAMED.fullmatch(sheet.title):
                yield Block("heading", tidy(sheet.title), place=f"sheet {sheet.title}")
            yield from table_blocks(rows)


def _rows(sheet: Any) -> list[Row]:
    if sheet.max_row * sheet.max_column > limits.SHEET_CELLS:
        raise InputError(limits.MANY_CELLS)
    grid = [[_as_shown(cell) for cell in row] for row in sheet.iter_rows(min_row=1, min_col=1)]
    for merged in sheet.merged_cells.ranges:
        for row, column in merged.cells:
            grid[row - 1][column - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    used = [at for at, column in enumerate(zip(*grid, strict=True)) if any(column)]
    return [Row([row[i] for i in used], f"sheet {sheet.title}, row {at}") for at, row in enumerate(grid, 1)]


def _tables(rows: list[Row]) -> list[list[Row]]:
    """A sheet may hold several, one below the other. After a blank row, words above numbers start a new one."""
    tables: list[list[Row]] = [[]]
    for at, row in enumerate(rows):
        if at and row.filled and not rows[at - 1].filled and any(map(_has_number, tables[-1][-2:])):
            wide = [one for one in rows[at : at + 3] if len(set(one.filled)) > 1]
            if len(wide) > 1 and not _has_number(wide[0]) and _has_number(wide[1]):
                tables.append([])
        tables[-1].append(row)
    return [table for table in tables if any(row.filled for row in table)]


def _has_number(row: Row) -> bool:
    return any(re.fullmatch(r"\W?\d[\d.,]* ?\S{0,6}", cell) for cell in row.cells)


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime.datetime):
        return f"{value.day} {value:%B %Y}" + (f" {value:%H:%M}" if value.time() != datetime.time() else "")
    if isinstance(value, datetime.time):
        return f"{value:%H:%M}"
    if not isinstance(value, int | float):
        return "" if value is None or cell.data_type == "e" else cell_text(str(value))
    parts = _UNIT.findall(cell.number_format.partition(";")[0])
    digits = next((part[3] for part in parts if part[3]), None)
    if digits is None or not abs(value) < 1e15:
        return as_text(round(value, 10))
    number = Decimal(str(value)) * (100 if any(part[2] == "%" for part in parts) else 1)
    places = min(digits.partition(".")[2].count("0") + digits.partition(".")[2].count("#"), 10)
    written = str(number.quantize(Decimal(10) ** -places, ROUND_HALF_UP))
    at = next(i for i, part in enumerate(parts) if part[3])
    before, after = ("".join("".join(part[:3]) for part in side) for side in (parts[:at], parts[at + 1 :]))
    return tidy(f"{before}{' ' * before[-1:].isalpha()}{written}{' ' * after[:1].isalpha()}{after}")
