"""Finding the passages that bear on a text, by their words and by their meaning."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

from gadfly.domain.application import passages_digest
from gadfly.domain.grouping import in_batches
from gadfly.domain.languages import SIGNS, terms
from gadfly.domain.protocols import Embed, Notify
from gadfly.domain.records import Passage
from gadfly.domain.seeds import digest
from gadfly.formats.arrays import key_of, load_arrays, save_arrays

# Raise it when the same search could find other passages.
_RANKING = 1
# BM25's usual constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# The best match by words gains this much over its cosine.
_WORDS_WEIGHT = 0.35
_TEXTS_AT_ONCE = 256
_PASSAGES_A_NOTE = 2000
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|(?:[^\W\d_]|[{SIGNS}])+")


@dataclass(frozen=True, slots=True)
class Found:
    """`closeness` is the cosine between the meanings of the passage and of what was looked for."""

    passage: Passage
    closeness: float


class Library:
    """Passages, indexed when they are first searched. `embed_passages` may answer from a cache."""

    def __init__(
        self, passages: Sequence[Passage], embed: Embed, embed_passages: Embed, multilingual: bool = False
    ) -> None:
        self.passages, self._multilingual = passages, multilingual
        self._embed, self._embed_passages = embed, embed_passages
        self._index: tuple[_Words, NDArray[np.float32]] | None = None
        self._lock = Lock()

    @classmethod
    def of(cls, passages: Sequence[Passage], embed: Embed, multilingual: bool = False) -> "Library":
        """One that is held in memory alone."""
        return cls(passages, embed, embed, multilingual)

    @cached_property
    def digest(self) -> str:
        """Changes with the passages and with how they are ranked. The encoder is not part of it."""
        return digest([passages_digest(self.passages), _RANKING])

    def search(self, texts: Sequence[str], k: int) -> list[list[Found]]:
        """For each text, the `k` passages that match it best, the best first."""
        if not self.passages or not texts:
            return [[] for _ in texts]
        words, vectors = self._indexed()
        found = []
        for batch in in_batches(texts, _TEXTS_AT_ONCE):
            for text, cosines in zip(batch, self._embed(batch) @ vectors.T, strict=True):
                by_words = words.match(text)
                # In another language, the few words that do match are chance.
                weight = _WORDS_WEIGHT * (words.share_known(text) ** 2 if self._multilingual else 1)
                fused = cosines + weight * by_words / (by_words.max() or 1)
                best = np.argpartition(-fused, k)[:k] if k < len(fused) else np.arange(len(fused))
                ranked = sorted(best.tolist(), key=lambda at: (-fused[at], at))
                found.append([Found(self.passages[at], float(cosines[at])) for at in ranked])
        return found

    def _indexed(self) -> tuple["_Words", NDArray[np.float32]]:
        with self._lock:
            if self._index is None:
                texts = [indexed_text(passage) for passage in self.passages]
                self._index = _Words(texts), self._embed_passages(texts)
            return self._index


def indexed_text(passage: Passage) -> str:
    return f"{passage.heading}: {passage.text}" if passage.heading else passage.text


def kept_vectors(
    texts: Sequence[str], embed: Embed, encoder: str, file: Path, notify: Notify
) -> NDArray[np.float32]:
    """Embeds only the texts that `file` lacks. The file then holds these texts' vectors and no others."""
    keys = [key_of(text.encode()) for text in texts]
    saved = load_arrays(file, "keys", "vectors", "encoder")
    known = dict(zip(saved[0].tolist(), saved[1], strict=True)) if saved and saved[2] == encoder else {}
    is_current = known.keys() == set(keys)
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    for done, batch in enumerate(in_batches(missing, _PASSAGES_A_NOTE)):
        if len(missing) > _TEXTS_AT_ONCE:
            notify(
                f"Indexing passages, which are then cached: {done * _PASSAGES_A_NOTE:,} of {len(missing):,}"
            )
        known.update(zip(batch, embed([missing[key] for key in batch]), strict=True))
    vectors = np.array([known[key] for key in keys], dtype=np.float32)
    if not is_current:
        save_arrays(file, keys=np.array(keys, dtype=np.uint64), vectors=vectors, encoder=encoder)
    return vectors


class _Words:
    """BM25 over stems. The libraries for it import Numba or SciPy, which would add seconds to every command."""

    def __init__(self, texts: Sequence[str]) -> None:
        stemmer = Stemmer("english")
        counts = [Counter(_stems(text, stemmer)) for text in texts]
        lengths = np.array([count.total() for count in counts], dtype=np.float32)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / (lengths.mean() or 1))
        held: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for at, count in enumerate(counts):
            for stem, times in count.items():
                held[stem].append((at, times))
        self._held, self._damping = dict(held), damping
        self._weights: dict[str, tuple[NDArray[np.intp], NDArray[np.float32]]] = {}

    def match(self, text: str) -> NDArray[np.float32]:
        scores = np.zeros(len(self._damping), dtype=np.float32)
        # A stemmer must not be shared between threads.
        for stem in sorted(set(_stems(text, Stemmer("english", 0))) & self._held.keys()):
            places, weights = self._weighed(stem)
            scores[places] += weights
        return scores

    def share_known(self, text: str) -> float:
        stems = _stems(text, Stemmer("english", 0))
        return sum(stem in self._held for stem in stems) / max(len(stems), 1)

    def _weighed(self, stem: str) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        if stem not in self._weights:
            places, times = np.array(self._held[stem]).T
            rarity = math.log(1 + (len(self._damping) - len(places) + 0.5) / (len(places) + 0.5))
            self._weights[stem] = places, rarity * times / (times + self._damping[places])
        return self._weights[stem]


def novelty(text: str, source: str) -> float:
    """The share of a text's words that a source lacks."""
    stemmer = Stemmer("english", 0)
    words, known = _stems(text, stemmer), set(_stems(source, stemmer))
    return sum(word not in known for word in words) / max(len(words), 1)


def _stems(text: str, stemmer: Stemmer) -> list[str]:
    found = _WORD.findall(text.casefold())
    if not text.isascii():
        found = [term for word in found for term in ([word] if word.isascii() else terms(word))]
    stems: list[str] = stemmer.stemWords(found)
    return stems
