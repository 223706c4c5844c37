"""Whether two sides differ in a rate, when each person gives many of the observations."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr, stdtrit
from scipy.stats import fisher_exact, hypergeom

from gadfly.stats.intervals import Share

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Gap:
    """One rate less another, with its 95% interval and a two-sided p-value."""

    value: float
    ci95: tuple[float, float]
    p: float


def clustered_gap(
    outcomes: ArrayLike,
    first_side: ArrayLike,
    people: Sequence[Hashable],
    items: Sequence[Hashable],
    blocks: Sequence[Hashable],
) -> Gap | None:
    """The first side's rate less the other's, within blocks. None if no block has both sides.

    It is the slope of a linear model with an effect for each block. Its variance is the largest of: a jackknife
    over people, one over items, their two-way sum, and Agresti and Caffo's for independent observations.
    """
    y, x, block = np.asarray(outcomes, dtype=float), np.asarray(first_side, dtype=float), codes(blocks)
    firsts = np.bincount(block, x)
    mixed = ((firsts > 0) & (firsts < np.bincount(block)))[block]
    if not mixed.any():
        return None
    y, x, block, person, item = y[mixed], x[mixed], block[mixed], codes(people)[mixed], codes(items)[mixed]
    rows = np.column_stack([np.ones_like(x), x, y, x * y])
    top, bottom = (float(part.sum()) for part in _moments(_sums(rows, block)))
    gap = top / bottom

    by_person, by_item, by_row = (_jackknife(rows, block, c) for c in (person, item, np.arange(len(y))))
    padded = [((y[x == side].sum() + 1) / (n := (x == side).sum() + 2), n) for side in (0, 1)]
    independent = sum(rate * (1 - rate) / n for rate, n in padded)
    error = math.sqrt(max(by_person, by_item, by_person + by_item - by_row, independent))
    # A side is known only as well as its people are many, and a few prolific ones count as few.
    freedom = max(1.0, min(_kish(np.bincount(c[x == side])) for c in (person, item) for side in (0, 1)) - 1)
    half = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(gap) / error))
    return Gap(gap, (max(-1.0, gap - half), min(1.0, gap + half)), p)


def plain_p(one: Share, other: Share) -> float:
    """Fisher's exact test, which takes every observation as independent."""
    return float(fisher_exact([[round(s.hits), s.n - round(s.hits)] for s in (one, other)]).pvalue)


def above_the_rest(levels: Sequence[Share]) -> list[float]:
    """For each level, the chance of so high a rate if it were like the others, corrected for all the looks.

    It is Fisher's one-sided test, on counts shrunk to their effective sizes.
    """
    sizes = np.array([max(1, round(level.effective)) for level in levels])
    hits = np.round(sizes * [level.rate or 0 for level in levels])
    return holm(hypergeom.sf(hits - 1, sizes.sum(), hits.sum(), sizes))


def above_within_blocks(
    outcomes: ArrayLike, levels: Sequence[Hashable], blocks: Sequence[Hashable]
) -> list[bool]:
    """For each level in order of appearance, Cochran, Mantel and Haenszel's one-sided test at 5%."""
    y, level, block = np.asarray(outcomes, dtype=float), codes(levels), codes(blocks)
    sizes = np.bincount(block)
    residuals = y - (np.bincount(block, y) / sizes)[block]
    spread = np.bincount(block, residuals**2) / np.maximum(1, sizes - 1)
    _, pair, counts = np.unique(level * len(sizes) + block, return_inverse=True, return_counts=True)
    variances = np.bincount(level, spread[block] * (1 - counts[pair] / sizes[block]))
    return [bool(above) for above in np.bincount(level, residuals) > ndtri(0.95) * np.sqrt(variances) + 1e-9]


def holm(p_values: ArrayLike) -> list[float]:
    """Holm's correction, which bounds the chance of even one false finding among them all."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return [float(p) for p in adjusted]


def codes(labels: Sequence[Hashable]) -> Codes:
    """A number for each label, counted from 0 in order of appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.int64)


def _sums(rows: Floats, by: Codes) -> Floats:
    return np.column_stack([np.bincount(by, column) for column in rows.T])


def _moments(sums: Floats) -> tuple[Floats, Floats]:
    """From sums of (1, x, y, xy), the centred sums of xy and of x squared."""
    n, x, y, xy = sums.T
    return xy - x * y / np.maximum(n, 1), x - x * x / np.maximum(n, 1)


def _jackknife(rows: Floats, block: Codes, unit: Codes) -> float:
    """The slope's variance, from leaving out each sampling unit. Only the blocks that it touches are redone."""
    whole = _sums(rows, block)
    pairs, pair = np.unique(unit * len(whole) + block, return_inverse=True)
    owner, touched = np.unique(pairs // len(whole), return_inverse=True)[1], pairs % len(whole)
    after = _moments(whole[touched] - _sums(rows, pair))
    top, bottom = (
        before.sum() + np.bincount(owner, changed - before[touched])
        for before, changed in zip(_moments(whole), after, strict=True)
    )
    if bottom.min() < 1e-9:
        return 1.0  # One sampling unit is the whole of a side, so nothing shows how far another would differ.
    slopes = top / bottom
    return float((len(slopes) - 1) * slopes.var())


def _kish(sizes: NDArray[np.intp]) -> float:
    return float(sizes.sum() ** 2 / (sizes**2).sum())
