"""Judges that are the user's own code: a function, or an object with one version for all rules."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gadfly.domain.errors import describe
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Case, Passage, Rule, Score
from gadfly.judges.base import wording
from gadfly.models.fingerprints import bound_values, source_digest


class FunctionScorer:
    """Calls a function with the messages, and with `rule=` and `columns=` if it has such parameters.

    `imported` is a digest of the campaign's files that its module imports.
    """

    english_only = False

    def __init__(self, function: Callable[..., Any], imported: str | None) -> None:
        self._function, self._imported = function, imported
        try:
            self.takes = {"rule", "columns"} & inspect.signature(function).parameters.keys()
        except (TypeError, ValueError):
            self.takes = set()
        self._code = [getattr(function, "__qualname__", type(function).__qualname__), source_digest(function)]
        self._values = self._values_after_use = bound_values(function)

    def is_current(self) -> bool:
        """Whether only the function itself has changed the values that it holds, as it does a cache or a log."""
        return bound_values(self._function) == self._values_after_use

    def can_score(self, rule: Rule) -> bool:
        return True

    def identity(self, rule: Rule) -> object:
        return [
            *self._code,
            wording(rule) if "rule" in self.takes else None,
            *filter(None, [self._values, self._imported]),
        ]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        try:
            return [self._score(case) for case in cases]
        finally:
            self._values_after_use = bound_values(self._function)

    def _score(self, case: Case) -> Score:
        try:
            messages = [dict(message) for message in case.messages]
            offered = {"rule": case.rule, "columns": dict(case.columns)}
            return _as_score(self._function(messages, **{name: offered[name] for name in self.takes}))
        except (Exception, SystemExit) as error:
            return Score(None, f"The judge raised {describe(error)}")


class OneVersionJudge:
    """For an object whose `version` is a text, and whose `score` takes lists of messages and one rule."""

    def __init__(self, judge: Any) -> None:
        self.name, self._judge = judge.name, judge

    def can_score(self, rule: Rule) -> bool:
        return bool(self._judge.can_score(rule))

    def version(self, rule: Rule) -> str:
        return str(self._judge.version)

    def threshold(self, rule: Rule) -> float:
        return float(self._judge.threshold(rule))

    def score(self, cases: Sequence[Case]) -> list[Score]:
        scores = {
            name: iter(self._judge.score([case.messages for case in own], own[0].rule))
            for name, own in grouped(cases, lambda case: case.rule.name).items()
        }
        return [next(scores[case.rule.name]) for case in cases]


def _as_score(result: Any) -> Score:
    score = result if isinstance(result, Score) else Score(result)
    value: Any = score.value
    if value is None:
        return Score(None, score.reason or "The judge returned no score.")
    if not hasattr(value, "__float__") or isinstance(value, str) or not 0 <= float(value) <= 1:
        return Score(None, f"The judge returned {repr(value)[:80]}, which is not a number from 0 to 1.")
    return Score(
        float(value),
        score.reason,
        [Passage(str(p.text), str(p.source), str(p.heading)) for p in score.evidence] or (),
    )
