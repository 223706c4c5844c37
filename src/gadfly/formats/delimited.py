"""CSV and TSV, with the delimiter that makes the header readable.

`csv.Sniffer` finds no delimiter in a file of one column, or under a title whose rows hold commas.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from gadfly.domain.errors import InputError
from gadfly.formats import headers, limits
from gadfly.formats.columns import TableSchema
from gadfly.formats.formula_guard import unguard
from gadfly.formats.headers import Line
from gadfly.formats.input_file import InputFile
from gadfly.formats.rows import InputRow

# No line holds a NUL, so with this delimiter each row is one cell and may hold bare commas.
_ONE_COLUMN = "\0"
_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_LINES = 1000
_ANY_COLUMNS = TableSchema("rows", {}, ())
_OWN_HEADER = re.compile(r'"[^"]*"(?:,"[^"]*")*\r\n')


@dataclass(frozen=True, slots=True)
class _Dialect:
    delimiter: str
    quotes: bool
    padded: bool = False
    # Written as `write_table` writes: line ends in cells are meant, and formulas are guarded.
    own: bool = False
    header_row: int = 0


def has_header(source: InputFile, schema: TableSchema) -> bool:
    return _dialect(source, schema).header_row > 0


def delimited_rows(source: InputFile, schema: TableSchema) -> Iterator[InputRow]:
    return headers.grid_rows(delimited_grid(source, schema), source, schema, delimited=True)


def delimited_grid(source: InputFile, schema: TableSchema = _ANY_COLUMNS) -> Iterator[Line]:
    dialect = _dialect(source, schema)
    if dialect.delimiter == "\t" and dialect.quotes and _quotes_are_text(source, dialect):
        dialect = replace(dialect, quotes=False)
    source.from_spreadsheet &= not dialect.own
    return _grid(source.lines(), source, dialect)


def _dialect(source: InputFile, schema: TableSchema) -> _Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    options = source.options
    sample, size = [], 0
    for line in islice(source.lines(), _SAMPLE_LINES + min(options.header_row or 0, limits.ROWS)):
        sample.append(line)
        if (size := size + len(line)) > limits.MIB:
            break
    usual = "\t" if source.format == "tsv" else ","
    ranked = []
    for delimiter in [options.delimiter] if options.delimiter else [_ONE_COLUMN, usual, *_DELIMITERS]:
        dialect = _Dialect(delimiter, options.quotes)
        top: list[Line] = []
        with suppress(csv.Error):
            top.extend(headers.top_of(enumerate(_reader(sample, dialect, strict=False), 1), source))
        if header := headers.find_header(top, source, schema):
            number, cells = header
            fits = schema.fits(headers.names_in(cells), source)
            own = number == 1 and bool(_OWN_HEADER.fullmatch(sample[0]))
            ranked.append(
                ((fits, len(cells)), _Dialect(delimiter, options.quotes, _is_padded(cells), own, number))
            )
        elif not schema.needs:
            # Any columns will do, so the delimiter is the one that splits the most rows alike.
            alike = Counter(len(cells) for _, cells in top if len(cells) > 1)
            ranked.append(((False, max(alike.values(), default=0)), dialect))
        else:
            # Without a header, a delimiter must split every row alike, or at least most of them.
            widths = sorted(len(cells) for _, cells in top) or [1]
            even = widths[0] == widths[-1] or not schema.line
            ranked.append(((False, widths[len(widths) // 2] if even else 0), dialect))
    return max(ranked, key=lambda entry: entry[0])[1]


def _is_padded(header: Sequence[str]) -> bool:
    """Whether spaces only line the columns up, which shows in the header."""
    named = [cell for cell in header if cell.strip()]
    return len(named) > 1 and (
        all(cell.startswith(" ") for cell in named[1:]) or any(cell.endswith("  ") for cell in named)
    )


def _reader(text: Iterable[str], dialect: _Dialect, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(
        text,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded and dialect.delimiter != " ",
        strict=strict,
    )


def _quotes_are_text(source: InputFile, dialect: _Dialect) -> bool:
    """Many programs write TSV with no quoting. It shows when text goes on after a closing mark."""
    try:
        for _ in _reader(source.lines(), dialect, strict=True):
            pass
    except csv.Error as error:
        return "expected after" in str(error) and not any('""' in line for line in source.lines())
    return False


def _grid(text: Iterator[str], source: InputFile, dialect: _Dialect) -> Iterator[Line]:
    if not dialect.own:
        text = (line.rstrip("\r\n") + "\n" for line in text)
    titles = max(dialect.header_row - 1, 0)
    number = 0
    try:
        for number, cells in enumerate(islice(_reader(text, dialect, strict=False), titles), 1):
            yield number, cells
        for number, cells in enumerate(_reader(text, dialect, strict=True), titles + 1):
            if sum(map(len, cells)) > limits.ROW_CHARACTERS:
                raise source.error(limits.LONG_ROW, number)
            if not dialect.own and _is_markdown(cells, dialect):
                cells = []
            if dialect.padded:
                cells = [cell.strip(" ") for cell in cells]
            yield number, list(map(unguard, cells)) if dialect.own else cells
    except csv.Error as error:
        raise _explained(error, source, number + 1) from None


def _is_markdown(cells: list[str], dialect: _Dialect) -> bool:
    """A code fence around a pasted table, or the rule under a Markdown table's header."""
    if len(cells) == 1:
        return cells[0].rstrip() in ("```", "```csv", "```tsv", "```text")
    return dialect.delimiter == "|" and "---" in "".join(cells) and not "".join(cells).strip("-: ")


def _explained(error: csv.Error, source: InputFile, number: int) -> InputError:
    if "field limit" in str(error):
        return source.error(limits.LONG_ROW, number)
    cause = "is never closed" if "end of data" in str(error) else "closes in the middle of a cell"
    option = ", or pass --no-quotes if the marks are plain text" * source.has_options
    return source.error(
        f'a quotation mark {cause}. Write "" for a mark inside a quoted cell{option}.', number
    )
