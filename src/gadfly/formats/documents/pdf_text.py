"""Where the text of a PDF's pages stands. A PDF holds only letters and their positions."""

import ctypes
import math
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from threading import Lock
from typing import Any

import pypdfium2
from pypdfium2 import raw

from gadfly.domain.errors import InputError
from gadfly.formats.documents.passages import tidy

# PDFium must not be entered by two threads at once.
_PDFIUM = Lock()
# It gives U+0002 for a hyphen at the end of a line.
_WORD = re.compile(r"[^\s\x02]+\x02?")
_MARKER = re.compile(r"[^\w$\u20ac\u00a3]|\d{1,2}[.)]")
# In sizes of the type. A wider gap than this parts two cells.
_WIDEST_SPACE = 0.9
_MARGIN = 0.08
_SCAN_COVERS, _STAMP_WORDS = 0.5, 30


@dataclass(slots=True)
class Line:
    """Words that follow each other closely. `base` grows down the page."""

    text: str
    left: float
    right: float
    base: float
    size: float
    is_bold: bool
    in_margin: bool


@dataclass(frozen=True, slots=True)
class Page:
    """`lines` are in the order in which they were written, which for most programs is the reading order."""

    lines: list[Line]
    is_scan: bool


def pages_of(content: bytes) -> list[Page]:
    with _PDFIUM:
        try:
            document = pypdfium2.PdfDocument(content)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise InputError("it is encrypted. Save a copy without the password.") from None
            raise
        with closing(document):
            return [_page(document[number]) for number in range(len(document))]


def _page(page: Any) -> Page:
    with closing(page), closing(page.get_textpage()) as text:
        lines = _lines(_words(text, page.get_bbox()))
        words = sum(len(line.text.split()) for line in lines)
        return Page(lines, _is_picture(page, words) if words < _STAMP_WORDS else False)


def _is_picture(page: Any, words: int) -> bool:
    """A scan may bear a stamp or a page number as text, and letters may have been turned into drawings."""
    if not words:
        return raw.FPDFPage_CountObjects(page) > 1 or any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > _SCAN_COVERS * math.prod(page.get_size()))


def _words(page: Any, edges: tuple[float, float, float, float]) -> Iterator[Line]:
    """Measured along the writing, so that a page that is turned reads like any other."""
    text, codes = page.raw, range(page.count_chars())
    letters = "".join(chr(min(raw.FPDFText_GetUnicode(text, at), 0x10FFFF)) for at in codes)
    matrix, box, font = raw.FS_MATRIX(), raw.FS_RECTF(), ctypes.create_string_buffer(128)
    x, y = ctypes.c_double(), ctypes.c_double()
    for word in _WORD.finditer(letters):
        first = word.start()
        raw.FPDFText_GetMatrix(text, first, matrix)
        raw.FPDFText_GetCharOrigin(text, first, x, y)
        raw.FPDFText_GetLooseCharBox(text, word.end() - 1, box)
        raw.FPDFText_GetFontInfo(text, first, font, len(font), None)
        scale = math.hypot(matrix.a, matrix.b) or 1
        cos, sin = matrix.a / scale, matrix.b / scale
        base = x.value * sin - y.value * cos
        top, bottom = sorted((edges[0] * sin - edges[1] * cos, edges[2] * sin - edges[3] * cos))
        yield Line(
            word[0].replace("\x02", "-").encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
            left=x.value * cos + y.value * sin,
            right=max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin),
            base=base,
            size=round(abs(raw.FPDFText_GetFontSize(text, first)) * math.hypot(matrix.c, matrix.d), 1),
            is_bold=b"bold" in font.value.lower(),
            in_margin=min(base - top, bottom - base) < _MARGIN * (bottom - top),
        )


def _lines(words: Iterator[Line]) -> list[Line]:
    lines: list[Line] = []
    for word in words:
        last = lines[-1] if lines else None
        if last is None or abs(word.base - last.base) > 0.5 * max(word.size, last.size):
            lines.append(word)
        elif (
            len(last.text) <= 3
            and _MARKER.fullmatch(last.text)
            and 0 < word.left - last.right < 2.5 * word.size
        ):
            word.text, word.left = f"{last.text} {word.text}", last.left
            lines[-1] = word
        elif word.left - last.right < _WIDEST_SPACE * last.size and word.right > last.left - 2 * last.size:
            last.text, last.right = f"{last.text} {word.text}", max(last.right, word.right)
            last.is_bold &= word.is_bold
        else:
            lines.append(word)
    for line in lines:
        line.text = tidy(line.text)
    return [line for line in lines if line.text]
