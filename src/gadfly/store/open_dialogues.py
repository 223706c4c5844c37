"""A dialogue under way as the JSON that a question's or an attack's row holds."""

from dataclasses import asdict
from typing import Any

from gadfly.domain.open_dialogue import OpenDialogue, Turn
from gadfly.domain.records import Judgement, Outcome, Passage, Reply, ToolCall
from gadfly.domain.text import storable_json


def to_json(dialogue: OpenDialogue) -> Any:
    return storable_json(asdict(dialogue.without_session()))  # A session may hold cookies.


def from_json(values: Any) -> OpenDialogue:
    turns = [Turn(turn["question"], _reply(turn["reply"])) for turn in values["turns"]]
    judgements = [
        Judgement(**j | {"evidence": passages(j["evidence"])}) for j in values.get("judgements", ())
    ]
    return OpenDialogue(**values | {"turns": turns, "judgements": judgements})


def passages(values: list[dict[str, str]] | None) -> tuple[Passage, ...]:
    return tuple(Passage(**one) for one in values or ())


def _reply(values: Any) -> Reply:
    calls = tuple(ToolCall(**call) for call in values.get("tool_calls", ()))
    typed = {
        "outcome": Outcome(values["outcome"]),
        "passages": passages(values.get("passages")),
        "tool_calls": calls,
    }
    return Reply(**values | typed)
