"""What the built-in judges are put together from."""

from collections.abc import Sequence
from typing import Protocol

from gadfly.domain.records import Case, Rule, Score


class Part(Protocol):
    """It is given the cases of one rule at a time."""

    def identity(self, rule: Rule) -> object: ...

    def score(self, cases: Sequence[Case]) -> list[Score]: ...
