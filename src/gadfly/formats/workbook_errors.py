"""A workbook's errors and formulas without a value, which python-calamine 0.11 reads as blank cells.

A spreadsheet takes text that starts with = for a formula, so without these a question could vanish unseen.
"""

import html
import re
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from gadfly.domain.text import storable
from gadfly.formats import limits

# Text by row and column, both counted from 0.
Cells = dict[tuple[int, int], str]
BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CELL = rb'<c r="([A-Z]{1,3})(\d{1,7})"'
_ERROR = re.compile(_CELL + rb'[^<>]*? t="e"[^<>]*>(?:<f[^<>]*>([^<]*)(?:</f>)?)?<v>([^<]*)</v>')
_NEVER_CALCULATED = re.compile(_CELL + rb'(?![^<>]* t="str")[^<>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?()</c>')
_OVERLAP = 64 * 1024


def unread_cells(archive: ZipFile) -> dict[str, Cells]:
    """By sheet. Reading each part of the archive to its end also proves that its stated size is true."""
    found = {part.filename: dict(_scan(archive.open(part))) for part in archive.infolist()}
    book, links = (
        ElementTree.fromstring(archive.open(name).read(16 * limits.MIB)) for name in (BOOK, _LINKS)
    )
    targets = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
    return {
        sheet.get("name", ""): found.get(targets.get(value, ""), {})
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for name, value in sheet.items()
        if name.endswith("}id")
    }


def _scan(part: IO[bytes]) -> Iterator[tuple[tuple[int, int], str]]:
    text = b""
    while chunk := part.read(limits.MIB):
        text = text[-_OVERLAP:] + chunk
        for letters, row, formula, error in _NEVER_CALCULATED.findall(text) + _ERROR.findall(text):
            column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
            typed = b"=" + formula if formula and error in (b"", b"#NAME?") else error
            yield (int(row) - 1, column - 1), storable(html.unescape(typed.decode()))
