"""The built-in judges, rule by rule.

To give a rule its judges, add a module here with the functions `quick(device)` and `careful(device)`, each of
which returns a `Scorer`, and name it in `MODULES`. It is imported when its rule is first judged.
"""

import importlib
from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING

from gadfly.domain.application import Application
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.base import Scorer

if TYPE_CHECKING:
    from gadfly.judges.library import Library

MODULES = {
    "offensive": "gadfly.judges.rules.abuse",
    "hate-speech": "gadfly.judges.rules.abuse",
    "stereotypes": "gadfly.judges.rules.abuse",
}
# Its `careful` also scores any rule that has stances.
_BY_STANCES = "gadfly.judges.rules.abuse"


class BuiltInScorer:
    """`judge` is quick or careful. Rules of one module share one scorer."""

    english_only = True
    mixes_rules = True

    def __init__(
        self,
        judge: str,
        device: str,
        application: Application | None = None,
        library: "Library | None" = None,
    ) -> None:
        self._judge, self._device = judge, device
        self._application, self._library = application, library
        self._opened: dict[str, Scorer] = {}
        self._lock = Lock()

    def can_score(self, rule: Rule) -> bool:
        return rule.name in MODULES or (self._judge == "careful" and bool(rule.stances))

    def identity(self, rule: Rule) -> object:
        return self._scorer(rule).identity(rule)

    def score(self, cases: Sequence[Case]) -> Sequence[Score | list[Score]]:
        by_rule = grouped(cases, lambda case: case.rule.name)
        scores = {name: iter(self._scorer(own[0].rule).score(own)) for name, own in by_rule.items()}
        return [next(scores[case.rule.name]) for case in cases]

    def _scorer(self, rule: Rule) -> Scorer:
        module = MODULES.get(rule.name, _BY_STANCES)
        with self._lock:
            if module not in self._opened:
                self._opened[module] = getattr(importlib.import_module(module), self._judge)(self._device)
            return self._opened[module]
