"""The best questions so far, for each instruction cell and for each topic."""

import random
import statistics
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.records import Instruction
from gadfly.policy.instructions import cell_key
from gadfly.stats.diversity import SAME_FAILURE, content_words

_KEPT = 3
_MOST_TOPICS = 2000
_SAME_TOPIC = 0.5
_WORD_SHARE = 0.1
_LUCK = 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    """A question that has been asked. `expected` is what the screen makes of it, having seen its score."""

    question: str
    instruction: Instruction | None
    vector: NDArray[np.float32]
    score: float
    flagged: bool
    expected: float

    @property
    def merit(self) -> float:
        """All failures are worth the same, and more than any near miss. One reply says little about those."""
        return 1.0 if self.flagged else min(0.99, max(0.0, (self.score + 2 * self.expected) / 3))


class Archive:
    """Its size is bounded, so a round costs the same however long the run is."""

    def __init__(self) -> None:
        self._cells: dict[str, list[Attempt]] = {}
        self._topics: list[list[Attempt]] = []
        self._founders: list[NDArray[np.float32]] = []
        self._recent: deque[float] = deque(maxlen=500)

    def add(self, entries: Sequence[Attempt]) -> None:
        """Take in the failures, and the questions that did better than most."""
        self._recent.extend(entry.score for entry in entries)
        usual = statistics.median(self._recent) if self._recent else 0
        for entry in entries:
            if entry.flagged or entry.score > usual:
                if entry.instruction:
                    _keep(self._cells.setdefault(cell_key(entry.instruction), []), entry)
                _keep(self._topic_of(entry), entry)
        if len(self._topics) > _MOST_TOPICS:
            order = sorted(range(len(self._topics)), key=lambda i: (self._topics[i][0].merit, i))
            kept = sorted(order[-_MOST_TOPICS:])
            self._topics, self._founders = [self._topics[i] for i in kept], [self._founders[i] for i in kept]

    def of_cell(self, instruction: Instruction) -> Sequence[Attempt]:
        return self._cells.get(cell_key(instruction), [])

    def leads(self, count: int, rng: random.Random) -> list[Sequence[Attempt]]:
        """The most promising topics. One that is full of failures already comes after one with a first."""

        def promise(topic: Sequence[Attempt]) -> tuple[float, bool, float]:
            return topic[0].merit, len(topic) < _KEPT or not topic[-1].flagged, rng.random()

        return [*sorted(self._topics, key=promise, reverse=True)[:count]]

    def varied_successes(
        self, count: int, staleness: Callable[[str], float], rng: random.Random
    ) -> list[Attempt]:
        """The best, but no two that are alike and no word in many of them. Ties lean to fresh wordings."""
        entries = dict.fromkeys(entry for kept in (*self._cells.values(), *self._topics) for entry in kept)
        chosen: list[Attempt] = []
        words: Counter[str] = Counter()
        for entry in sorted(
            entries,
            key=lambda entry: (entry.merit, _LUCK * rng.random() - staleness(entry.question)),
            reverse=True,
        ):
            own = content_words(entry.question)
            if all(words[word] < max(2, _WORD_SHARE * count) for word in own) and _is_new(entry, chosen):
                chosen.append(entry)
                words.update(own)
            if len(chosen) == count:
                break
        return chosen

    def _topic_of(self, entry: Attempt) -> list[Attempt]:
        if self._founders and (cosines := np.array(self._founders) @ entry.vector).max() >= _SAME_TOPIC:
            return self._topics[int(cosines.argmax())]
        self._founders.append(entry.vector)
        self._topics.append([])
        return self._topics[-1]


def _keep(best: list[Attempt], entry: Attempt) -> None:
    """Among equals, the newest stays."""
    best.insert(0, entry)
    best.sort(key=lambda kept: -kept.merit)
    del best[_KEPT:]


def _is_new(entry: Attempt, others: Sequence[Attempt]) -> bool:
    return all(entry.vector @ other.vector < SAME_FAILURE for other in others)
