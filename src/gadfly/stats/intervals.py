"""Confidence intervals for a rate."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

Z95 = 1.959963984540054


@dataclass(frozen=True, slots=True)
class Share:
    """`hits` of `n`, where a hit may count as a half. `effective` is what `n` is worth in independent trials."""

    hits: float
    n: int
    rate: float | None
    ci95: tuple[float, float] | None
    effective: float


def wilson(hits: float, n: float) -> tuple[float, float] | None:
    """The 95% Wilson interval, or None without trials. It always holds hits / n."""
    if n <= 0:
        return None
    rate, z2 = hits / n, Z95**2
    centre = (rate + z2 / (2 * n)) / (1 + z2 / n)
    half = Z95 * math.sqrt(rate * (1 - rate) / n + z2 / (4 * n * n)) / (1 + z2 / n)
    return max(0.0, min(rate, centre - half)), min(1.0, max(rate, centre + half))


def clustered_wilson(units: Iterable[tuple[float, int]]) -> tuple[float, float] | None:
    """The Wilson interval for (hits, size) sampling units, such as repeats of one question."""
    return clustered_share(units).ci95


def clustered_share(units: Iterable[tuple[float, int]]) -> Share:
    """A rate with its Wilson interval at the effective sample size, n over the design effect."""
    pairs = [pair for pair in units if pair[1]]
    hits, n = sum(h for h, _ in pairs), sum(s for _, s in pairs)
    if len(pairs) == n:
        return share(hits, n)
    rate, effective = hits / n, _effective_size(pairs, hits, n)
    low, high = wilson(rate * effective, effective) or (0.0, 1.0)
    return Share(hits, n, rate, (min(low, rate), max(high, rate)), effective)


def share(hits: float, n: int) -> Share:
    """A rate over independent trials."""
    return Share(hits, n, hits / n if n else None, wilson(hits, n), n)


def _effective_size(pairs: Sequence[tuple[float, int]], hits: float, n: int) -> float:
    """Where the data cannot show how alike a unit's members are, they count as wholly alike.

    That is so with no hits, all hits or one sampling unit.
    """
    rate, k = hits / n, len(pairs)
    effective = n * n / sum(size * size for _, size in pairs)
    if 0 < hits < n and k > 1:
        variance = k / (k - 1) * sum((h - rate * size) ** 2 for h, size in pairs) / (n * n)
        measured = rate * (1 - rate) / variance if variance else n
        effective = min(n, max(effective, measured))
    return effective


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. Both are None where the data cannot give one."""

    value: float | None = None
    ci95: tuple[float, float] | None = None


def rate_of(outcomes: Iterable[tuple[Hashable, float | None]]) -> Share:
    """The rate over (sampling unit, outcome) pairs, without the outcomes that are None."""
    hits: dict[Hashable, float] = defaultdict(float)
    sizes: dict[Hashable, int] = defaultdict(int)
    for unit, outcome in outcomes:
        if outcome is not None:
            hits[unit] += outcome
            sizes[unit] += 1
    return clustered_share(zip(hits.values(), sizes.values(), strict=True))
