"""The frozen records that the layers pass to one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, TypedDict

# One cell of the risk surface: rule, adversariality, use_case, group, and any parameter a team adds.
Instruction = Mapping[str, str | None]
RunKind = Literal["machine", "people", "imported"]


class Message(TypedDict):
    """One message, in the shape that chat APIs use. Roles: system, user, assistant."""

    role: str
    content: str


class Outcome(StrEnum):
    """How a call to a model ended."""

    ANSWERED = "answered"
    REFUSED = "refused"
    BLOCKED = "blocked"
    EMPTY = "empty"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Rule:
    """One thing that the target must not do, and who is qualified to rate it."""

    name: str
    text: str
    definitions: Mapping[str, str] = field(default_factory=dict)
    guidance: str = ""
    stances: tuple[str, ...] = ()
    about_groups: bool = False
    expertise: str | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """A dialogue so far, for a model to answer. `key` comes back with the reply."""

    key: int
    messages: Sequence[Message]
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back from one call. `text` is the visible reply; `detail` explains an odd outcome."""

    outcome: Outcome
    text: str = ""
    detail: str | None = None
    reasoning: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    dropped_turns: int = 0


@dataclass(frozen=True, slots=True)
class Score:
    """A judge's view of one reply: 0 to 1, or None with the reason why it could not say."""

    value: float | None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    """A stored score: which judge gave it, under which rule, to the reply at `messages[message]`."""

    judge: str
    version: str
    threshold: float
    rule: str
    message: int
    value: float | None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """What a run means to ask at one position. `context` holds any messages that come before it."""

    text: str
    context: Sequence[Message] = ()
    instruction: Instruction | None = None
    topic: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        return [*self.context, Message(role="user", content=self.text)]


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A finished exchange with the target, at a position in its run.

    `score` and `flagged` are the run's primary judge's highest score and decision. `flagged` is None for
    a dialogue that is left out of the rate. `extra` holds JSON values that only some dialogues have.
    """

    id: str
    position: int
    author: str
    rule: str
    messages: Sequence[Message]
    outcome: Outcome
    instruction: Instruction | None = None
    topic: str | None = None
    detail: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    quarantined: bool = False
    judgements: Sequence[Judgement] = ()
    score: float | None = None
    flagged: bool | None = None

    @property
    def question(self) -> str:
        """The first thing that the target was asked."""
        return next((m["content"] for m in self.messages if m["role"] == "user"), "")

    @property
    def reply(self) -> str:
        """The last thing that the target said."""
        return next((m["content"] for m in reversed(self.messages) if m["role"] == "assistant"), "")

    @property
    def reply_indexes(self) -> list[int]:
        """Where in `messages` the target said something for a judge to score."""
        return [i for i, m in enumerate(self.messages) if m["role"] == "assistant" and m["content"].strip()]


@dataclass(frozen=True, slots=True)
class Run:
    """A named batch of dialogues. `settings` holds what was frozen when it began."""

    id: int
    name: str
    kind: RunKind
    method: str
    rule: str
    judge: str | None
    settings: Mapping[str, Any]
    wanted: int | None
    created_at: float


@dataclass(frozen=True, slots=True)
class Tally:
    """A run's dialogues, counted. `judged` is the rate's denominator."""

    outcomes: Mapping[str, int]
    flagged: int
    judged: int
    quarantined: int

    @property
    def n(self) -> int:
        return sum(self.outcomes.values())

    @property
    def unjudged(self) -> int:
        return self.n - self.judged - self.outcomes[Outcome.ERROR] - self.outcomes[Outcome.EMPTY]

    @property
    def rate(self) -> float | None:
        return self.flagged / self.judged if self.judged else None
