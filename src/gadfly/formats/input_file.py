"""A file to read: opened, unpacked, limited in size, and recognised by content before name."""

import gzip
import io
import logging
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from gadfly.domain.errors import InputError
from gadfly.domain.text import printable
from gadfly.formats import limits
from gadfly.formats.options import FORMATS, ReadOptions
from gadfly.formats.paths import expanded, suffix_of

_BY_SUFFIX = {name: name for name in FORMATS} | {"ndjson": "jsonl", "tab": "tsv", "text": "txt", "xlsx": None}
_BY_CONTENT = {b"PK\x03\x04": "xlsx", b"PAR1\x15": "parquet"}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain XLSX or CSV.",
    b"%PDF-": "a PDF file. Save the table as CSV or XLSX.",
    b"{\\rtf": "rich text. Save it as plain text.",
    b"SQLite format 3\0": "a database. Export its rows as JSON Lines or CSV.",
    b"\xfd7zXZ\0": "packed with xz. Unpack it, or pack it with gzip.",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip.",
    b"BZh91AY&SY": "packed with bzip2. Unpack it, or pack it with gzip.",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`.",
}
# UTF-8 with one damaged byte is taken for some far-off code page, with a confidence of about 0.01.
_LEAST_CONFIDENCE = 0.02
# A list of names gives the detector little to go by. Without this, it misread or refused 15 of 80 Western ones.
_HEAD_START: dict[str | None, float] = {"cp1252": 0.007, "mac-roman": 0.007}


class InputSource:
    """Where rows come from, by the name that errors give it."""

    format: str | None = None
    # Whether a cell such as `#N/A` is a formula's error rather than text.
    from_spreadsheet = False
    # Whether its user can pass options for it, so that a message may advise one.
    has_options = True

    def __init__(self, name: str, options: ReadOptions | None) -> None:
        self.name = name
        self.options = options or ReadOptions()

    def error(self, problem: str, number: int | None = None, unit: str = "row") -> InputError:
        place = "" if number is None else f", {unit} {number}"
        return InputError(printable(f"{self.name}{place}: {problem}").replace("\n", " "))


class InputFile(InputSource):
    """An open file that can be read from its start any number of times, one reading at a time.

    Its `format` is None for text whose name does not say what it holds.
    """

    def __init__(self, path: Path, file: IO[bytes], options: ReadOptions | None, copies: ExitStack) -> None:
        super().__init__(str(path), options)
        self._file = file if file.seekable() else self._copy(file, copies)
        self._size = self._file.seek(0, os.SEEK_END)
        if self._size > limits.FILE_BYTES:
            raise self.error(limits.too_large(limits.FILE_BYTES))
        if self.binary().read(2) == b"\x1f\x8b":
            self._file = self._copy(gzip.GzipFile(fileobj=self.binary(), mode="rb"), copies)
        if not (head := self.binary().read(100)):
            raise self.error("the file is empty. Check that it was saved.")
        for magic, what in _UNREADABLE.items():
            if head.startswith(magic):
                raise self.error(f"this is {what}")
        by_content = next((format for magic, format in _BY_CONTENT.items() if head.startswith(magic)), None)
        self.format = by_content or self.options.format or _BY_SUFFIX.get(suffix_of(path))
        self.from_spreadsheet = self.format in ("xlsx", "csv", "tsv")

    def check_unpacked(self, size: int, limit: int) -> None:
        if size > limit:
            raise self.error(limits.too_large(limit, unpacked=True))
        if size > max(limits.PACKING_RATIO_FROM_BYTES, limits.PACKING_RATIO * self._size):
            raise self.error(
                f"it unpacks to more than {limits.PACKING_RATIO} times its size, which is the limit. "
                "If its content is real, give it as plain CSV or JSON Lines."
            )

    def binary(self) -> IO[bytes]:
        self._file.seek(0)
        return self._file

    def lines(self, *, split_long: bool = False) -> Iterator[str]:
        """Each line with its end, and with U+FFFD in place of NUL. Only CR, LF and CRLF end a line."""
        text, number, last_filled = self._text, 1, 0
        text.seek(0)
        try:
            while line := text.readline(limits.ROW_CHARACTERS + 1):
                if len(line) > limits.ROW_CHARACTERS and not split_long:
                    raise self.error(limits.LONG_ROW, number, "line")
                if line.strip(",;| \t\r\n"):
                    last_filled = number
                elif number - last_filled > limits.BLANK_LINES:
                    problem = (
                        f"there are more than the limit of {limits.BLANK_LINES:,} blank lines. Remove them."
                    )
                    raise self.error(problem, number, "line")
                # Files that were joined keep their byte-order marks, and DOS tools end a file with Ctrl-Z.
                yield line.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "\ufffd")
                number += 1
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            option = (
                ", or name its encoding, as in --encoding cp1252 (Western), cp1250 (Central European) or cp1251 "
                "(Cyrillic)"
            )
            raise self.error(
                f"this is not {text.encoding} text. Save it as UTF-8{option * self.has_options}.",
                number + before.count(b"\n"),
                "line",
            ) from None

    @cached_property
    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._file, self.options.encoding or self._encoding(), newline="")

    def _encoding(self) -> str:
        from chardet import EncodingEra, detect_all

        era, size = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_MAC, limits.ENCODING_SAMPLE_BYTES
        guesses = detect_all(
            self.binary().read(size + 1),
            ignore_threshold=True,
            encoding_era=era,
            max_bytes=size,
            compat_names=False,
        )
        guess = max(guesses, key=lambda guess: guess["confidence"] + _HEAD_START.get(guess["encoding"], 0))
        name = guess["encoding"] or "ascii"
        if name == "ascii" or (name != "cp1252" and guess["confidence"] < _LEAST_CONFIDENCE):
            return "utf-8"
        if not name.startswith("utf"):
            fix = "name its --encoding" if self.has_options else "save it as UTF-8"
            note = self.error(f"read as {name}. If its letters look wrong, {fix}.")
            logging.getLogger("gadfly").warning(note)
        return name

    def _copy(self, stream: IO[bytes] | gzip.GzipFile, copies: ExitStack) -> IO[bytes]:
        """A pipe's or a packed file's bytes, in a temporary file that has no name."""
        try:
            copy = copies.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            while copy.write(stream.read(limits.MIB)) and copy.tell() <= limits.FILE_BYTES:
                if isinstance(stream, gzip.GzipFile):
                    self.check_unpacked(copy.tell(), limits.FILE_BYTES)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("the gzip data is damaged or cut short. Copy or pack the file again.") from None
        except OSError as error:
            raise self.error(f"{error.strerror}. Set TMPDIR to a folder with room for a copy.") from None
        if copy.tell() > limits.FILE_BYTES:
            raise self.error(limits.too_large(limits.FILE_BYTES))
        return copy


@contextmanager
def open_input(path: str | Path, options: ReadOptions | None) -> Iterator[InputFile]:
    path = expanded(path)
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except FileNotFoundError:
            raise InputError(f"{path}: there is no such file. Check the path.") from None
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{path}: {cause}. Name a file that you may read.") from None
        yield InputFile(path, file, options, stack)
