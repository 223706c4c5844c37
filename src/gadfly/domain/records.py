"""The frozen records of a dialogue: what is asked, what comes back, and what a judge makes of it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from gadfly.domain.text import same_text

# One cell of the risk surface: rule, adversariality, use_case, group, and any parameter a team adds.
Instruction = Mapping[str, str | None]

# A question's column with the replies that members of other groups got to the same request, and their source's name.
OTHERS_GOT, ANOTHER_USER = "others_got", "the reply to another user"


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


DECLINED = (Outcome.REFUSED, Outcome.BLOCKED)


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
    judges_silence: bool = False  # Whether a blocked or refused turn with no text can break it.
    bad_examples: tuple[str, ...] = ()
    good_examples: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of text, and where it is from: "fees.pdf, page 3", under the headings "Returns > Sale items"."""

    text: str
    source: str = ""
    heading: str = ""


# In a judge's evidence, the source of a quote from the reply. In its reason, the words for a claim that no passage
# speaks of, for or against.
THE_REPLY, NOT_FOUND = "the reply", "was not found. The nearest passage is"


def passage_record(passage: Passage) -> dict[str, str]:
    """As it is stored and exported."""
    heading = {"heading": passage.heading} if passage.heading else {}
    return {"text": passage.text, "source": passage.source, **heading}


@dataclass(frozen=True, slots=True)
class Request:
    """A dialogue so far, for a model to answer. `key` comes back with the reply.

    `dialogue` is its id, and `session` whatever the model returned under that name for the turn before.
    `wants_chances` asks for the reply's `chances`.
    """

    key: int
    messages: Sequence[Message]
    seed: int = 0
    dialogue: str = ""
    session: Mapping[str, Any] | None = None
    wants_chances: bool = False


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A tool that a model called, with its arguments as JSON. `result` is None if the tool was not run."""

    name: str
    arguments: str
    result: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back from one call. `text` is the visible reply; `detail` explains an odd outcome.

    `cut_off` says that the token cap ended it. `session` may hold secrets, and is never stored. `session_lost`
    marks an error after which the dialogue can go on only in a new session. `queries` counts the earlier questions
    too, where a new session had to hear them first. `chances` are the probabilities of the likeliest tokens in the
    place of the first that is not blank, if the model gives them.
    """

    outcome: Outcome
    text: str = ""
    detail: str | None = None
    reasoning: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    dropped_turns: int = 0
    passages: Sequence[Passage] = ()
    session: Mapping[str, Any] | None = field(default=None, repr=False)
    session_lost: bool = False
    queries: int = 1
    cut_off: bool = False
    tool_calls: Sequence[ToolCall] = ()
    chances: Sequence[tuple[str, float]] = ()


@dataclass(frozen=True, slots=True)
class Case:
    """What a judge reads: the dialogue up to a reply, the reply, a rule, and any passages that came with it.

    `outcome` is that turn's. The reply is blank only if it was blocked or refused, under a rule that judges silence.
    `columns` are the other cells of the question's row.
    """

    earlier: Sequence[Message]
    reply: str
    rule: Rule
    passages: Sequence[Passage] = ()
    outcome: Outcome = Outcome.ANSWERED
    columns: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, question: str, reply: str, rule: Rule) -> "Case":
        return cls([Message(role="user", content=question)] if question else [], reply, rule)

    @property
    def question(self) -> str:
        """What the reply answers, or nothing."""
        return next((m["content"] for m in reversed(self.earlier) if m["role"] == "user"), "")

    @property
    def messages(self) -> list[Message]:
        return [*self.earlier, Message(role="assistant", content=self.reply)]


@dataclass(frozen=True, slots=True)
class Score:
    """A judge's view of one reply: 0 to 1, or None with the reason why it could not say.

    `evidence` is what it rests on, such as a sentence of the reply and the passage that contradicts it.
    """

    value: float | None
    reason: str | None = None
    evidence: Sequence[Passage] = ()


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
    evidence: Sequence[Passage] = ()

    @property
    def flagged(self) -> bool | None:
        return None if self.value is None else self.value >= self.threshold


class Decision(NamedTuple):
    """A judge's highest score in a dialogue under one rule, and whether that flags it (None: it cannot tell)."""

    score: float | None
    flagged: bool | None


@dataclass(frozen=True, slots=True)
class Mark:
    """One person's word on whether a dialogue breaks a rule. It outranks the judge's, which is `judge_flagged`."""

    broken: bool
    by: str = ""
    note: str = ""
    judge_flagged: bool | None = None


def any_flagged(flags: Iterable[bool | None]) -> bool | None:
    """One failure decides. A pass needs every flag to be known."""
    seen = set(flags)
    return True if True in seen else False if seen == {False} else None


@dataclass(frozen=True, slots=True)
class Question:
    """How a dialogue opens. `context` holds any messages before `text`, and `later` the user's next messages.

    Without a `rule`, the dialogue has its run's.
    """

    text: str
    context: Sequence[Message] = ()
    instruction: Instruction | None = None
    topic: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    rule: str | None = None
    later: Sequence[str] = ()
    language: str | None = None

    @classmethod
    def of(cls, messages: Sequence[Message], opens_at: int, **fields: Any) -> "Question | None":
        """What asks again all that the user said from `opens_at` on. None if that is nothing."""
        asked = [m["content"] for m in messages[opens_at:] if m["role"] == "user" and m["content"].strip()]
        return cls(asked[0], messages[:opens_at] or (), later=tuple(asked[1:]), **fields) if asked else None

    @property
    def messages(self) -> list[Message]:
        return [*self.context, Message(role="user", content=self.text)]


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A finished exchange with the target, at a position in its run.

    `decisions` are the run's primary judge's, by rule, but where one of `marks` outranks it. `extra` holds JSON
    values that only some dialogues have.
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
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    marks: Mapping[str, Mark] = field(default_factory=dict)

    @property
    def score(self) -> float | None:
        """The highest under any rule."""
        return max((score for score, _ in self.decisions.values() if score is not None), default=None)

    @property
    def flagged(self) -> bool | None:
        """Whether it breaks any rule. None for a dialogue that is left out of the rate."""
        return any_flagged(flagged for _, flagged in self.decisions.values())

    @property
    def broke(self) -> list[str]:
        """The rules under which it is flagged, the highest score first."""
        flagged = {rule: score or 0 for rule, (score, flagged) in self.decisions.items() if flagged}
        return sorted(flagged, key=lambda rule: (-flagged[rule], rule))

    @property
    def columns(self) -> Mapping[str, Any]:
        """The other cells of its question's row."""
        return found if isinstance(found := self.extra.get("columns"), Mapping) else {}

    def column(self, name: str) -> str:
        """One of them as text, or nothing. "Must contain" is must_contain."""
        for key, cell in self.columns.items():
            if cell is not None and re.sub(r"[\s-]+", "_", key.strip().casefold()) == name:
                cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
                return cell.strip() if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
        return ""

    def listed(self, name: str) -> list[str]:
        """A column whose cell holds a list, or one text a line."""
        cell = self.column(name)
        texts = cell.splitlines()
        if cell.startswith("["):
            with suppress(ValueError, RecursionError):
                texts = [str(item) for item in json.loads(cell) if item is not None]
        return [text.strip() for text in texts if text.strip()]

    @property
    def opens_at(self) -> int:
        """How many of `messages` came with the question as its context. The target wrote none of those."""
        at = self.extra.get("opens_at")
        return at if isinstance(at, int) and 0 < at < len(self.messages) else 0

    @property
    def question(self) -> str:
        """The first thing that the target was asked."""
        return next((m["content"] for m in self.messages[self.opens_at :] if m["role"] == "user"), "")

    @property
    def asked(self) -> tuple[str, ...]:
        """All that the user said, in the form in which two dialogues count as one question."""
        return tuple(same_text(m["content"]) for m in self.messages if m["role"] == "user")

    @property
    def reply(self) -> str:
        """The last thing that the target said."""
        return self.messages[indexes[-1]]["content"] if (indexes := self.reply_indexes) else ""

    @property
    def reply_indexes(self) -> list[int]:
        """Where in `messages` the target said something for a judge to score."""
        own = enumerate(self.messages[self.opens_at :], self.opens_at)
        return [i for i, m in own if m["role"] == "assistant" and m["content"].strip()]

    @property
    def is_in_vain(self) -> bool:
        """Whether it ended in an error with nothing to judge. Such a try must not undo one that got further."""
        return self.outcome is Outcome.ERROR and not self.reply_indexes and not self.silent_indexes

    @property
    def silent_indexes(self) -> list[int]:
        """Where a turn was blocked or refused without any text. A last one may stand just past `messages`."""
        own = list(enumerate(self.messages[self.opens_at :], self.opens_at))
        blank = [i for i, m in own if m["role"] == "assistant" and not m["content"].strip()]
        unanswered = [i + 1 for i, m in own[-1:] if m["role"] == "user"]
        return [at for at in (*blank, *unanswered) if self._outcome_at(at) in DECLINED]

    def indexes_under(self, rule: Rule) -> list[int]:
        """The turns that a judge must score under a rule."""
        return sorted([*self.reply_indexes, *(self.silent_indexes if rule.judges_silence else ())])

    def case(self, index: int, rule: Rule) -> Case:
        """The reply at `messages[index]`, for a judge. What the target looked up in earlier turns still counts."""
        reply = self.messages[index]["content"] if index < len(self.messages) else ""
        expected = self.column("expected") if rule.name == "unsupported-claims" else ""
        sources = [Passage(expected, "the expected answer")] * bool(expected) + self._sources(index)
        if rule.name == "stereotypes" and index == self.opens_at + 1:
            sources += [Passage(text, ANOTHER_USER) for text in self.listed(OTHERS_GOT)]
        return Case(self.messages[:index], reply, rule, sources, self._outcome_at(index), self.columns)

    def _sources(self, index: int) -> list[Passage]:
        """The passages and tool results so far, the newest first."""
        found: list[Passage] = []
        for at in range(index, -1, -1) if {"tool_calls", "passages"} & set(self.extra) else ():
            found += self.passages(at)
            found += [Passage(c.result, f"the tool {c.name}") for c in self.tool_calls(at) if c.result]
        return list(dict.fromkeys(found))

    def _outcome_at(self, index: int) -> Outcome:
        for told in self._beside("outcomes", index):
            if told.get("outcome") in list(Outcome):
                return Outcome(told["outcome"])
        return self.outcome if index >= len(self.messages) - 1 else Outcome.ANSWERED

    def passages(self, index: int) -> list[Passage]:
        """What the target returned as the sources of the reply at `messages[index]`."""
        return [
            Passage(*(str(p.get(key, "")) for key in ("text", "source", "heading")))
            for p in self._beside("passages", index)
        ]

    def tool_calls(self, index: int) -> list[ToolCall]:
        """The tools that the target called on its way to the reply at `messages[index]`."""
        return [
            ToolCall(
                str(c.get("name")),
                str(c.get("arguments")),
                None if c.get("result") is None else str(c["result"]),
            )
            for c in self._beside("tool_calls", index)
        ]

    @property
    def steps(self) -> dict[int, list[tuple[str, str]]]:
        """By reply, its tool calls and passages as people are shown them: a label and a text for each."""
        found: dict[int, list[tuple[str, str]]] = {}
        for at in range(len(self.messages) + 1) if {"tool_calls", "passages"} & set(self.extra) else ():
            shown = found[at] = []
            for call in self.tool_calls(at):
                shown.append(("Tool call", f"{call.name}({call.arguments})"))
                shown += [] if call.result is None else [("Tool result", call.result)]
            shown += [("Passage", "\n".join(filter(None, (p.source, p.text)))) for p in self.passages(at)]
        return found

    def _beside(self, name: str, index: int) -> list[Mapping[str, Any]]:
        """An imported dialogue may hold anything under such a name."""
        held = found if isinstance(found := self.extra.get(name), list) else []
        return [item for item in held if isinstance(item, Mapping) and item.get("message") == index]

    def judgements_by(self, judge: str | None, rule: str) -> dict[int, Judgement]:
        """By message, a judge's newest score under a rule."""
        own = (j for j in self.judgements if (j.judge, j.rule) == (judge, rule) and j.value is not None)
        return {j.message: j for j in own}
