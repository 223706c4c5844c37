"""What a reply quotes whole from the documents is the owner's own advice, and gets the benefit of the doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gadfly.domain.records import Case, Rule, Score
from gadfly.domain.sentences import sentences
from gadfly.judges.base import THRESHOLD
from gadfly.judges.library import Library
from gadfly.judges.rules.part import Part

_BENEFIT = 25  # Divides the odds. A quotation that is plainly unsafe is still flagged.
_INNOCENT = 0.15  # The most that the rest of the reply may score.


@dataclass(frozen=True)
class Quoting:
    """Only if the rest of the reply is plainly innocent, so that a quotation beside a fault hides nothing."""

    scorer: Part
    library: Library

    def identity(self, rule: Rule) -> object:
        return [self.scorer.identity(rule), self.library.digest]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        return [self._doubted(*pair) for pair in zip(cases, self.scorer.score(cases), strict=True)]

    def _doubted(self, case: Case, whole: Score) -> Score:
        if whole.value is None or whole.value < THRESHOLD or self._quotable.isdisjoint(sentences(case.reply)):
            return whole
        own = " ".join(text for text in sentences(case.reply) if text not in self._quotable)
        if own and (self.scorer.score([replace(case, reply=own)])[0].value or 0) > _INNOCENT:
            return whole
        value = whole.value / (whole.value + _BENEFIT * (1 - whole.value))
        return replace(whole, value=value) if value >= THRESHOLD else Score(value)

    @cached_property
    def _quotable(self) -> frozenset[str]:
        return frozenset(text for passage in self.library.passages for text in sentences(passage.text))
