"""The one reader behind every file input: any format in, rows of a schema out."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice, starmap
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from gadfly.formats import limits
from gadfly.formats.columns import TableSchema
from gadfly.formats.delimited import delimited_rows, has_header
from gadfly.formats.input_file import InputFile, InputSource, open_input
from gadfly.formats.json_rows import json_rows, object_rows
from gadfly.formats.json_values import as_json, values
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow

T = TypeVar("T")
# A file, a pandas DataFrame, dicts with a key for each column, or a dict of columns.
TableOrPath = str | PathLike[str] | Iterable[Any]


def read_table(table: TableOrPath, options: ReadOptions | None, schema: TableSchema) -> Iterator[InputRow]:
    """Every row that is not blank. A table without one is an error."""
    if isinstance(table, str | PathLike):
        with open_input(Path(table), options) as file:
            yield from counted(rows_of(file, schema), file, schema)
    else:
        source = InputSource(f"The {type(table).__name__}", options)
        yield from counted(_rows_in_memory(table, source, schema), source, schema)


def rows_of(source: InputFile, schema: TableSchema) -> Iterator[InputRow]:
    match format_of(source, schema):
        case "xlsx":
            from gadfly.formats.workbooks import workbook_rows

            return workbook_rows(source, schema)
        case "parquet":
            from gadfly.formats.parquet import parquet_objects

            return object_rows(parquet_objects(source), "row", source, schema)
        case "json" | "jsonl":
            return json_rows(values(source), source, schema)
        case "txt" if schema.line:
            return _line_rows(source, schema.line)
        case _:
            return delimited_rows(source, schema)


def format_of(source: InputFile, schema: TableSchema) -> str:
    """The format that the name or the options give, or else the one that the text shows."""
    options = source.options
    as_table = bool(options.delimiter or options.columns or options.header_row)
    if source.format == "txt" and schema.line:
        return "csv" if as_table and not options.format else "txt"
    if source.format not in (None, "txt"):
        return source.format
    start = "".join("".join(line[:100].split()) for line in islice(source.lines(split_long=True), 10))
    if start.startswith(('{"', "[{", '["', "[[")):
        return "json"
    return "csv" if as_table or not schema.line or has_header(source, schema) else "txt"


def counted(rows: Iterator[T], source: InputSource, schema: TableSchema) -> Iterator[T]:
    count = 0
    for count, row in enumerate(rows, 1):
        if count > limits.ROWS:
            raise source.error(limits.MANY_ROWS)
        yield row
    if not count:
        raise source.error(f"it holds no {schema.holds}. Check that it is the right one, and is complete.")


def _rows_in_memory(table: Any, source: InputSource, schema: TableSchema) -> Iterator[InputRow]:
    def plain(number: int, row: Any) -> tuple[int, Any]:
        if not isinstance(row, Mapping | str):
            raise source.error("this is not a dict. Give a pandas DataFrame, or a dict for each row.", number)
        cells = row if isinstance(row, str) else {str(name): cell for name, cell in row.items()}
        return number, as_json(cells, partial(source.error, number=number))[0]

    if isinstance(table, Mapping):
        return json_rows(iter([plain(1, table)]), source, schema)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        if not table.columns.is_unique:
            raise source.error("two columns have one name. Rename or drop one.")
        table = table.to_dict("records")
    return object_rows(starmap(plain, enumerate(table, 1)), "row", source, schema)


def _line_rows(source: InputFile, field: str) -> Iterator[InputRow]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            yield InputRow(source, number, "line", {field: line.rstrip("\r\n")}, {})
