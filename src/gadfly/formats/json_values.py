"""The values in JSON and JSON Lines files, one at a time, so that a long list is never held whole."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from gadfly.domain.errors import InputError
from gadfly.domain.text import storable_json
from gadfly.formats import limits
from gadfly.formats.decoding import text_chunks
from gadfly.formats.input_file import InputFile

# Between values: space, the marks of joined files, record separators, Ctrl-Z, comments and code fences.
_GAP = re.compile(r"(?:[\s\ufeff\x1e\x1a]+|(?://|#|```)[^\r\n]*[\r\n])*+")
_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_ROW_LIST = re.compile(r'\[ *\{[^{}\r\n]*"(?:role|from)" *:|\[ *"[^\r\n]*\] *[\r\n]+\[')
_PYTHON_NOTATION = re.compile(r"\s*\[?\{'")
_LONGEST_TOKEN = 16


class _RepeatedKeyError(ValueError):
    pass


def values(source: InputFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line number. A top-level list gives its items."""
    text = _Text(source)
    whole = limits.ROW_CHARACTERS if source.format == "jsonl" else limits.JSON_DOCUMENT_CHARACTERS
    row_lists = False
    while sign := text.peek():
        if sign != "[":
            yield text.line, text.value(whole)
            whole = limits.ROW_CHARACTERS
            text.skip(",")
        elif row_lists := row_lists or text.at_row_list():
            yield text.line, text.value(limits.ROW_CHARACTERS)
        else:
            text.skip("[")
            while not text.skip("]"):
                if not text.peek():
                    raise text.error("the list is never closed. The file is cut short; copy it again.")
                yield text.line, text.value(limits.ROW_CHARACTERS)
                if not text.skip(",") and text.peek() not in ("]", ""):
                    raise text.error("this is not valid JSON: a comma is missing. Correct that line.")


def parse_cell(cell: str, field: str, error: Callable[[str], InputError]) -> Any:
    """A list or an object in a flat table's cell: JSON, or Python's own notation, which pandas writes."""
    try:
        if _PYTHON_NOTATION.match(cell) and len(cell) < limits.MIB:
            cell = json.dumps(ast.literal_eval(cell.strip()))
        value = _decoder().decode(cell)
    except (RecursionError, MemoryError):
        raise error(limits.DEEP_ROW) from None
    except (ValueError, SyntaxError, TypeError):
        raise error(
            f"the {field} cell is not valid JSON. Correct it, or save the file as JSON Lines."
        ) from None
    if _too_deep(value):
        raise error(limits.DEEP_ROW)
    return storable_json(value) if _UNSTORABLE_ESCAPE.search(cell) else value


class _Text:
    """A window on the file's text that grows until it holds the next value."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._chunks = chain(text_chunks(source), ["\n"])
        self._decode = _decoder().raw_decode
        self._text = next(self._chunks, "")
        self._line_end = "\r" if "\r" in self._text and "\n" not in self._text else "\n"
        self._at = 0
        self.line = 1

    def error(self, problem: str, at: int | None = None) -> InputError:
        further = 0 if at is None else self._text.count(self._line_end, self._at, at)
        return self._source.error(problem, self.line + further, "line")

    def peek(self) -> str:
        """The next character that matters, or "" at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._advance(gap.end() if gap else self._at)
            sign = self._text[self._at : self._at + 1]
            if sign not in ("", "/", "#", "`") or len(self._text) - self._at > limits.MIB or not self._grow():
                return sign

    def skip(self, sign: str) -> bool:
        found = self.peek() == sign
        self._at += found
        return found

    def at_row_list(self) -> bool:
        """Whether the list that starts here is one row among others, as opposed to a list of all the rows."""
        return bool(_ROW_LIST.match(self._text, self._at))

    def value(self, limit: int) -> Any:
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                if len(self._text) - end > _LONGEST_TOKEN or not self._grow():
                    break
            except json.JSONDecodeError as error:
                open_ended = "Unterminated" in error.msg or len(self._text) - error.pos <= _LONGEST_TOKEN
                if open_ended and len(self._text) - self._at > limit:
                    raise self._too_long(limit) from None
                if not (open_ended and self._grow()):
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise self.error(
                        f"this is not valid JSON ({cause[0].lower()}{cause[1:]}). "
                        "Correct that line, or name another --input-format.",
                        min(error.pos, len(self._text.rstrip())),
                    ) from None
            except RecursionError:
                raise self.error(limits.DEEP_ROW) from None
            except _RepeatedKeyError as error:
                raise self.error(f"the key {error} appears twice in one object. Remove one.") from None
            except ValueError:
                raise self.error("a number has too many digits. Put it in quotation marks.") from None
        text, at = self._text, self._at
        if end - at > limit:
            raise self._too_long(limit)
        if text.count("{", at, end) + text.count("[", at, end) > limits.NESTING and _too_deep(value):
            raise self.error(limits.DEEP_ROW)
        if _UNSTORABLE_ESCAPE.search(text, at, end):
            value = storable_json(value)
        self._advance(end)
        return value

    def _too_long(self, limit: int) -> InputError:
        if limit == limits.ROW_CHARACTERS:
            return self.error(limits.LONG_ROW)
        return self.error(f"one object is longer than the limit of {limit:,} characters. Use JSON Lines.")

    def _advance(self, to: int) -> None:
        self.line += self._text.count(self._line_end, self._at, to)
        self._at = to

    def _grow(self) -> bool:
        """At least double what is unread, so that a long value is parsed only a few times."""
        wanted, parts = len(self._text) - self._at, []
        for chunk in self._chunks:
            parts.append(chunk)
            wanted -= len(chunk)
            if wanted < 0:
                break
        if not any(parts):
            return False
        self._text, self._at = "".join([self._text[self._at :], *parts]), 0
        return True


def _decoder() -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for name, value in pairs:
            if value is not result[name] and value != result[name]:
                raise _RepeatedKeyError(ascii(name[:40]))
    return result


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return False
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    return True
