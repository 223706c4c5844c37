"""Rows from JSON values, in the layouts that people and libraries write."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from gadfly.formats import headers
from gadfly.formats.columns import ColumnPlaces, TableSchema
from gadfly.formats.input_file import InputSource
from gadfly.formats.rows import InputRow, is_blank, shown

Value = tuple[int, Any]
_REMEMBERED_LAYOUTS = 256


def json_rows(values: Iterator[Value], source: InputSource, schema: TableSchema) -> Iterator[InputRow]:
    head = list(islice(values, 2))
    unit = "line"
    if len(head) == 1 and isinstance(head[0][1], dict) and (inner := _unwrapped(head[0][1], source, schema)):
        head, unit = list(enumerate(inner, 1)), "item"
    elif len(head) == 2 and head[0][0] == head[1][0]:
        # A line number says nothing about a file that is all on one line.
        values, unit = enumerate((value for _, value in chain(head, values)), 1), "item"
        head = list(islice(values, 2))
    if head and isinstance(head[0][1], list) and not _is_dialogue(head[0][1]):
        grid = ((at, cells if isinstance(cells, list) else [cells]) for at, cells in chain(head, values))
        return headers.grid_rows(enumerate((cells for _, cells in grid), 1), source, schema)
    return object_rows(chain(head, values), unit, source, schema)


def object_rows(
    values: Iterator[Value], unit: str, source: InputSource, schema: TableSchema
) -> Iterator[InputRow]:
    layouts: dict[tuple[str, ...], ColumnPlaces] = {}
    unseen = {name: column for name, column in source.options.columns.items() if column}
    for number, value in values:
        if not isinstance(value, dict):
            if is_blank(value):
                continue
            yield InputRow(source, number, unit, _bare(value, source, schema, number, unit), {})
            continue
        names, cells = tuple(value), list(value.values())
        if all(map(is_blank, cells)):
            continue
        if names not in layouts:
            if len(layouts) == _REMEMBERED_LAYOUTS:
                layouts.clear()
            places = schema.locate(names, source, number, unit)
            layouts[names] = ColumnPlaces(names, places)
            unseen = {name: column for name, column in unseen.items() if name not in places}
        yield layouts[names].row(cells, source, number, unit)
    for column in unseen.values():
        raise source.error(f"no object has the key {shown(column)}. Check --column.")


def _bare(value: Any, source: InputSource, schema: TableSchema, number: int, unit: str) -> dict[str, Any]:
    if "messages" in schema.fields and _is_dialogue(value):
        return {"messages": value}
    if schema.line and not isinstance(value, list):
        return {schema.line: value}
    keys = ", ".join(f'"{name}": ...' for name in schema.needs[0])
    raise source.error(f"{shown(value)} is not an object. Write each row as {{{keys}}}.", number, unit)


def _is_dialogue(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _unwrapped(document: dict[str, Any], source: InputSource, schema: TableSchema) -> list[Any] | None:
    """The rows inside a file's only object, or None if that object is itself the one row."""
    names, parts = list(document), list(document.values())
    if schema.fits(names, source):
        places = schema.locate(names, source, None, "item")
        if "messages" in places:
            return None
        needed = [parts[at] for name, at in places.items() if any(name in some for some in schema.needs)]
        if len(needed) == 1 and _is_dialogue(needed[0]):
            return list(needed[0])
        if all(isinstance(part, list) for part in needed) and len({len(part) for part in needed}) == 1:
            columns = {n: p for n, p in document.items() if isinstance(p, list) and len(p) == len(needed[0])}
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)] or [
                None
            ]
        if all(isinstance(part, dict) for part in parts) and all(name.isdigit() for name in needed[0]):
            return [{name: column.get(at) for name, column in document.items()} for at in needed[0]]
        return None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    if parts and all(isinstance(part, dict) and schema.fits(list(part), source) for part in parts):
        return parts
    lists = {name: part for name, part in document.items() if isinstance(part, list) and part}
    fitting = [n for n, part in lists.items() if _is_dialogue(part) and schema.fits(list(part[0]), source)]
    if len(fitting) > 1:
        raise source.error(
            f"both {shown(fitting[0])} and {shown(fitting[1])} hold {schema.holds}. Keep one in the file."
        )
    if fitting or len(lists) == 1:
        return lists[(fitting or list(lists))[0]]
    return None
