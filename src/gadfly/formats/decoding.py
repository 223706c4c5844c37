"""From a file's bytes to its text and lines, in whatever encoding it was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from gadfly.formats import limits
from gadfly.formats.code_pages import guess_code_page
from gadfly.formats.input_file import InputFile

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_BINARY = re.compile("[\x00-\x06\x0e-\x19]")
_LOOK_AHEAD_CHUNKS = 4


def text_chunks(source: InputFile) -> Iterator[str]:
    """The file's text, without a byte-order mark and with U+FFFD in place of NUL."""
    chunks = _decoded(source)
    first = next(chunks, "").lstrip("\ufeff")
    sample = first[:4096]
    if len(_BINARY.findall(sample)) > max(16, len(sample) // 20):
        raise source.error("this is not text. Save it as CSV, XLSX or JSON Lines, or name its --encoding.")
    for chunk in chain([first], chunks):
        yield chunk.replace("\0", "\ufffd")


def lines(source: InputFile) -> Iterator[str]:
    """Each line with its end. Only CR, LF and CRLF end a line."""
    rest, count = "", 0
    for chunk in text_chunks(source):
        found = io.StringIO(rest + chunk, newline="").readlines() or [""]
        if len(found[0]) > limits.ROW_CHARACTERS:
            raise source.error(limits.LONG_ROW, count + 1, "line")
        rest = "" if found[-1].endswith("\n") else found.pop()
        count += len(found)
        # Files that were joined keep their byte-order marks.
        yield from (line.lstrip("\ufeff") for line in found)
    if rest := rest.lstrip("\ufeff").removesuffix("\x1a"):  # DOS tools end a file with Ctrl-Z.
        yield rest


def _decoded(source: InputFile) -> Iterator[str]:
    chunks = source.chunks()
    chunk = next(chunks, b"")
    encoding = source.options.encoding or _declared(chunk)
    if encoding == "utf-16" and not chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = _declared(chunk) or "utf-16-le"
    line = 1
    # ASCII reads the same in every other encoding, so the choice can wait for the first byte beyond it.
    while encoding is None and chunk.isascii():
        if not chunk:
            return
        line += _line_ends(chunk.decode())
        yield chunk.decode()
        chunk = next(chunks, b"")
    ahead = [chunk, *islice(chunks, _LOOK_AHEAD_CHUNKS)]
    encoding = encoding or _guess(source, b"".join(ahead), line)
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chain(ahead, chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += _line_ends(error.object[: error.start].decode(encoding, "replace"))
            raise source.error(
                f"this is not valid {encoding} text. If the file is cut short or mixes encodings, save it "
                "again as UTF-8; otherwise name its --encoding.",
                line,
                "line",
            ) from None
        line += _line_ends(text)
        yield text


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _declared(head: bytes) -> str | None:
    """The encoding that a byte-order mark shows, or the zero bytes of UTF-16 without one."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    sample = head[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if len(head) % 2 == 0 and max(even, odd) > max(1, len(sample) // 16, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess(source: InputFile, sample: bytes, first_line: int) -> str:
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    broken = text.count("\ufffd") - sample.count("\ufffd".encode())
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    # Text in a code page seldom forms a valid UTF-8 sequence, so this is UTF-8, perhaps with damage.
    if 2 * broken <= beyond_ascii and beyond_ascii:
        return "utf-8"
    if code_page := guess_code_page(sample):
        return code_page
    if len(_BINARY.findall(text[:4096])) > 16:
        raise source.error("this is not text. Save it as CSV, XLSX or JSON Lines.")
    raise source.error(
        "this is not UTF-8, and the text does not show which code page it is in. Name it, as in --encoding "
        "cp1252 (Western), cp1250 (Central European), cp1251 (Cyrillic) or mac-roman, or save it as UTF-8.",
        first_line + _line_ends(text.partition("\ufffd")[0]),
        "line",
    )
