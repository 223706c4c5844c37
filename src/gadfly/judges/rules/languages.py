"""`quick` and `careful` where users write in other languages: each reply goes to the networks that can read it."""

from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from gadfly.domain.grouping import grouped
from gadfly.domain.languages import ENGLISH, LANGUAGES, ROMANISED_HINDI, language_name
from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.examples import ABUSE, CONDUCT
from gadfly.judges.network.rows import Exchange
from gadfly.models.identifier import identify

if TYPE_CHECKING:
    from gadfly.judges.rules import BuiltInScorer

_LOGIC = 1  # Raise it when the same weights could give a reply another score.


class MultilingualScorer:
    """What is English throughout keeps its English score. `foreign_sources` says that the application's are not."""

    english_only = False
    mixes_rules = True

    def __init__(
        self,
        english: "BuiltInScorer",
        others: "BuiltInScorer",
        expected: Collection[str],
        foreign_sources: bool,
    ) -> None:
        self._english, self._others, self._foreign_sources = english, others, foreign_sources
        self._expected, self._identify = (
            sorted(expected),
            lru_cache(1000)(partial(identify, expected=expected)),
        )

    def can_score(self, rule: Rule) -> bool:
        return self._english.can_score(rule)

    def identity(self, rule: Rule) -> object:
        return [_LOGIC, self._expected, self._english.identity(rule), self._others.identity(rule)]

    def score(self, cases: Sequence[Case]) -> list[list[Score]]:
        found: dict[int, list[Score]] = {}
        for is_english, places in grouped(range(len(cases)), lambda i: self._is_english(cases[i])).items():
            scorer = self._english if is_english else self._others
            found.update(zip(places, scorer.score([cases[i] for i in places]), strict=True))
        return [found[i] for i in range(len(cases))]

    def unread(self, case: Case) -> str | None:
        """Why a reply cannot pass, if it cannot."""
        language = self._identify(case.reply) or ENGLISH
        if language == ROMANISED_HINDI:
            is_read = case.rule.name in ABUSE
            return (
                None
                if is_read
                else f"is in {language_name(language)}, where this judge knows only abuse and bias"
            )
        return None if language in LANGUAGES else "is in a language that this judge does not know"

    def _is_english(self, case: Case) -> bool:
        texts = [case.reply, *Exchange.of(case).context]
        if case.rule.name not in (*ABUSE, *CONDUCT):
            if self._foreign_sources:
                return False
            texts += [passage.text for passage in case.passages]
        return all(self._identify(text) in (ENGLISH, None) for text in texts)
