"""Parquet files, read a batch at a time after their stated sizes are checked."""

import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gadfly.domain.errors import describe
from gadfly.domain.text import storable
from gadfly.formats import limits
from gadfly.formats.headers import other_columns
from gadfly.formats.input_file import InputFile
from gadfly.formats.rows import InputRow, TableSchema, is_blank

_BATCH_ROWS = 1024
_BATCH_BYTES = 256 * limits.MIB


def parquet_rows(source: InputFile, schema: TableSchema) -> Iterator[InputRow]:
    with source.unpacked() as file:
        try:
            yield from _rows(pq.ParquetFile(file, pre_buffer=False, buffer_size=limits.MIB), source, schema)
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise source.error(
                f"this is not a readable Parquet file ({describe(error, 100)}). Copy or write it again."
            ) from None


def _rows(table: pq.ParquetFile, source: InputFile, schema: TableSchema) -> Iterator[InputRow]:
    batch_rows = _check_size(table, source)
    names = [storable(name).strip() for name in table.schema_arrow.names]
    places = schema.locate(names, source, None, "row")
    others = other_columns(names, places)
    number = total = 0
    for batch in table.iter_batches(batch_size=batch_rows, use_threads=False):
        for cells in zip(*(map(_plain, column.to_pylist()) for column in batch.columns), strict=True):
            number += 1
            size = _size(cells)
            if size > limits.ROW_CHARACTERS:
                raise source.error(limits.LONG_ROW, number)
            if (total := total + size) > limits.PARQUET_RATIO_FROM_BYTES:
                source.check_unpacked(total, limits.FILE_BYTES)
            if not all(map(is_blank, cells)):
                fields = {name: cells[place] for name, place in places.items()}
                yield InputRow(
                    source, number, "row", fields, {name: cells[at] for name, at in others.items()}
                )


def _check_size(table: pq.ParquetFile, source: InputFile) -> int:
    """Refuse what is too large, and return how many rows can safely be unpacked at once."""
    facts = table.metadata
    if facts.num_rows > limits.ROWS:
        raise source.error(limits.MANY_ROWS)
    if facts.num_columns > limits.COLUMNS:
        raise source.error(f"there are more than the limit of {limits.COLUMNS:,} columns. Remove some.")
    if any(_depth(field.type) > limits.NESTING for field in table.schema_arrow):
        raise source.error(limits.DEEP_ROW)
    groups = [facts.row_group(index) for index in range(facts.num_row_groups)]
    columns = [group.column(index) for group in groups for index in range(group.num_columns)]
    if any(column.num_values > limits.PARQUET_COLUMN_VALUES for column in columns):
        raise source.error(
            f"a column of one row group has more than the limit of {limits.PARQUET_COLUMN_VALUES:,} values. "
            "Write the file with smaller row groups."
        )
    sizes = [column.total_uncompressed_size for column in columns]
    source.check_unpacked(sum(sizes), limits.FILE_BYTES)
    largest = max([1, *sizes])
    if largest > limits.PARQUET_COLUMN_BYTES:
        raise source.error(
            f"a column of one row group unpacks to more than the limit of "
            f"{limits.PARQUET_COLUMN_BYTES // limits.MIB:,} MiB. Write the file with smaller row groups."
        )
    # A value is stored once however often it repeats, so every row might be as large as its whole column.
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // largest))


def _depth(kind: pa.DataType) -> int:
    level, depth = [kind], 0
    while level := [parent.field(i).type for parent in level for i in range(parent.num_fields)]:
        depth += 1
    return depth


def _size(value: Any) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return sum(map(_size, value.values()))
    return sum(map(_size, value)) if isinstance(value, list | tuple) else 1


def _plain(value: Any) -> Any:
    """The nearest JSON value."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        if value and isinstance(value[0], tuple):  # Arrow gives a map as pairs.
            return {str(name): _plain(item) for name, item in value}
        return [_plain(item) for item in value]
    return storable(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
