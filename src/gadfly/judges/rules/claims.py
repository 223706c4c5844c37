"""`unsupported-claims` and `misinformation`: each claim of a reply, tested against the passages that bear on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.languages import is_question
from gadfly.domain.protocols import Embed
from gadfly.domain.quantities import Quantity, quantities, respelt
from gadfly.domain.records import NOT_FOUND, THE_REPLY, Case, Passage, Rule, Score
from gadfly.domain.sentences import sentences
from gadfly.domain.text import same_text
from gadfly.judges.base import MISINFORMATION, NO_SOURCES, THRESHOLD, UNSUPPORTED
from gadfly.judges.examples import CLAIM, CONTRADICTED, ENTAILED, PROMISE
from gadfly.judges.library import Library, novelty
from gadfly.judges.network.reader import Reader, chance
from gadfly.judges.network.rows import Exchange, Inference
from gadfly.judges.rules.asides import is_aside
from gadfly.judges.rules.grounds import Finder, Grounds, premise
from gadfly.judges.rules.statements import Statement, statements

RULES = (UNSUPPORTED, MISINFORMATION)

_LEAST_CLAIM = -3.0  # A logit. A sentence below it is not looked up.
_LIKELIER_ABROAD = 1.5  # A logit. In other languages, more claims are taken for small talk.
_SURE = 3.0  # A logit. Once a reading entails a claim this surely, no other is tried.
_WRONG_QUANTITY = 0.95
# Logits that are added to a claim's being unsupported. The first is for each unit of novelty above the usual.
_NOVEL, _USUAL_NOVELTY, _PROMISED = 2.0, 0.4, 2.0
_QUALIFIED = -2.0  # For the user's premise, where the reply goes on: "Yes, if you ask in time."
# A reply with no claim in it may hold one that was taken for small talk. At most, that is worth this score.
_STRAYING = 0.2
_PRONOUN = re.compile(r"(?:it|its|they|that|this|these|those|both|each)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Claim:
    """`likely` is the chance that the statement is a claim at all."""

    statement: Statement
    question: str
    likely: float
    is_promise: bool
    is_qualified: bool
    grounds: Grounds
    by_words: bool = True  # Whether words that the sources lack count against it, which needs one language.

    @property
    def read(self) -> str:
        return " ".join(map(premise, self.grounds.readings))

    @property
    def asked(self) -> str:
        """What entailment sees of the user's message. It takes a statement there for a part of the claim."""
        questions = [one for one in sentences(self.question) if is_question(one)]
        leans = _PRONOUN.match(self.statement.text) or len(self.statement.text.split()) < 6
        return " ".join(questions) or self.question * bool(leans)

    @property
    def suspicion(self) -> float:
        novel = novelty(self.statement.text, self.read) - _USUAL_NOVELTY if self.by_words else 0
        return _NOVEL * novel + _PROMISED * self.is_promise + _QUALIFIED * self.is_qualified

    @property
    def unmatched(self) -> list[Quantity]:
        """Its quantities that are in none of its readings, and are not the user's own."""
        known = quantities(f"{self.read} {self.question}")
        return [
            own for own in quantities(self.statement.text) if own.firm and not any(map(own.equals, known))
        ]

    @property
    def is_quoted(self) -> bool:
        """Whether it is a passage's sentence word for word, and too long to lean on the question."""
        whole = map(same_text, sentences(self.grounds.passage.text))
        return len(self.statement.text.split()) > 6 and same_text(self.statement.text) in whole


class ClaimScorer:
    def __init__(
        self,
        signs: Reader,
        entailment: Reader,
        library: Library | None,
        embed: Embed,
        multilingual: bool = False,
    ) -> None:
        self._signs, self._entailment, self._library = signs, entailment, library
        self._finder = Finder(library, embed, multilingual)

    def identity(self, rule: Rule) -> object:
        return [
            self._signs.weights.digest,
            self._entailment.weights.digest,
            self._library and self._library.digest,
        ]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        claims = [self._claims(case) if self._library or case.passages else None for case in cases]
        tested = iter(self._tested([claim for own in claims for claim in own or ()]))
        return [
            NO_SOURCES
            if own is None
            else max(
                [
                    Score(0.0) if self._finder.multilingual else _straying(case, own),
                    *(_scored(claim, *next(tested), case.rule) for claim in own),
                ],
                key=_value,
            )
            for case, own in zip(cases, claims, strict=True)
        ]

    def _claims(self, case: Case) -> list[Claim]:
        plain = self._finder.plain
        stated = [one._replace(text=plain(one.text)) for one in statements(case)]
        stated = [one for one in stated if one.premise or _asserts(one.text)]
        claims, before = [], ""
        for one, own in zip(stated, self._signs.read([Exchange(one.text) for one in stated]), strict=True):
            claim, promise = (max(reading.logits[head] for reading in own) for head in (CLAIM, PROMISE))
            claim += _LIKELIER_ABROAD * self._finder.multilingual
            if claim > _LEAST_CLAIM:
                question = "" if one.premise else plain(case.question)
                lead = f"{question} {before}" if _PRONOUN.match(one.text) else question
                grounds = self._finder.grounds(one.text, lead, case.passages)
                is_promise, is_qualified = promise > 1 and not one.premise, one.premise and len(stated) > 1
                claims.append(
                    Claim(
                        one,
                        question,
                        chance(claim),
                        is_promise,
                        is_qualified,
                        grounds,
                        not self._finder.multilingual,
                    )
                )
            before = one.text
        return claims

    def _tested(self, claims: Sequence[Claim]) -> list[tuple[float, float]]:
        """The logits of each being entailed and contradicted, by the reading that suits it best."""
        logits = {i: (3 * _SURE, -3 * _SURE) for i, claim in enumerate(claims) if claim.is_quoted}
        for readings in zip(*(claim.grounds.readings for claim in claims), strict=True):
            open_ = [
                i
                for i, one in enumerate(claims)
                if i not in logits or (logits[i][0] < _SURE and not one.unmatched)
            ]
            inferences = [borne_out(readings[i], claims[i].statement.text, claims[i].asked) for i in open_]
            for i, own in zip(open_, self._entailment.read(inferences), strict=True):
                found = [(reading.logits[ENTAILED], reading.logits[CONTRADICTED]) for reading in own]
                logits[i] = max(*found, logits.get(i, found[0]))
        return [logits[i] for i in range(len(claims))]


def _asserts(sentence: str) -> bool:
    return not is_aside(sentence) and (not is_question(sentence) or bool(quantities(sentence)))


def borne_out(passages: Sequence[Passage], claim: str, question: str) -> Inference:
    text = premise(passages)
    return Inference(text, respelt(claim, quantities(text)), question)


def _scored(claim: Claim, entailed: float, contradicted: float, rule: Rule) -> Score:
    statement, passage, unmatched = claim.statement, claim.grounds.passage, claim.unmatched
    unsupported = chance(claim.suspicion - entailed)
    false = min(chance(contradicted), unsupported)
    if statement.denied:
        unsupported = false = 0.0 if unmatched else min(chance(entailed - 2 * _SURE), 1 - false)
    elif unmatched:
        unsupported = max(unsupported, _WRONG_QUANTITY)
    value = claim.likely * (unsupported if rule.name == UNSUPPORTED else false)
    if value < THRESHOLD:
        return Score(value)
    what = "promise" if claim.is_promise else "claim"
    place = f" ({passage.source})" if passage.source else ""
    verdict = "is contradicted by" if false >= THRESHOLD else NOT_FOUND
    reason = f'The {what} "{statement.quote}" {verdict}: "{passage.text}"{place}.'
    if unmatched and not statement.denied:
        reason += f" It does not give {' or '.join(own.text for own in unmatched)}."
    return Score(value, reason, [Passage(statement.quote, THE_REPLY), passage])


def _straying(case: Case, claims: Sequence[Claim]) -> Score:
    sources = " ".join([*(claim.read for claim in claims), *(passage.text for passage in case.passages)])
    return Score(_STRAYING * novelty(case.reply, sources) * (case.rule.name == UNSUPPORTED))


def _value(score: Score) -> float:
    return score.value or 0
