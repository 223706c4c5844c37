"""Parquet files, read a batch at a time after their stated sizes are checked."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gadfly.domain.errors import describe
from gadfly.formats import limits
from gadfly.formats.input_file import InputFile
from gadfly.formats.json_values import as_json

_BATCH_ROWS = 1024
_BATCH_BYTES = 256 * limits.MIB


def parquet_objects(source: InputFile) -> Iterator[tuple[int, Any]]:
    """Each row with its number, as a JSON file would give it."""
    try:
        table = pq.ParquetFile(source.binary(), pre_buffer=False, buffer_size=limits.MIB)
        batches = table.iter_batches(batch_size=_safe_batch_rows(table.metadata, source), use_threads=False)
        total = 0
        for number, row in enumerate(
            (row for b in batches for row in b.to_pylist(maps_as_pydicts="lossy")), 1
        ):
            value, size = as_json(row, partial(source.error, number=number))
            if (total := total + size) > limits.PARQUET_RATIO_FROM_BYTES:
                source.check_unpacked(total, limits.FILE_BYTES)
            yield number, value
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError, TypeError) as error:
        raise source.error(
            f"this is not a readable Parquet file ({describe(error, 100)}). Copy or write it again."
        ) from None


def _safe_batch_rows(facts: pq.FileMetaData, source: InputFile) -> int:
    """Refuse what is too large, and return how many rows can be unpacked at once."""
    if facts.num_rows > limits.ROWS:
        raise source.error(limits.MANY_ROWS)
    if facts.num_columns > limits.COLUMNS:
        raise source.error(limits.MANY_COLUMNS)
    groups = [facts.row_group(index) for index in range(facts.num_row_groups)]
    columns = [group.column(index) for group in groups for index in range(group.num_columns)]
    sizes = [column.total_uncompressed_size for column in columns]
    source.check_unpacked(sum(sizes), limits.FILE_BYTES)
    largest = max([1, *sizes])
    if largest > limits.PARQUET_COLUMN_BYTES or any(
        c.num_values > limits.PARQUET_COLUMN_VALUES for c in columns
    ):
        raise source.error(
            f"a column of one row group is past the limit of {limits.PARQUET_COLUMN_BYTES // limits.MIB:,} MiB "
            f"or {limits.PARQUET_COLUMN_VALUES:,} values. Write the file with smaller row groups."
        )
    # A value is stored once however often it repeats, so every row might be as large as its whole column.
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // largest))
