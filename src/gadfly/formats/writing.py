"""Writing tables, so that a failure leaves no half file and no CSV cell can run as a formula."""

import gzip
import io
import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Message
from gadfly.domain.text import json_for_terminal, storable
from gadfly.formats.formula_guard import guard
from gadfly.formats.paths import expanded

FORMATS = ("jsonl", "csv", "parquet")
Destination = str | Path | IO[bytes] | IO[str]
Rows = Iterable[Mapping[str, Any]]
_GROUP_ROWS = 5000
# JSON allows these, but a terminal obeys them, a reader takes them for a line end, or UTF-8 cannot hold them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def write_table(
    rows: Rows, file: Destination, format: str, *, columns: Mapping[str, type] | None = None
) -> int:
    """Write rows to a path or an open file, and return how many there were. A path in .gz is gzipped.

    `columns` gives CSV's and Parquet's columns with their types; by default the first row shows them.
    There, lists and objects become JSON text, except that Parquet keeps a `list[Message]` as one.
    """
    if format not in FORMATS:
        raise SettingsError(f"'{format}' is not a format to write. {suggest(format, FORMATS)}")
    if columns is None:
        rows = list(rows)
        columns = {name: type(cell) for row in rows[:1] for name, cell in row.items()}
    with _opened(file) as stream:
        is_text = isinstance(stream, io.TextIOBase)
        if format == "parquet":
            if is_text:
                raise SettingsError("Parquet is not text. Give a path, or a file opened with 'wb'.")
            return _write_parquet(rows, stream, columns)
        write = stream.write if is_text else lambda line: stream.write(line.encode())
        if format == "csv":
            # Excel reads UTF-8 only after a byte-order mark, which programs at the end of a pipe trip over.
            write("\ufeff" * isinstance(file, str | Path) + _csv_line(columns))
        count = 0
        for count, row in enumerate(rows, 1):  # noqa: B007
            write(_csv_line(map(row.get, columns)) if format == "csv" else _json_line(row))
        return count


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    if path.is_dir():
        raise SettingsError(f"{path} is a folder. Name a file to write.")
    try:
        # A pipe or a device cannot be replaced, and /dev/stdout may stand for a file that is being added to.
        if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
            with path.open("ab") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
        try:
            with _named_once_complete(partial, 0o600 if private else 0o666) as file:
                if target.exists() and not private and hasattr(os, "fchmod"):
                    os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SettingsError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder's permissions and free space, "
            "and that no other program has the file open."
        ) from None


@contextmanager
def _named_once_complete(path: Path, mode: int) -> Iterator[IO[bytes]]:
    """Linux can give a file its name last, so a killed process leaves nothing. Elsewhere it has it throughout."""
    unnamed = None
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # Not every file system can.
            unnamed = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    with open(path, "xb", opener=lambda name, flags: unnamed or os.open(name, flags, mode)) as file:
        yield file
        if unnamed:
            # The link is followed only when a folder's descriptor is given, which an absolute path then ignores.
            os.link(f"/proc/self/fd/{unnamed}", path, src_dir_fd=unnamed)


@contextmanager
def _opened(file: Any) -> Iterator[Any]:
    if isinstance(file, str | Path):
        path = expanded(file)
        with replacing(path) as stream:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                    yield packed
            else:
                yield stream
    else:
        file.flush()
        stream = getattr(file, "buffer", file)
        yield stream
        stream.flush()


def _json_line(row: Mapping[str, Any]) -> str:
    text = json_for_terminal(json.dumps(row, ensure_ascii=False, allow_nan=False))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _text(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _csv_line(cells: Iterable[Any]) -> str:
    """All text is quoted, and nothing else. Before Python 3.12, `csv` would quote a missing value too."""
    return ",".join(map(_csv_cell, cells)) + "\r\n"


def _csv_cell(value: Any) -> str:
    if value is None or isinstance(value, int | float):
        return "" if value is None else json.dumps(value)
    return '"' + guard(_text(value)).replace('"', '""') + '"'


def _write_parquet(rows: Rows, stream: IO[bytes], columns: Mapping[str, type]) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    message = pa.struct([("role", pa.string()), ("content", pa.string())])
    kinds = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), list[Message]: pa.list_(message)}
    schema = pa.schema([(storable(name), kinds.get(kind, pa.string())) for name, kind in columns.items()])
    count = 0
    with pq.ParquetWriter(stream, schema) as writer:
        for group in in_batches(rows, _GROUP_ROWS):
            arrays = []
            for (name, kind), column in zip(columns.items(), schema, strict=True):
                cells = [row.get(name) for row in group]
                if kind not in kinds:
                    cells = [None if cell is None else _text(cell) for cell in cells]
                arrays.append(pa.array(cells, column.type))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))
            count += len(group)
    return count
