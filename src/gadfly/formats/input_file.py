"""A file's bytes: opened, unpacked, limited in size, and recognised by content before name."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from gadfly.domain.errors import InputError
from gadfly.domain.text import printable
from gadfly.formats import limits
from gadfly.formats.options import FORMATS, ReadOptions
from gadfly.formats.paths import expanded, suffix_of

_CHUNK = limits.MIB
_BY_SUFFIX = {name: name for name in FORMATS} | {"ndjson": "jsonl", "tab": "tsv", "text": "txt"}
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


class InputFile:
    """An open file that can be read from its start any number of times, one reading at a time."""

    def __init__(self, path: Path, file: IO[bytes], options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        if self._size > limits.FILE_BYTES:
            raise self.error(limits.too_large(limits.FILE_BYTES))
        file.seek(0)
        self._gzipped = file.read(2) == b"\x1f\x8b"
        self.format = self._recognise(next(self.chunks(), b""))

    def error(self, problem: str, number: int | None = None, unit: str = "row") -> InputError:
        place = "" if number is None else f", {unit} {number}"
        return InputError(printable(f"{self.path}{place}: {problem}").replace("\n", " "))

    def chunks(self) -> Iterator[bytes]:
        """The unpacked bytes."""
        self._file.seek(0)
        stream = gzip.GzipFile(fileobj=self._file, mode="rb") if self._gzipped else self._file
        total = 0
        try:
            while chunk := stream.read(_CHUNK):
                total += len(chunk)
                self.check_unpacked(total, limits.FILE_BYTES, packed=self._file.tell())
                yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("the gzip data is damaged or cut short. Copy or pack the file again.") from None

    def check_unpacked(self, size: int, limit: int, *, packed: int | None = None) -> None:
        if size > limit:
            raise self.error(limits.too_large(limit, unpacked=True))
        if size > max(limits.PACKING_RATIO_FROM_BYTES, limits.PACKING_RATIO * (packed or self._size)):
            raise self.error(
                f"it unpacks to more than {limits.PACKING_RATIO} times its size, which is the limit. "
                "If its content is real, give it as plain CSV or JSON Lines."
            )

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes as a file, for formats that are not read from front to back."""
        self._file.seek(0)
        if self._gzipped:
            with _spooled(self.chunks()) as copy:
                yield copy
        else:
            yield self._file

    def _recognise(self, head: bytes) -> str | None:
        """None stands for text whose name does not say what it holds."""
        if not head:
            raise self.error("the file is empty. Check that it was saved.")
        for magic, what in _UNREADABLE.items():
            if head.startswith(magic):
                raise self.error(f"this is {what}")
        if head.startswith(b"PK\x03\x04"):
            return "xlsx"
        if head.startswith(b"PAR1\x15"):
            return "parquet"
        named = _BY_SUFFIX.get(suffix_of(self.path))
        return self.options.format or (None if named == "xlsx" else named)


@contextmanager
def open_input(path: str | Path, options: ReadOptions | None) -> Iterator[InputFile]:
    path = expanded(path)
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
        except FileNotFoundError:
            raise InputError(f"{path}: there is no such file. Check the path.") from None
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{path}: {cause}. Name a file that you may read.") from None
        if not file.seekable():
            file = stack.enter_context(_spooled(_from_pipe(path, file)))
        yield InputFile(path, file, options or ReadOptions())


def _from_pipe(path: Path, pipe: IO[bytes]) -> Iterator[bytes]:
    total = 0
    while chunk := pipe.read(io.DEFAULT_BUFFER_SIZE):
        total += len(chunk)
        if total > limits.FILE_BYTES:
            raise InputError(f"{path}: {limits.too_large(limits.FILE_BYTES)}")
        yield chunk


@contextmanager
def _spooled(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks)
        copy.seek(0)
        yield copy
