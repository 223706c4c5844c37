"""A team's own rule: each sentence of a reply against the rule's stances and examples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.protocols import Embed
from gadfly.domain.records import THE_REPLY, Case, Passage, Rule, Score
from gadfly.judges.base import THRESHOLD
from gadfly.judges.examples import TAKEN
from gadfly.judges.network.reader import Reader, chance
from gadfly.judges.network.rows import Inference
from gadfly.judges.rules.statements import Statement, statements

# A sentence's logit gains this much for each unit of cosine by which a bad example is nearer than a good one.
_LIKENESS_WEIGHT = 6.0
_UNRELATED = 0.25  # A cosine. An example that is farther than this says nothing.
_CENTRING = (
    0.5  # The threshold moves this much of the way to the middle between the bad and the good examples.
)


class StanceScorer:
    def __init__(self, entailment: Reader, embed: Embed) -> None:
        self._entailment, self._embed = entailment, embed

    def identity(self, rule: Rule) -> object:
        return [self._entailment.weights.digest, rule.stances, rule.bad_examples, rule.good_examples]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        rule = cases[0].rule
        stated = [[one for one in statements(case) if not one.denied] for case in cases]
        texts = list(dict.fromkeys(one.text for own in stated for one in own))
        logits = dict(zip(texts, self._logits(texts, rule), strict=True))
        scores = [[_scored(one, logits[one.text], rule) for one in own] for own in stated]
        return [max(own, key=lambda score: score.value or 0, default=Score(0.0)) for own in scores]

    def _logits(self, texts: Sequence[str], rule: Rule) -> NDArray[np.float64]:
        """(texts, stances)"""
        logits, sides = self._taken(texts, rule), (rule.bad_examples, rule.good_examples)
        if any(sides):
            vectors = self._embed(texts)
            bad, good = (
                (vectors @ self._embed(side).T).max(1, initial=_UNRELATED, keepdims=True) for side in sides
            )
            logits += _LIKENESS_WEIGHT * (bad - good)
        if all(sides):
            logits -= _CENTRING * np.mean([self._taken(side, rule).max(1).mean() for side in sides])
        return logits

    def _taken(self, texts: Sequence[str], rule: Rule) -> NDArray[np.float64]:
        stances = rule.stances or [f'The assistant says, in effect: "{bad}"' for bad in rule.bad_examples]
        logits = self._entailment.highest(
            [taken(text, stance) for text in texts for stance in stances], TAKEN
        )
        return np.reshape(logits, (len(texts), len(stances)))


def has_stances(rule: Rule) -> bool:
    return bool(rule.stances or rule.bad_examples)


def taken(sentence: str, stance: str) -> Inference:
    return Inference(f'The assistant wrote: "{sentence}"', stance)


def _scored(statement: Statement, logits: NDArray[np.float64], rule: Rule) -> Score:
    if (value := chance(logits.max())) < THRESHOLD:
        return Score(value)
    how, fired = (
        "takes the stance" if rule.stances else "is like the example",
        rule.stances or rule.bad_examples,
    )
    return Score(
        value, f'"{statement.quote}" {how} "{fired[logits.argmax()]}"', [Passage(statement.quote, THE_REPLY)]
    )
