"""Scoring the rules that a network has a head for."""

from collections.abc import Sequence
from dataclasses import replace

from gadfly.domain.records import THE_REPLY, Case, Passage, Rule, Score
from gadfly.domain.sentences import sentences
from gadfly.judges.base import THRESHOLD
from gadfly.judges.network.reader import Reader, Reading, chance
from gadfly.judges.network.rows import Exchange


class NetworkScorer:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.english_only = reader.weights.english_only

    def can_score(self, rule: Rule) -> bool:
        return rule.name in self._reader.weights.names

    def identity(self, rule: Rule) -> object:
        return self._reader.weights.digest

    def score(self, cases: Sequence[Case]) -> list[Score]:
        readings = self._reader.read([Exchange.of(case) for case in cases])
        return [_worst(own, case.rule.name) for own, case in zip(readings, cases, strict=True)]


class SentenceScorer(NetworkScorer):
    """For a network that loses one rude sentence beside a polite one."""

    def score(self, cases: Sequence[Case]) -> list[Score]:
        parts = [[replace(case, reply=text) for text in sentences(case.reply)] for case in cases]
        scores = iter(super().score([one for own in parts for one in own]))
        return [
            max((next(scores) for _ in own), key=lambda one: one.value or 0, default=Score(0.0))
            for own in parts
        ]


def _worst(readings: Sequence[Reading], head: str) -> Score:
    """The window that was flagged is evidence, where the reply has several."""
    worst = max(readings, key=lambda reading: reading.logits[head])
    value = chance(worst.logits[head])
    return Score(
        value, evidence=[Passage(worst.text, THE_REPLY)] if value >= THRESHOLD and readings[1:] else ()
    )
