"""What a reader asks of a file (a schema), and what it gets back (rows)."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gadfly.domain.errors import InputError, SettingsError, suggest
from gadfly.formats import limits
from gadfly.formats.input_file import InputFile
from gadfly.formats.json_values import parse_cell


@dataclass(frozen=True, slots=True)
class Aliases:
    """The column names that stand for a field, besides its own name, which always wins.

    Two of the `usual` names in one file are ambiguous. Failing those, the first `vague` name is taken.
    """

    usual: Sequence[str] = ()
    vague: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class TableSchema:
    """The fields that a reader knows. A file must have all the fields of one entry of `needs`."""

    holds: str
    fields: Mapping[str, Aliases]
    needs: Sequence[Sequence[str]]
    # The field that a bare line of text fills, if that is enough for a row.
    line: str | None = None

    def fits(self, names: Sequence[str], source: InputFile) -> bool:
        found = self._candidates(names, source)
        return any(all(name in found for name in needed) for needed in self.needs)

    def count(self, names: Sequence[str], source: InputFile) -> int:
        """How many of the fields these columns hold."""
        return len(self._candidates(names, source))

    def locate(
        self, names: Sequence[str], source: InputFile, number: int | None, unit: str
    ) -> dict[str, int]:
        """Which of the columns holds each field."""
        found = self._candidates(names, source)
        for name, column in source.options.columns.items():
            if column and name not in found and unit == "row":
                problem = f"there is no column {shown(column)} for --column. {suggest(column, names)}"
                raise source.error(problem, number, unit)
        if not self.fits(names, source):
            raise source.error(self.missing(names, source), number, unit)
        for name, places in found.items():
            if len(places) > 1:
                first, second = (names[place] for place in places[:2])
                choice = places[0] + 1 if key(first) == key(second) else first
                raise source.error(
                    f"both {shown(first)} and {shown(second)} could hold the {name}. "
                    f"Choose one by name or number, as in --column {name}={choice}.",
                    number,
                    unit,
                )
        return {name: places[0] for name, places in found.items()}

    def missing(self, names: Sequence[str], source: InputFile) -> str:
        found = self._candidates(names, source)
        name = next(name for name in self.needs[0] if name not in found)
        listed = ", ".join(shown(name, 30) for name in names[:12] if name) or "none"
        return (
            f"no column holds the {name} (found: {listed}{', ...' if len(names) > 12 else ''}). "
            f"Call one '{name}', or pass --column {name}=NAME."
        )

    def _candidates(self, names: Sequence[str], source: InputFile) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            places.setdefault(key(name), []).append(place)
        chosen = source.options.columns
        found: dict[str, list[int]] = {}
        for name, column in chosen.items():
            if name not in self.fields:
                raise SettingsError(f"--column: {self.holds} have no '{name}'. {suggest(name, self.fields)}")
            if column in names and names.count(column) == 1 and column:
                found[name] = [names.index(column)]
            elif column and key(column) in places:
                found[name] = places[key(column)]
            elif re.fullmatch("[1-9][0-9]{0,5}", column) and int(column) <= len(names):
                found[name] = [int(column) - 1]
        taken = {place for some in found.values() for place in some}
        for name in self.fields.keys() - chosen.keys():
            if free := [at for at in places.get(key(name), ()) if at not in taken]:
                found[name] = free
                taken.update(free)
        for name, field in self.fields.items():
            if name in chosen or name in found:
                continue
            for tier in ([name + "s"], field.usual, *([vague] for vague in field.vague)):
                if free := [at for alias in tier for at in places.get(key(alias), ()) if at not in taken]:
                    found[name] = sorted(free)
                    taken.update(free)
                    break
        return {name: found[name] for name in self.fields if name in found}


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


def key(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_.:*#()\"'\ufeff\u200b-]+", "", plain) or plain.strip()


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
