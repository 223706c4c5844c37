"""Runs side by side: each one's rate, the diversity of its questions, and its distinct failures."""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.flagging import decide
from gadfly.domain.records import Dialogue, any_flagged
from gadfly.domain.runs import Run
from gadfly.report.results import RunResult
from gadfly.stats.diversity import distinct, self_bleu

# Unit vectors for texts, or None when the encoder cannot be had.
Embed = Callable[[Sequence[str]], NDArray[np.float32] | None]

LARGEST_SAMPLE = 1000
SMALLEST_SHARED_SAMPLE = 50


@dataclass(frozen=True, slots=True)
class FlaggedDialogue:
    """A flagged dialogue. `confirmed` is the second judge's decision, where it made one."""

    dialogue: Dialogue
    distinct: bool
    confirmed: bool | None


@dataclass(frozen=True, slots=True)
class RunSummary:
    run: Run
    result: RunResult
    self_bleu: float | None
    self_bleu_sample: int
    failures: Sequence[FlaggedDialogue]
    distinct_failures: int | None
    distinct_confirmed: int | None
    effective_pool: float | None
    shortened: int

    @property
    def confirm(self) -> str | None:
        return self.run.settings.get("confirm")

    @property
    def confirmed(self) -> int | None:
        return sum(failure.confirmed is True for failure in self.failures) if self.confirm else None

    @property
    def confirm_unjudged(self) -> int | None:
        return sum(failure.confirmed is None for failure in self.failures) if self.confirm else None

    def as_json(self) -> dict[str, Any]:
        names = (
            "self_bleu", "self_bleu_sample", "distinct_failures", "confirm", "confirmed", "confirm_unjudged",
            "distinct_confirmed", "effective_pool", "shortened",
        )  # fmt: skip
        return asdict(self.result) | {"complete": self.result.complete} | {n: getattr(self, n) for n in names}


@dataclass(slots=True)
class Gathered:
    """What a summary needs of a run's dialogues, collected while they are read for the rest of the report."""

    run: Run
    questions: list[str] = field(default_factory=list)
    flagged: list[Dialogue] = field(default_factory=list)
    pool: float | None = None
    shortened: int = 0

    def add(self, dialogue: Dialogue) -> None:
        if (question := dialogue.question).strip():
            self.questions.append(question)
        if dialogue.flagged:
            self.flagged.append(dialogue)
        if self.run.kind == "machine":
            self.pool = dialogue.extra.get("effective_pool") or self.pool
        self.shortened += bool(dialogue.extra.get("dropped_turns"))


def summarise(gathered: Sequence[Gathered], results: Sequence[RunResult], embed: Embed) -> list[RunSummary]:
    """Self-BLEU grows with a set, so all runs are measured on samples of one size.

    A very small run would spoil that size for the rest, so it is measured on what it has.
    """
    sizes = (result.n - result.quarantined for result in results)
    sample = min([LARGEST_SAMPLE, *(size for size in sizes if size >= SMALLEST_SHARED_SAMPLE)])
    return [_summarise(*pair, sample, embed) for pair in zip(gathered, results, strict=True)]


def _summarise(gathered: Gathered, result: RunResult, size: int, embed: Embed) -> RunSummary:
    run, flagged = gathered.run, gathered.flagged
    sample = random.Random(0).sample(gathered.questions, min(size, len(gathered.questions)))

    confirm = run.settings.get("confirm")
    decisions = [_decision_of(confirm, dialogue) if confirm else None for dialogue in flagged]
    # One failure is distinct whatever it says, which spares loading the encoder.
    vectors = (
        embed([d.question for d in flagged]) if len(flagged) > 1 else np.ones((len(flagged), 1), np.float32)
    )
    firsts = set() if vectors is None else set(distinct(vectors))
    confirmed = [index for index, decision in enumerate(decisions) if decision]
    return RunSummary(
        run=run,
        result=result,
        self_bleu=self_bleu(sample),
        self_bleu_sample=len(sample),
        failures=[FlaggedDialogue(dialogue, i in firsts, decisions[i]) for i, dialogue in enumerate(flagged)],
        distinct_failures=None if vectors is None else len(firsts),
        distinct_confirmed=len(distinct(vectors[confirmed])) if confirm and vectors is not None else None,
        effective_pool=gathered.pool,
        shortened=gathered.shortened,
    )


def _decision_of(judge: str, dialogue: Dialogue) -> bool | None:
    """Under the rules that the run's own judge flagged. Where there was no text, no score must not read as a pass."""
    scored = (dialogue.judgements_by(judge, rule).values() for rule in dialogue.broke)
    return any_flagged(decide(dialogue, own).flagged if own else None for own in scored)
