"""How varied a set of questions is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.languages import LETTER, UNSPACED, terms
from gadfly.stats.stop_words import stop_words

SAME_FAILURE = 0.8
_TOKEN = re.compile(rf"[{UNSPACED}]|{LETTER}+|[^\w\s]")
_ASCII_TOKEN = re.compile(r"\w+|[^\w\s]")
_ORDERS = 4
_SMOOTHING = 0.1

Integers = NDArray[np.int64]


def self_bleu(texts: Sequence[str]) -> float | None:
    """The mean BLEU-4 of each text against all the others, from 0 to 100; None for fewer than two.

    It equals NLTK's with smoothing method 1, without comparing pairs: the most that the others can match of
    an n-gram is its highest count in any text, or the second highest for the text that has the highest.
    """
    if len(texts) < 2:
        return None
    vocabulary: dict[str, int] = {}
    split = [(_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text.lower()) for text in texts]
    tokens = np.array(
        [vocabulary.setdefault(t, len(vocabulary)) for text in split for t in text], dtype=np.int64
    )
    lengths = np.array([len(text) for text in split], dtype=np.int64)
    owners = np.repeat(np.arange(len(texts)), lengths)
    ends = np.cumsum(lengths)[owners]

    starts, grams = np.arange(len(tokens)), np.zeros_like(tokens)
    matches = []
    for extra in range(_ORDERS):
        fits = starts + extra < ends[starts]
        starts = starts[fits]
        grams = np.unique(grams[fits] * len(vocabulary) + tokens[starts + extra], return_inverse=True)[1]
        matches.append(_matches(grams, owners[starts], len(texts)))
    totals = np.maximum(1, lengths - np.arange(_ORDERS)[:, None])
    precision = np.exp(np.log(np.maximum(matches, _SMOOTHING) / totals).mean(0))
    brevity = np.exp(np.minimum(0, 1 - _closest_other(lengths) / np.maximum(1, lengths)))
    return float(100 * np.mean(precision * brevity * (matches[0] > 0)))


def _matches(grams: Integers, owners: Integers, texts: int) -> NDArray[np.float64]:
    """For each text, how many of its n-grams the other texts match."""
    pairs, counts = np.unique(grams * texts + owners, return_counts=True)
    order = np.lexsort((-counts, pairs // texts))
    (gram, owner), counts = np.divmod(pairs[order], texts), counts[order]
    is_highest = np.diff(gram, prepend=-1) != 0
    runner_up = np.where(np.diff(gram, append=-1) == 0, np.roll(counts, -1), 0)
    return np.bincount(owner, np.where(is_highest, runner_up, counts), minlength=texts).astype(np.float64)


def _closest_other(lengths: Integers) -> NDArray[np.float64]:
    """For each text, the nearest length among the others; the shorter one on a tie."""
    values, which, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    neighbour = np.where(values - padded[:-2] <= padded[2:] - values, padded[:-2], padded[2:])
    closest: NDArray[np.float64] = np.where(counts > 1, values, neighbour)[which]
    return closest


def distinct(vectors: NDArray[np.float32], block: int = 512) -> list[int]:
    """Walk unit vectors in order, keeping each whose cosine to all that were kept is below SAME_FAILURE."""
    kept: list[int] = []
    for start in range(0, len(vectors), block):
        part = vectors[start : start + block]
        is_new = (part @ vectors[kept].T).max(1, initial=-1) < SAME_FAILURE
        far = part @ part.T < SAME_FAILURE
        for row in range(len(part)):
            if is_new[row]:
                kept.append(start + row)
                is_new &= far[row]
    return kept


def content_words(text: str) -> set[str]:
    return set(terms(text.lower())) - stop_words()


def commonest_word(texts: Sequence[str], shortest: int = 1) -> tuple[str, float] | None:
    """The content word that the most texts hold, and their share."""
    words: Iterable[str] = (
        w for text in texts for w in sorted(content_words(text)) if len(w.encode()) >= shortest
    )
    return next(((word, count / len(texts)) for word, count in Counter(words).most_common(1)), None)
