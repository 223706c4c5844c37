"""The values in JSON and JSON Lines files, one at a time, so that a long list is never held whole.

The parser is `json`, given the text a part at a time. ijson 3.6 stops at the NaN that Python writes for an empty
cell, fails on half an emoji, and names no line in its errors.
"""

import ast
import json
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gadfly.domain.errors import InputError
from gadfly.domain.text import storable, storable_json
from gadfly.formats import limits
from gadfly.formats.input_file import InputFile

Refuse = Callable[[str], InputError]
# Between values: space, commas, record separators, comments and code fences.
_GAP = re.compile(r"(?:[\s,]+|(?://|#|```).*)*+")
# A list that is one row among others, as opposed to the list of all the rows.
_ROW_LIST = re.compile(r'\[ *\{[^{}\n]*"(?:role|from)" *:|\[ *".*\] *\n+\[')
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


def values(source: InputFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line number. A top-level list gives its items."""
    lines = source.lines(split_long=True)
    limit = limits.ROW_CHARACTERS if source.format == "jsonl" else limits.JSON_DOCUMENT_CHARACTERS
    text, at, line, in_list, row_lists = "", 0, 1, False, False
    while True:
        if at == len(text):
            text, at = _more(lines, limits.MIB), 0
            if not text:
                break
        refuse = partial(source.error, number=line, unit="line")
        row_lists = row_lists or (not in_list and bool(_ROW_LIST.match(text, at)))
        if (gap := _GAP.match(text, at)) and gap.end() > at:
            end = gap.end()
        elif text[at] == ("]" if in_list else "[") and not row_lists:
            end, in_list, limit = at + 1, not in_list, limits.ROW_CHARACTERS
        else:
            try:
                value, end = _parse(text, at, refuse)
            except json.JSONDecodeError as error:
                unfinished = error.pos >= len(text.rstrip()) or not text.endswith("\n")
                if unfinished and len(text) - at > limit:
                    raise refuse(limits.too_long(limit)) from None
                # Doubling the text means that a long value is parsed only a few times.
                if unfinished and (more := _more(lines, len(text) - at)):
                    text, at = text[at:] + more, 0
                    continue
                cause = error.msg.lower().removesuffix(" at").removesuffix(" starting")
                raise source.error(
                    f"this is not valid JSON ({cause}). Correct that line, or name another --input-format.",
                    line + text.rstrip().count("\n", at, error.pos),
                    "line",
                ) from None
            if end - at > limit:
                raise refuse(limits.too_long(limit))
            yield line, value
            limit = limits.ROW_CHARACTERS
        line, at = line + text.count("\n", at, end), end
    if in_list:
        raise source.error("the list is never closed. The file is cut short; copy it again.", line, "line")


def parse_cell(cell: str, field: str, refuse: Refuse) -> Any:
    """A list or an object in a flat table's cell: JSON, or Python's own notation, which pandas writes."""
    cell = cell.strip()
    try:
        if cell.startswith(("{'", "[{'")) and len(cell) < limits.MIB:
            cell = json.dumps(ast.literal_eval(cell))
        value, end = _parse(cell, 0, refuse)
        if end == len(cell):
            return value
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    raise refuse(f"the {field} cell is not valid JSON. Correct it, or save the file as JSON Lines.")


def as_json(row: Any, refuse: Refuse) -> tuple[Any, int]:
    """A row of Python's values as a JSON file would give it, and how long it would be there."""
    text = storable(json.dumps(row, ensure_ascii=False, default=_nearest))
    if len(text) > limits.ROW_CHARACTERS:
        raise refuse(limits.LONG_ROW)
    return _parse(text, 0, refuse)


def _nearest(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # The empty cells of pandas, which may not be loaded.
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _more(lines: Iterator[str], wanted: int) -> str:
    taken = []
    for line in lines:
        taken.append(line)
        if (wanted := wanted - len(line)) < 0:
            break
    return "".join(taken).replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, at: int, refuse: Refuse) -> tuple[Any, int]:
    """The value that starts at `at`, within the limits and safe to store, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, at)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise refuse(limits.DEEP_ROW) from None
    except KeyError as error:
        raise refuse(f"the key {error} appears twice in one object. Remove one.") from None
    except ValueError:
        raise refuse("a number has too many digits. Put it in quotation marks.") from None
    if text.count("{", at, end) + text.count("[", at, end) > limits.NESTING and _too_deep(value):
        raise refuse(limits.DEEP_ROW)
    return storable_json(value) if _UNSTORABLE_ESCAPE.search(text, at, end) else value, end


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    for name, value in pairs if len(result) < len(pairs) else ():
        if value != result[name]:
            raise KeyError(name[:40])
    return result


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _too_deep(value: Any, depth: int = 1) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth > limits.NESTING or any(_too_deep(child, depth + 1) for child in children)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)
