"""A look through a workbook before its parser opens it: for its size, and for cells the parser drops."""

import html
import re
import zipfile
import zlib
from typing import IO
from xml.etree import ElementTree

from gadfly.domain.text import storable
from gadfly.formats import limits
from gadfly.formats.input_file import InputFile

# Text by row and column, both counted from 0.
Cells = dict[int, dict[int, str]]
DAMAGED = "the workbook is damaged or cut short. Open it in a spreadsheet program and save it again."
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CELL = rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["']"""
_FILLED = re.compile(_CELL + rb"[^<>]*+(?<!/)>")
_ERROR = re.compile(_CELL + rb'[^<>]*? t="e"[^<>]*>(?:<f[^<>]*>([^<]*)(?:</f>)?)?<v>([^<]*)</v>')
_NEVER_CALCULATED = re.compile(_CELL + rb'(?![^<>]* t="str")[^<>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
_OVERLAP = 64 * 1024


def survey(file: IO[bytes], source: InputFile) -> dict[str, Cells]:
    """Refuse a workbook that is too large. Returns, by sheet, the text of errors and of formulas without a value.

    A spreadsheet takes text that starts with = for a formula, and the parser would read that as a blank.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            if _BOOK not in archive.namelist():
                raise source.error("this is not an XLSX workbook. Unzip it, or save it as XLSX or CSV.")
            source.check_unpacked(sum(part.file_size for part in archive.infolist()), limits.WORKBOOK_BYTES)
            found = {}
            for part in archive.infolist():
                # Reading each part to its end also proves that its stated size is true.
                with archive.open(part) as stream:
                    found[part.filename] = _scan(stream, source)
            return {name: found.get(path, {}) for name, path in _sheet_paths(archive).items()}
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        OSError,
        LookupError,
        SyntaxError,
    ):
        raise source.error(DAMAGED) from None


def _scan(part: IO[bytes], source: InputFile) -> Cells:
    cells: Cells = {}
    rows = columns = 0
    text = b""
    while chunk := part.read(limits.MIB):
        text = text[-_OVERLAP:] + chunk
        if filled := _FILLED.findall(text):
            rows = max(rows, *(int(row) for _, row in filled))
            columns = max(columns, *map(_column, {letters for letters, _ in filled}))
        # The parser keeps room for every cell up to the furthest one.
        if rows * columns > limits.SHEET_CELLS:
            raise source.error(
                f"a sheet spans more than the limit of {limits.SHEET_CELLS:,} cells. "
                "Delete stray cells far from the table, or save it as CSV."
            )
        unread = (
            [(*at, b"=" + formula) for *at, formula in _NEVER_CALCULATED.findall(text)]
            if b"<f>" in text
            else []
        )
        if b' t="e"' in text:
            for *at, formula, error in _ERROR.findall(text):
                unread.append((*at, b"=" + formula if formula and error == b"#NAME?" else error))
        for letters, row, typed in unread:
            cells.setdefault(int(row) - 1, {})[_column(letters) - 1] = storable(html.unescape(typed.decode()))
    return cells


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    book, links = (
        ElementTree.fromstring(archive.open(name).read(16 * limits.MIB)) for name in (_BOOK, _LINKS)
    )
    targets = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
    return {
        sheet.get("name", ""): targets.get(value, "")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for name, value in sheet.items()
        if name.endswith("}id")
    }
