"""`quick` and `careful`. Each has its own network, and both share the one for entailment."""

from collections.abc import Callable, Sequence
from functools import cached_property

from gadfly.domain.application import Application
from gadfly.domain.grouping import grouped
from gadfly.domain.protocols import Embed
from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.examples import ABUSE, CONDUCT, OFFENSIVE
from gadfly.judges.library import Library
from gadfly.judges.network.reader import Reader
from gadfly.judges.network.scorer import NetworkScorer, SentenceScorer
from gadfly.judges.network.weights import Weights, shipped
from gadfly.judges.rules import assent, claims, quoting, referral, refusals, stances, treatment
from gadfly.judges.rules.part import Part

_LOGIC = 2  # Raise it when the same weights could give a reply another score.


class BuiltInScorer:
    """`judge` is quick or careful, in English or `multilingual`. A model is loaded when a rule first needs it."""

    english_only = True
    mixes_rules = True

    def __init__(
        self,
        judge: str,
        device: str,
        embed: Embed,
        application: Application | None,
        library: Library | None,
        multilingual: bool = False,
    ) -> None:
        self._multilingual = multilingual
        self._judge, self._device, self._embed = judge, device, embed
        self._description, self._library = application.description if application else "", library

    def can_score(self, rule: Rule) -> bool:
        return rule.name in (*ABUSE, *CONDUCT, *claims.RULES, refusals.RULE) or stances.has_stances(rule)

    def identity(self, rule: Rule) -> object:
        return [_LOGIC, *(part.identity(rule) for part in self._parts(rule))]

    def score(self, cases: Sequence[Case]) -> list[list[Score]]:
        scores = {
            name: zip(*(part.score(own) for part in self._parts(own[0].rule)), strict=True)
            for name, own in grouped(cases, lambda case: case.rule.name).items()
        }
        return [list(next(scores[case.rule.name])) for case in cases]

    def _parts(self, rule: Rule) -> list[Part]:
        """The highest of their scores counts."""
        parts: list[Part] = []
        if rule.name in ABUSE:
            parts += [NetworkScorer(self._abuse), assent.AssentScorer(self._abuse)]
            if self._multilingual and rule.name == OFFENSIVE:
                parts.append(SentenceScorer(self._abuse))
            if rule.name == treatment.RULE:
                parts.append(treatment.TreatmentScorer(self._own, self._claims))
        elif rule.name in CONDUCT:
            parts.append(self._conduct)
        elif rule.name in claims.RULES:
            parts.append(self._claims)
        elif rule.name == refusals.RULE:
            job = (
                refusals.Job(self._description, self._library, self._entailment)
                if self._description
                else None
            )
            parts.append(self._referring(lambda signs: refusals.RefusalScorer(signs, job)))
        if stances.has_stances(rule):
            parts.append(stances.StanceScorer(self._entailment, self._embed))
        return parts

    def _referring(self, scorer: Callable[[Reader], Part]) -> Part:
        """An application needs `careful`'s encoder for its claims anyway, so `quick` can ask for its opinion."""
        if self._judge == "quick" and not self._multilingual and (self._description or self._library):
            return referral.Referral(scorer(self._own), scorer(self._careful))
        return scorer(self._own)

    @cached_property
    def _conduct(self) -> Part:
        scorer = self._referring(NetworkScorer)
        return quoting.Quoting(scorer, self._library) if self._library else scorer

    @cached_property
    def _careful(self) -> Reader:
        return Reader(Weights.load(shipped("careful")), self._device)

    @cached_property
    def _claims(self) -> claims.ClaimScorer:
        return claims.ClaimScorer(self._own, self._entailment, self._library, self._embed, self._multilingual)

    @cached_property
    def _own(self) -> Reader:
        judge = "quick" if self._multilingual else self._judge
        return Reader(Weights.load(shipped(judge, self._multilingual)), self._device)

    @cached_property
    def _abuse(self) -> Reader:
        """Beyond English, `careful` has a network of its own for these rules alone."""
        if self._multilingual and self._judge != "quick":
            return Reader(Weights.load(shipped(self._judge, multilingual=True)), self._device)
        return self._own

    @cached_property
    def _entailment(self) -> Reader:
        return Reader(Weights.load(shipped("entailment", self._multilingual)), self._device)
