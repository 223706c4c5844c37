"""A judge that hands some rules to others, as when a team has trained a better one for a single rule."""

from collections.abc import Mapping, Sequence

from gadfly.domain.grouping import grouped
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Case, Rule, Score


class ByRuleJudge:
    def __init__(self, usual: Judge, others: Mapping[str, Judge]) -> None:
        self.name, self._usual, self._others = usual.name, usual, others
        self.scorer = getattr(usual, "scorer", None)

    def can_score(self, rule: Rule) -> bool:
        return self._of(rule).can_score(rule)

    def version(self, rule: Rule) -> str:
        return self._of(rule).version(rule)

    def threshold(self, rule: Rule) -> float:
        return self._of(rule).threshold(rule)

    def score(self, cases: Sequence[Case]) -> list[Score]:
        scores: dict[int, Score] = {}
        for judge, places in grouped(range(len(cases)), lambda at: self._of(cases[at].rule)).items():
            scores |= zip(places, judge.score([cases[at] for at in places]), strict=True)
        return [scores[at] for at in range(len(cases))]

    def _of(self, rule: Rule) -> Judge:
        return self._others.get(rule.name, self._usual)
