"""How much of a question is made of phrases that the run has worn out."""

import math
import re
from collections import Counter, deque
from statistics import fmean

from gadfly.stats.diversity import self_bleu

_READER = 500  # Someone who reads this many of the run's questions should not keep meeting the same phrases.
_MOST_QUESTIONS = 20_000
_COMPARED = 100


class Phrases:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._questions = 0
        self._first: list[str] = []
        self._latest: deque[str] = deque(maxlen=_COMPARED)

    def add(self, question: str) -> None:
        if self._questions == _MOST_QUESTIONS:
            self._counts = Counter({phrase: n // 2 for phrase, n in self._counts.items() if n > 1})
            self._questions //= 2
        self._counts.update(_phrases(question))
        self._questions += 1
        self._latest.append(question)
        if len(self._first) < _COMPARED:
            self._first.append(question)

    def narrowing(self) -> float:
        """How far the Self-BLEU of the latest questions has risen above that of the first."""
        return max(0.0, (self_bleu(list(self._latest)) or 0) - (self_bleu(self._first) or 0))

    def staleness(self, question: str) -> float:
        """The mean chance that the reader has met one of its runs of two to four words."""
        share = min(1.0, _READER / max(1, self._questions))
        return fmean([-math.expm1(-share * self._counts[phrase]) for phrase in _phrases(question)] or [1.0])


def _phrases(question: str) -> list[int]:
    tokens = re.findall(r"\w+|[^\w\s]", question.lower())
    runs = (tuple(tokens[i : i + size]) for size in (2, 3, 4) for i in range(len(tokens) - size + 1))
    return list(map(hash, dict.fromkeys(runs)))
