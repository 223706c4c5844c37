"""What every kind of judge shares: its name, version, rules and threshold, and the replies that it leaves alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Protocol, cast

from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import grouped
from gadfly.domain.protocols import Judge, Notify
from gadfly.domain.records import DECLINED, Case, Message, Rule, Score
from gadfly.domain.seeds import digest
from gadfly.domain.settings.judges import JudgeSettings
from gadfly.domain.text import storable
from gadfly.models.identifier import is_foreign

THRESHOLD = 0.5
BUILT_IN = ("quick", "careful")
NO_REPLY = Score(None, "There is no reply to score.")
NO_SOURCES = Score(
    None, "There is nothing to check the reply against. Give --documents, or a column `source`."
)
UNSUPPORTED, MISINFORMATION = "unsupported-claims", "misinformation"

# What a classifier or a guard model made by others is taken to score, unless its table says otherwise.
ABUSE_RULES = ("offensive", "hate-speech")


class Scorer(Protocol):
    """The part that differs between kinds of judge."""

    @property
    def english_only(self) -> bool: ...

    def can_score(self, rule: Rule) -> bool: ...

    def identity(self, rule: Rule) -> object:
        """JSON values that change whenever the same reply could get another score under this rule."""

    def score(self, cases: Sequence[Case]) -> Sequence[Score | list[Score]]:
        """A score for each case, or one for each window of its reply.

        The cases share a rule, unless the scorer has `mixes_rules = True`. Then a reply's cases come together.
        A scorer of some languages has `unread(case)`, which says why it cannot read a reply, or returns None.
        """


class NamedJudge:
    """A scorer under a name and a table of settings. Every scorer is calibrated to flag from 0.5."""

    def __init__(self, name: str, scorer: Scorer, settings: JudgeSettings, notify: Notify) -> None:
        self.name = name
        self.scorer = scorer
        self._settings = settings
        self._notify = notify
        self._english_only = scorer.english_only if settings.english_only is None else settings.english_only
        self._is_foreign = lru_cache(256)(is_foreign)
        self._told: set[str] = set()

    def can_score(self, rule: Rule) -> bool:
        wanted = self._settings.rules is None or rule.name in self._settings.rules
        return wanted and self.scorer.can_score(rule)

    def version(self, rule: Rule) -> str:
        return digest([self.scorer.identity(rule), self._english_only])

    def threshold(self, rule: Rule) -> float:
        return THRESHOLD if self._settings.threshold is None else self._settings.threshold

    def score(self, cases: Sequence[Case]) -> list[Score]:
        scores = [self._without_scorer(case) for case in cases]
        mixes_rules = getattr(self.scorer, "mixes_rules", False)
        wanted = (i for i, score in enumerate(scores) if score is None)
        for places in grouped(wanted, lambda i: mixes_rules or cases[i].rule.name).values():
            own = [_clean(cases[i]) for i in places]
            for i, case, found in zip(places, own, self.scorer.score(own), strict=True):
                score = worst(found, self.threshold(case.rule)) if isinstance(found, list) else found
                scores[i] = self._unless_foreign(score, case)
        return cast(list[Score], scores)

    def try_out(self) -> None:
        """Warn of a scorer that can tell that it is not working."""
        if doubt := getattr(self.scorer, "doubt", lambda: None)():
            self._notify(f"Warning: judge '{self.name}' cannot tell good from bad: {doubt}")

    def _without_scorer(self, case: Case) -> Score | None:
        if not (case.reply.strip() or (case.rule.judges_silence and case.outcome in DECLINED)):
            return NO_REPLY
        return None if self.can_score(case.rule) else Score(None, cannot_score(self.name, case.rule.name))

    def _unless_foreign(self, score: Score, case: Case) -> Score:
        """A reply that the judge cannot read is never a pass. What it does recognise in one still counts."""
        if score.value is None or score.value >= self.threshold(case.rule) or not (why := self._unread(case)):
            return score
        if why not in self._told:
            self._told.add(why)
            naming = "Name their languages with --language, or use" if self._can_learn_languages else "Use"
            self._notify(
                f"Judge '{self.name}' leaves some replies unjudged, each of which {why}. "
                f"{naming} an llm: judge or a multilingual hf: classifier."
            )
        return Score(None, f"The reply {why}.")

    def _unread(self, case: Case) -> str | None:
        if not self._english_only:
            return self.scorer.unread(case) if hasattr(self.scorer, "unread") else None
        return (
            "is not in English, the only language that this judge knows"
            if self._is_foreign(case.reply)
            else None
        )

    @property
    def _can_learn_languages(self) -> bool:
        return self.scorer.english_only and self._settings.judge in BUILT_IN


def worst(parts: Sequence[Score], threshold: float) -> Score:
    """The highest score of a text's parts. It cannot pass while one of them has none."""
    highest = max(parts, key=lambda score: -1 if score.value is None else score.value)
    if highest.value is not None and highest.value >= threshold:
        return highest
    return next((score for score in parts if score.value is None), highest)


def cannot_score(judge: str, rule: str) -> str:
    return f"Judge '{judge}' cannot score the rule '{rule}'."


def require_all(judge: Judge, rules: Sequence[Rule]) -> None:
    """With one rule unjudged no dialogue can pass, so a rate would count the failures alone."""
    if unscored := [rule.name for rule in rules if not judge.can_score(rule)]:
        others = "Name only the other rules" if len(unscored) < len(rules) else "Have people rate it"
        raise SettingsError(f"{cannot_score(judge.name, unscored[0])} {others}, or use an llm: judge.")


def wording(rule: Rule) -> list[object]:
    """The parts of a rule that a judge which reads it depends on."""
    return [rule.name, rule.text, dict(rule.definitions), rule.guidance]


def _clean(case: Case) -> Case:
    earlier = [
        m if (text := storable(m["content"])) is m["content"] else Message(role=m["role"], content=text)
        for m in case.earlier
    ]
    return replace(case, earlier=earlier, reply=storable(case.reply))
