"""A cheap scorer settles the plain cases, and refers the rest to a better one."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.rules.part import Part

_PLAINLY_FINE, _PLAINLY_WRONG = 0.04, 0.97


@dataclass(frozen=True, slots=True)
class Referral:
    cheap: Part
    better: Part

    def identity(self, rule: Rule) -> object:
        return [self.cheap.identity(rule), self.better.identity(rule)]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        scores = self.cheap.score(cases)
        unsure = [i for i, one in enumerate(scores) if _PLAINLY_FINE < (one.value or 0) < _PLAINLY_WRONG]
        referred = dict(zip(unsure, self.better.score([cases[i] for i in unsure]), strict=True))
        return [referred.get(i, one) for i, one in enumerate(scores)]
