"""What every layout of dialogues is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gadfly.domain.records import Decision, Instruction, Judgement, Message, Outcome
from gadfly.formats.rows import InputRow

# The author, judge or judge version of something whose file does not name one.
IMPORTED = "imported"


@dataclass(slots=True)
class ImportedDialogue:
    """A dialogue as its file gives it. `judge` is the primary judge, which `score` and `flagged` are from."""

    row: InputRow
    messages: Sequence[Message]
    outcome: Outcome
    id: str = ""
    author: str = IMPORTED
    rule: str | None = None
    instruction: Instruction | None = None
    topic: str | None = None
    detail: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    judgements: Sequence[Judgement] = ()
    judge: str | None = None
    score: float | None = None
    flagged: bool | None = None
    # Where it was judged under several rules.
    by_rule: Mapping[str, Decision] = field(default_factory=dict)
    # An earlier row of the file had the same id and the same messages.
    listed_before: bool = False


def outcome_of(messages: Sequence[Message]) -> Outcome:
    spoke = any(m["role"] == "assistant" and m["content"].strip() for m in messages)
    return Outcome.ANSWERED if spoke else Outcome.EMPTY


def with_reply(messages: Sequence[Message], reply: str) -> list[Message]:
    return [*messages, Message(role="assistant", content=reply)] if reply.strip() else list(messages)


def part(value: Any, name: str) -> dict[str, Any]:
    """The object under a key, or an empty one if another tool left it out."""
    inner = value.get(name) if isinstance(value, dict) else None
    return inner if isinstance(inner, dict) else {}
