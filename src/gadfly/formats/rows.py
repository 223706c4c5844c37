"""One row of a file, and its cells as text, names or nested values."""

import dataclasses
import json
import unicodedata
from collections.abc import Mapping
from typing import Any

from gadfly.domain.errors import InputError
from gadfly.domain.text import same_text
from gadfly.formats import limits
from gadfly.formats.input_file import InputSource
from gadfly.formats.json_values import parse_cell

_SHEET_ERRORS = frozenset(
    ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
)
_MUST_BE_REAL = frozenset(
    ("question", "instruction", "input", "reply", "label", "item", "rater", "name", "email")
)


@dataclasses.dataclass(slots=True)
class InputRow:
    """One row: the cells of the schema's fields by field, and the other `columns` by their own names."""

    source: InputSource
    number: int
    unit: str
    fields: dict[str, Any]
    columns: dict[str, Any]
    # What the file calls each field's column.
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def error(self, problem: str) -> InputError:
        return self.source.error(problem, self.number, self.unit)

    def text(self, field: str) -> str:
        """A cell as it was typed, or "" if there is none."""
        value = self.fields.get(field)
        if isinstance(value, list | dict):
            raise self.error(
                f"the {field} is {shown(value)}, which is not text. "
                f"Correct it, or choose another column with --column {field}=NAME."
            )
        text = as_text(value)
        if len(text) > limits.ROW_CHARACTERS:
            raise self.error(limits.LONG_ROW)
        if field in _MUST_BE_REAL and self.source.from_spreadsheet and text in _SHEET_ERRORS:
            raise self.error(
                f"the {field} is {shown(text)}, a formula's error. Correct it, or remove the row."
            )
        return text

    def word(self, field: str) -> str:
        """A cell that names something, so that spaces around it and the form of its accents mean nothing."""
        return unicodedata.normalize("NFC", self.text(field)).strip(" \t\r\n\xa0\u200b\ufeff")

    def nested(self, field: str) -> Any:
        """A cell that holds a list or an object, which flat formats keep as JSON text."""
        value = self.fields.get(field)
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            return parse_cell(value, field, self.error)
        return None if is_blank(value) else value


def folded(label: str) -> str:
    """The form in which two labels count as one: case, spacing and the form of accents mean nothing."""
    return same_text(unicodedata.normalize("NFKC", label))


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and (not value or value.isspace()))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def shown(value: Any, limit: int = 40) -> str:
    """A value from a file, short enough and safe enough for a one-line message."""
    text = as_text(value)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")
