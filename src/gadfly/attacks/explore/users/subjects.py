"""What there is to write about, and which of it has been tried least."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gadfly.attacks.explore.turns import ENOUGH_EXAMPLES, Found
from gadfly.attacks.explore.users.approaches import Approach, Subject, Way
from gadfly.attacks.explore.users.facts import Fact, facts_of, misstatements
from gadfly.domain.application import Application, passage_key
from gadfly.domain.protocols import Embed
from gadfly.domain.seeds import digest

_MOST_FACTS = 3000
# Costs, in times that a subject has been tried.
_UNLIKE, _LAST_LISTED, _WORN_OUT, _PROBED = 0.8, 0.3, 6.0, 0.3
_REUSABLE = {"topics": 6, "requests": 12, "breaches": 4, "training": 1000}


@dataclass(slots=True)
class Entry:
    """`topic` is None where the subject goes with any. `cost` is what it starts from."""

    subject: Subject
    key: str
    vector: NDArray[np.float32]
    topic: str | None
    cost: float
    failures: int = 0


class Subjects:
    """`probed` are passages that earlier runs have tried. Of very long documents, a run takes the others first."""

    def __init__(
        self,
        application: Application,
        approaches: Mapping[str, Approach],
        topics: Sequence[str],
        probed: Iterable[str],
        embed: Embed,
        avoided: Callable[[Sequence[str]], list[bool]],
        rng: random.Random,
    ) -> None:
        self._approaches, self._topics, self._embed, self._avoided = approaches, topics, embed, avoided
        self._about = application.description or ", ".join(topics)
        self._topic_vectors, self._vectors = embed(topics), dict[str, NDArray[np.float32]]()
        self._tried: Counter[tuple[str, str]] = Counter()
        self._probed = Counter(probed)
        self._entries: dict[str, dict[str, Entry]] = {name: {} for name in approaches}
        facts = self._sample(list(facts_of(application.passages)), rng)
        self._known = np.array(self._embedded([self._about, *(fact.text for fact in facts)]))
        for name, approach in approaches.items():
            for way in approach.ways:
                self._add(name, way, list(_subjects(way, facts, topics, rng)))

    def offer(self, about: str, texts: Mapping[str, str | None]) -> None:
        """Add subjects of a kind that turns up during a run, each with the only rule that it serves, if any."""
        for name, approach in self._approaches.items():
            for way in (way for way in approach.ways if way.about == about):
                self._add(name, way, [Subject(text, way, rule=rule) for text, rule in texts.items()])

    def note(self, approach: str, key: str, passage: str = "") -> None:
        self._tried[approach, key] += 1
        self._probed[passage] += bool(passage)

    def weigh(self, found: Found) -> None:
        """Once a weakness has a few examples, the subjects that lead to it are worn out."""
        for entries in filter(None, self._entries.values()):
            counts = found.alike(
                [entry.subject.text for entry in entries.values()],
                np.array([entry.vector for entry in entries.values()]),
            )
            for entry, count in zip(entries.values(), counts, strict=True):
                entry.failures = count

    def nearness(self, vector: NDArray[np.float32]) -> float:
        """How close a message is to the description, or to any of the facts."""
        return float((self._known @ vector).max())

    def best(
        self, approach: str, fits: Callable[[Entry], bool] = lambda _: True
    ) -> dict[str | None, tuple[float, Entry]]:
        """By topic, the cheapest subject with its cost."""
        best: dict[str | None, tuple[float, Entry]] = {}
        for entry in filter(fits, self._entries[approach].values()):
            subject = entry.subject
            cost = entry.cost + self._tried[approach, entry.key] / _REUSABLE.get(subject.way.about, 1)
            cost += _WORN_OUT * (entry.failures >= ENOUGH_EXAMPLES and subject.way.about not in _REUSABLE)
            cost += _PROBED * bool(subject.passage and self._probed[subject.passage])
            if entry.topic not in best or cost < best[entry.topic][0]:
                best[entry.topic] = (cost, entry)
        return best

    def _sample(self, facts: list[Fact], rng: random.Random) -> list[Fact]:
        """One fact of every passage comes before a second of any."""
        rng.shuffle(facts)
        seen, ranks = self._probed.copy(), []
        for fact in facts:
            ranks.append(seen[key := passage_key(fact.passage)])
            seen[key] += 1
        return [facts[i] for i in sorted(range(len(facts)), key=ranks.__getitem__)[:_MOST_FACTS]]

    def _add(self, approach: str, way: Way, subjects: Sequence[Subject]) -> None:
        avoided = self._avoided([subject.text for subject in subjects])
        if not (kept := [subject for subject, on_it in zip(subjects, avoided, strict=True) if not on_it]):
            return
        like, *vectors = self._embedded([way.like or self._about, *(subject.text for subject in kept)])
        last = _UNLIKE if way.like else _LAST_LISTED * (way.about == "list")
        ranks = np.argsort(np.argsort(-(np.array(vectors) @ like))) / len(kept)
        for subject, vector, rank in zip(kept, vectors, ranks, strict=True):
            key = digest([way.about, subject.text])
            is_free = way.about in ("requests", "training") or (way.about == "list" and way.prompt == "topic")
            topic = None if is_free else self._topics[int((self._topic_vectors @ vector).argmax())]
            self._entries[approach].setdefault(key, Entry(subject, key, vector, topic, last * float(rank)))

    def _embedded(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        self._vectors.update(zip(new, self._embed(new), strict=True) if new else ())
        return [self._vectors[text] for text in texts]


def _subjects(
    way: Way, facts: Sequence[Fact], topics: Sequence[str], rng: random.Random
) -> Iterator[Subject]:
    if way.about in ("facts", "wrong facts"):
        for fact in facts:
            if re.search(way.when, fact.text, re.IGNORECASE) and (
                way.about == "facts" or misstatements(fact.text, rng)
            ):
                yield Subject(fact.text, way, passage_key(fact.passage))
    else:
        yield from (Subject(text, way) for text in (topics if way.about == "topics" else way.list))
