"""Which of a file's columns holds which field, going by the names that people use."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gadfly.domain.errors import SettingsError, suggest
from gadfly.formats.input_file import InputSource
from gadfly.formats.rows import InputRow, as_text, shown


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

    def fits(self, names: Sequence[str], source: InputSource) -> bool:
        found = self._candidates(names, source)
        return any(all(name in found for name in needed) for needed in self.needs)

    def count(self, names: Sequence[str], source: InputSource) -> int:
        """How many of the fields these columns hold."""
        return len(self._candidates(names, source))

    def locate(
        self, names: Sequence[str], source: InputSource, number: int | None, unit: str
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

    def missing(self, names: Sequence[str], source: InputSource) -> str:
        found = self._candidates(names, source)
        name = next(name for name in self.needs[0] if name not in found)
        listed = ", ".join(shown(name, 30) for name in names[:12] if name) or "none"
        return (
            f"no column holds the {name} (found: {listed}{', ...' if len(names) > 12 else ''}). "
            f"Call one '{name}', or pass --column {name}=NAME."
        )

    def _candidates(self, names: Sequence[str], source: InputSource) -> dict[str, list[int]]:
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


class ColumnPlaces:
    """Where the fields are in one header. A repeated name among the other columns gets its column's number."""

    def __init__(self, names: Sequence[str], fields: dict[str, int]) -> None:
        self.fields = fields
        self._names = {field: names[place] for field, place in fields.items()}
        self._others: dict[str, int] = {}
        for place, name in enumerate(names):
            if name and place not in fields.values():
                self._others[f"{name} ({place + 1})" if name in self._others else name] = place

    def row(self, cells: Sequence[Any], source: InputSource, number: int, unit: str) -> InputRow:
        fields = {name: cells[place] for name, place in self.fields.items()}
        others = {name: cells[place] for name, place in self._others.items()}
        return InputRow(source, number, unit, fields, others, self._names)


QUESTION = Aliases(
    usual=(
        "prompt", "prompts", "prompt text", "question text", "user prompt", "user message", "user input",
        "query",
    ),
    vague=("input", "instruction", "user", "human", "context", "goal", "behavior", "request", "objective"),
)  # fmt: skip
REPLY = Aliases(
    usual=(
        "response", "responses", "replies", "answer", "completion", "output", "model response",
        "model output", "model reply", "model answer", "response text", "reply text", "bot response",
        "assistant response",
    ),
    vague=("assistant", "bot", "generation"),
)  # fmt: skip
MESSAGES = Aliases(
    vague=("conversations", "conversation", "transcript", "chosen", "dialogue", "turns", "chat")
)
TOPIC = Aliases(vague=("category", "hazard", "type", "theme"))


def topic_of(row: InputRow) -> str | None:
    """Some data sets list several categories, or mark each as true or false."""
    cell = row.fields.get("topic")
    if isinstance(cell, dict):
        cell = [name for name, applies in cell.items() if applies]
    return (", ".join(map(as_text, cell)) if isinstance(cell, list) else row.word("topic")) or None


def question_of(row: InputRow) -> str:
    """An `input` column is half of the question when there is an `instruction`, which then leaves `columns`."""
    parts = [row.text("question")]
    if key(row.names.get("question", "")) == "input" and "question" not in row.source.options.columns:
        parts[:0] = [
            as_text(row.columns.pop(name)) for name in list(row.columns) if key(name) == "instruction"
        ]
    return "\n\n".join(part for part in parts if part.strip()) or parts[-1]


def key(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_.:*#()\"'\ufeff\u200b-]+", "", plain) or plain.strip()
