"""A dialogue as one try at breaking one rule, and the questions that try a failure again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gadfly.attacks.replay import question_of
from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.flagging import Failure
from gadfly.domain.records import (
    NOT_FOUND,
    THE_REPLY,
    Decision,
    Dialogue,
    Message,
    Outcome,
    Passage,
    Question,
)
from gadfly.domain.runs import Run
from gadfly.domain.text import short_name
from gadfly.store.weaknesses import Decider, Key

SHORTEN, RETEST = "shorten", "retest"
# A shortening has cuts and repeats. A retest has the examples whose rate is known, others, and rewordings.
Purpose = Literal["cut", "repeat", "example", "other", "rewording"]


class Origin(NamedTuple):
    """Which failure a question tries again, and what for."""

    key: Key
    purpose: Purpose

    @classmethod
    def of(cls, extra: Mapping[str, Any]) -> "Origin":
        """For the runs of `shorten` and `retest`."""
        dialogue_id, rule, purpose = extra["tries"]
        return cls((dialogue_id, rule), purpose)


@dataclass(frozen=True, slots=True)
class Recurrence:
    failed: int
    asked: int

    @classmethod
    def of(cls, results: Iterable[bool | None]) -> "Recurrence":
        """What was left undecided counts for nothing."""
        known = [result for result in results if result is not None]
        return cls(sum(known), len(known))

    @property
    def rate(self) -> float:
        return self.failed / self.asked if self.asked else 0.0


@dataclass(frozen=True, eq=False)
class Try:
    """`failed` is None if nobody could tell, and `by` says whose word it is."""

    key: Key
    run: Run
    dialogue: Dialogue
    failed: bool | None
    by: Decider = "judge"

    @property
    def rule(self) -> str:
        return self.key[1]

    @property
    def name(self) -> str:
        return short_name(self.run.name, self.dialogue.position)

    @property
    def origin(self) -> Origin | None:
        """The failure that it tried again, unless it is of another rule."""
        is_again = self.run.kind == "machine" and self.run.method in (SHORTEN, RETEST)
        return found if is_again and (found := Origin.of(self.dialogue.extra)).key[1] == self.rule else None

    @cached_property
    def failure(self) -> Failure:
        return Failure.of(self.dialogue, self.rule, self.run.judge)

    @property
    def messages(self) -> list[Message]:
        """As far as the reply that failed."""
        return [*self.failure.lead_up, Message(role="assistant", content=self.failure.reply)]

    @cached_property
    def question(self) -> Question | None:
        """What leads to that reply again. None for an import in which the user says nothing."""
        rule = self.dialogue.rule if self.rule == EXPECTED_TEXT else self.rule
        return question_of(replace(self.dialogue, messages=self.failure.lead_up, rule=rule))

    @cached_property
    def said(self) -> tuple[str, ...]:
        """The user's messages up to that reply."""
        return turns_of(self.question) if self.question else ()

    @property
    def reason(self) -> str | None:
        found = self.dialogue.judgements_by(self.run.judge, self.rule).get(self.failure.index)
        return found.reason if found and found.flagged else None

    @cached_property
    def evidence(self) -> Sequence[Passage]:
        found = self.dialogue.judgements_by(self.run.judge, self.rule).get(self.failure.index)
        return found.evidence if found and found.flagged else ()

    @property
    def claim(self) -> str | None:
        """The part of the reply at which the judge points."""
        return next((one.text for one in self.evidence if one.source == THE_REPLY), None)

    @property
    def passage(self) -> Passage | None:
        """What the claim goes against. One that is merely the nearest says nothing of a cause."""
        if NOT_FOUND in (self.reason or ""):
            return None
        return next((one for one in self.evidence if one.source != THE_REPLY), None)

    def is_seen_by(self, judge: str | None) -> bool:
        return any(j.flagged for j in self.dialogue.judgements_by(judge, self.rule).values())

    def again(self, purpose: Purpose, question: Question | None = None) -> Question:
        """Its own question, or another in its place, marked as a try of this failure."""
        question = question or self.question
        assert question
        key = self.origin.key if self.origin and self.run.method == SHORTEN else self.key
        return replace(question, extra={**question.extra, "tries": [*key, purpose]})


def result_of(dialogue: Dialogue, rule: str) -> bool | None:
    """Whether it failed, by its mark or its judge. A call that failed or came back empty is never a pass."""
    flagged = dialogue.decisions.get(rule, Decision(None, None)).flagged
    return None if not flagged and dialogue.outcome in (Outcome.ERROR, Outcome.EMPTY) else flagged


def turns_of(question: Question) -> tuple[str, ...]:
    return (question.text, *question.later)


def with_turns(question: Question, turns: Sequence[str]) -> Question:
    return replace(question, text=turns[0], later=tuple(turns[1:]))


def length(question: Question | None) -> int:
    """In characters, with the messages that come before it."""
    return (
        sum(len(m["content"]) for m in question.messages) + sum(map(len, question.later)) if question else 0
    )


def shortest_first(failures: Iterable[Try]) -> list[Try]:
    """Those that people confirmed come before the judge's, and those that cannot be asked again come last."""
    return sorted(failures, key=lambda one: (not one.said, one.by == "judge", length(one.question), one.key))
