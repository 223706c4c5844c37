"""One row of a file, and its cells as text, names or nested values."""

import json
import unicodedata
from dataclasses import dataclass
from typing import Any

from gadfly.domain.errors import InputError
from gadfly.formats import limits
from gadfly.formats.input_file import InputFile
from gadfly.formats.json_values import parse_cell


@dataclass(slots=True)
class InputRow:
    """One row: the cells of the schema's fields by field, and the other `columns` by their own names."""

    source: InputFile
    number: int
    unit: str
    fields: dict[str, Any]
    columns: dict[str, Any]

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
