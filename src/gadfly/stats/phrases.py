"""The phrases that go with failure, and the keywords that set a group of texts apart."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from gadfly.domain.grouping import in_batches
from gadfly.domain.languages import LETTER, UNSPACED, terms
from gadfly.stats.gaps import Codes
from gadfly.stats.intervals import Share, share
from gadfly.stats.stop_words import stop_words

FEWEST_TEXTS = 5
LONGEST_PHRASE = 3
MOST_WORDS = 100
_ASCII_WORD = re.compile(r"\w+(?:['-]\w+)?")
_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+(?:['-]{LETTER}+)?")
_UNSPACED = re.compile(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
_IN_PAIRS = re.compile(f"[{UNSPACED}]+")
# A phrase is left out if this share of its failures is already explained by one listed before it.
_SAME_TEXTS = 0.7
_MOST_CANDIDATES = 400


@dataclass(frozen=True, slots=True)
class Phrase:
    """`failed` is over the texts that hold the phrase. `p` is corrected for every phrase that was tried."""

    text: str
    failed: Share
    p: float


def failing_phrases(texts: Sequence[str], failed: Sequence[bool], most: int) -> list[Phrase]:
    """Phrases of one to three words whose texts fail more than the rest, by the low end of their interval.

    `p` is Fisher's one-sided test with Bonferroni's correction. Those that pass it come first, and the others
    fill no more than half of the list.
    """
    outcome = np.asarray(failed, dtype=bool)
    if outcome.all() or not outcome.any():
        return []
    tokens, owners, vocabulary = _tokenised(texts)
    candidates, tried = [], 0
    for length, starts, grams in _frequent_grams(tokens, owners, len(vocabulary)):
        n, hits = np.bincount(grams), np.bincount(grams, outcome[owners[starts]])
        tried += int((n >= FEWEST_TEXTS).sum())
        expected = n * outcome.mean()
        excess = np.where((n >= FEWEST_TEXTS) & (hits >= 3), (hits - expected) / np.sqrt(expected + 1e-9), 0)
        likeliest = np.argsort(-excess, kind="stable")[: min(_MOST_CANDIDATES, int((excess > 0).sum()))]
        among = np.isin(grams, likeliest)
        their_starts, their_grams = starts[among], grams[among]
        for gram in likeliest:
            places = their_starts[their_grams == gram]
            holders = owners[places]
            text = _UNSPACED.sub("", " ".join(vocabulary[tokens[places[0] : places[0] + length]]))
            p = float(hypergeom.sf(hits[gram] - 1, len(texts), outcome.sum(), n[gram]))
            candidates.append((text, share(int(hits[gram]), int(n[gram])), p, holders[outcome[holders]]))
    phrases = [
        (Phrase(text, part, min(1.0, p * tried)), where)
        for text, part, p, where in candidates
        if text not in stop_words()
    ]
    phrases.sort(key=lambda pair: _interest(pair[0]))
    kept: list[tuple[Phrase, Codes]] = []
    for phrase, where in phrases:
        if len(kept) >= (most if phrase.p < 0.05 else most // 2):
            break
        if (phrase.failed.ci95 or (0, 1))[0] > outcome.mean() and all(
            np.isin(where, earlier).mean() < _SAME_TEXTS for _, earlier in kept
        ):
            kept.append((phrase, where))
    return [phrase for phrase, _ in kept]


def keywords(groups: Sequence[Sequence[str]], most: int = 3) -> list[list[str]]:
    """For each group of texts, the words that many of its texts hold and few of the others' do."""
    inside = [Counter(word for text in group for word in dict.fromkeys(_terms(text))) for group in groups]
    overall: Counter[str] = sum(inside, Counter())
    named = []
    for counts in inside:
        telling = [w for w in counts if len(w.encode()) > 2 and w.partition("'")[0] not in stop_words()]
        weight = {word: counts[word] ** 2 / overall[word] for word in telling or counts}
        named.append(sorted(weight, key=lambda word: -weight[word])[:most])
    return named


def _interest(phrase: Phrase) -> tuple[bool, float, int]:
    return phrase.p >= 0.05, -(phrase.failed.ci95 or (0, 1))[0], -len(phrase.text)


def _words(text: str) -> list[str]:
    text = text[: MOST_WORDS * 12].lower().replace("\u2019", "'")
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)[:MOST_WORDS]


def _terms(text: str) -> list[str]:
    return terms(text[: MOST_WORDS * 3].lower()) if _IN_PAIRS.search(text) else _words(text)


def _tokenised(texts: Sequence[str]) -> tuple[Codes, Codes, NDArray[np.object_]]:
    """Every word's number, the text that it is in, and the words by number."""
    numbers: dict[str, int] = {}
    lengths: list[int] = []
    parts = []
    for batch in in_batches(map(_words, texts), 5000):
        found, words = pd.factorize(np.array(list(chain.from_iterable(batch)), dtype=object))
        parts.append(np.array([numbers.setdefault(w, len(numbers)) for w in words], dtype=np.int64)[found])
        lengths += map(len, batch)
    return np.concatenate(parts), np.repeat(np.arange(len(texts)), lengths), np.array(list(numbers), object)


def _frequent_grams(tokens: Codes, owners: Codes, words: int) -> Iterator[tuple[int, Codes, Codes]]:
    """For each length, where a phrase first starts in each text that holds it, and that phrase's number.

    Only a phrase whose beginning is frequent can be frequent itself, so the rest are never built.
    """
    starts, grams = np.arange(len(tokens)), np.zeros_like(tokens)
    for extra in range(LONGEST_PHRASE):
        fits = np.append(owners, [-1] * extra)[starts + extra] == owners[starts]
        starts = starts[fits]
        if not len(starts):
            return
        grams = pd.factorize(grams[fits] * words + tokens[starts + extra])[0]
        frequent = np.bincount(grams)[grams] >= FEWEST_TEXTS
        starts, grams = starts[frequent], grams[frequent]
        first = ~pd.Series(owners[starts] * len(tokens) + grams).duplicated().to_numpy()
        yield extra + 1, starts[first], grams[first]
