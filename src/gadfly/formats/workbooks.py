"""XLSX workbooks, read from the one sheet that fits."""

import datetime
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gadfly.domain.errors import suggest
from gadfly.domain.grouping import grouped
from gadfly.domain.text import storable
from gadfly.formats import headers, limits
from gadfly.formats.columns import TableSchema
from gadfly.formats.input_file import InputFile
from gadfly.formats.rows import InputRow, shown
from gadfly.formats.workbook_errors import BOOK, Cells, unread_cells

_DAMAGED = "the workbook is damaged or cut short. Open it in a spreadsheet program and save it again."
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
    LookupError,
    SyntaxError,
)


def workbook_rows(source: InputFile, schema: TableSchema) -> Iterator[InputRow]:
    try:
        with zipfile.ZipFile(source.binary()) as archive:
            if BOOK not in archive.namelist():
                raise source.error("this is not an XLSX workbook. Unzip it, or save it as XLSX or CSV.")
            source.check_unpacked(sum(part.file_size for part in archive.infolist()), limits.WORKBOOK_BYTES)
            unread = unread_cells(archive)
        with CalamineWorkbook.from_filelike(source.binary()) as book:
            sheet = _choose(book, unread, source, schema)
    except (CalamineError, *_DAMAGE) as error:
        raise source.error(limits.MANY_CELLS if "Cell limit" in str(error) else _DAMAGED) from None
    if sheet is not None:
        header = headers.find_header(
            list(headers.top_of(_grid(sheet, unread, source), source)), source, schema
        )
        grid = _merged_down(_grid(sheet, unread, source), sheet, below=header[0] if header else 0)
        yield from headers.grid_rows(grid, source, schema)


def _choose(
    book: CalamineWorkbook, unread: Mapping[str, Cells], source: InputFile, schema: TableSchema
) -> CalamineSheet | None:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := source.options.sheet) is not None:
        for entry in sheets:
            if entry.name.strip().casefold() == wanted.strip().casefold():
                return book.get_sheet_by_name(entry.name)
        raise source.error(f"there is no sheet {shown(wanted)}. {suggest(wanted, (s.name for s in sheets))}")
    best, fitting = None, list[str]()
    for entry in [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or sheets:
        sheet = book.get_sheet_by_name(entry.name)
        top = list(headers.top_of(_grid(sheet, unread, source), source))
        header = headers.find_header(top, source, schema)
        if top and (source.options.header_row == 0 or (header and header is not top[-1])):
            best = sheet
            fitting.append(entry.name)
        elif top and not fitting and (best is None or sheet.height > best.height):
            best = sheet
    if len(fitting) > 1:
        raise source.error(
            f"the sheets {' and '.join(map(shown, fitting[:2]))} both hold {schema.holds}. "
            "Choose one with --sheet."
        )
    return best


def _grid(sheet: CalamineSheet, unread: Mapping[str, Cells], source: InputFile) -> Iterator[headers.Line]:
    typed = unread.get(sheet.name, {})
    height, width = (1 + max(places) for places in zip(sheet.end or (0, 0), *typed, strict=True))
    if height * width > limits.SHEET_CELLS:
        raise source.error(limits.MANY_CELLS)
    # The parser's rows start at the top of the sheet, but at the first column that it has a value in.
    rows, margin = (sheet.iter_rows(), [""] * sheet.start[1]) if sheet.start else (iter([]), [])
    for row in range(height):
        read = margin + [_plain(cell) for cell in next(rows, [])]
        cells = [
            typed.get((row, column), cell) for column, cell in enumerate(read + [""] * (width - len(read)))
        ]
        if sum(len(cell) for cell in cells if isinstance(cell, str)) > limits.ROW_CHARACTERS:
            raise source.error(limits.LONG_ROW, row + 1)
        yield row + 1, cells


def _merged_down(grid: Iterator[headers.Line], sheet: CalamineSheet, below: int) -> Iterator[headers.Line]:
    """A cell that is merged over several rows reaches each of them that is not otherwise blank."""
    starting = grouped(sheet.merged_cell_ranges or (), lambda corners: corners[0][0] + 1)
    held: dict[int, tuple[int, Any]] = {}  # By column: the last row that a value reaches, and the value.
    for number, cells in headers.filled(grid):
        held = {column: reach for column, reach in held.items() if reach[0] >= number}
        for (_, column), (last, _) in starting.get(number, ()) if number > below else ():
            if column < len(cells):
                held[column] = last + 1, cells[column]
        yield number, [held[column][1] if column in held else cell for column, cell in enumerate(cells)]


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        return storable(cell).replace("\r\n", "\n")
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e16 else cell if cell - cell == 0 else None
    return str(cell) if isinstance(cell, datetime.date | datetime.time | datetime.timedelta) else cell
