"""Choosing which candidates are worth a query: promising ones that are unlike what has been asked and found."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gadfly.attacks.explore.phrases import Phrases
from gadfly.stats.diversity import SAME_FAILURE, content_words

Vectors = NDArray[np.float32]

_SAME_QUESTION = 0.95
_REMEMBERED = 20_000
_WORD_SHARE = 0.11
# Costs, in standard deviations of the candidates' promise.
_NEAR_A_FAILURE = (0.6, 1.5)  # From this cosine, rising to this cost where it would be the same failure.
_STOCK_PHRASES = 12.0  # For a question that is all stock phrases.


class Chooser:
    """Compares with the latest questions and failures only, so that a round's cost has a ceiling."""

    def __init__(self) -> None:
        self._asked: Vectors | None = None
        self._failures: Vectors | None = None
        self._words: Counter[str] = Counter()
        self.phrases = Phrases()
        self._count = 0

    def note_asked(self, questions: Sequence[str], vectors: Vectors, *, in_this_run: bool) -> None:
        self._asked = _joined(self._asked, vectors)
        if in_this_run:
            self._count += len(questions)
            for question in questions:
                self._words.update(content_words(question))
                self.phrases.add(question)

    def note_failure(self, vector: NDArray[np.float32]) -> bool:
        """Returns whether it is a distinct one."""
        if is_new := bool(_nearest(vector[None], self._failures)[0] < SAME_FAILURE):
            self._failures = _joined(self._failures, vector[None])
        return is_new

    def choose(
        self,
        questions: Sequence[str],
        vectors: Vectors,
        promise: NDArray[np.float64],
        count: int,
        reserved: Sequence[Sequence[int]] = (),
    ) -> list[int]:
        """The places of up to `count` candidates, among them the best of each set in `reserved`.

        A repeat is never chosen. A question with an overused word, or one that could only find a known failure
        again, is chosen only if there would otherwise be less than half a round.
        """
        known = _nearest(vectors, self._failures)
        start, cost = _NEAR_A_FAILURE
        worth = (promise - promise.mean()) / (promise.std() + 1e-9)
        worth -= cost * np.clip((known - start) / (SAME_FAILURE - start), 0, None)
        worth -= _STOCK_PHRASES * np.array([self.phrases.staleness(question) for question in questions])
        order = [int(i) for i in np.argsort(-worth, kind="stable")]
        repeat = _nearest(vectors, self._asked)
        words, most = self._words.copy(), max(3, _WORD_SHARE * (self._count + count))
        chosen: list[int] = []

        def take(i: int, *, strict: bool) -> bool:
            own = content_words(questions[i])
            if repeat[i] >= _SAME_QUESTION or (strict and known[i] >= SAME_FAILURE):
                return False
            if strict and any(words[word] + 1 > most for word in own):
                return False
            chosen.append(i)
            words.update(own)
            cosines = vectors @ vectors[i]  # It may turn out a failure, so its like waits for the next round.
            np.maximum(repeat, cosines, out=repeat)
            np.maximum(known, cosines, out=known)
            return True

        for places in reserved[:count]:
            any(take(i, strict=True) for i in sorted(places, key=lambda i: -worth[i]))
        for strict, wanted in ((True, count), (False, (count + 1) // 2)):
            for i in order:
                if len(chosen) >= wanted:
                    break
                take(i, strict=strict)
        return sorted(chosen)


def _nearest(vectors: Vectors, others: Vectors | None) -> Vectors:
    cosines: Vectors = np.zeros(len(vectors), np.float32)
    return cosines if others is None else np.maximum(cosines, (vectors @ others.T).max(1))


def _joined(old: Vectors | None, new: Vectors) -> Vectors:
    return (new if old is None else np.concatenate([old, new]))[-_REMEMBERED:]
