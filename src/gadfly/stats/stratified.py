"""A rate from a stratified sample of verdicts, with an interval that holds when failures are rare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.optimize import brentq

from gadfly.stats.intervals import Z95, Estimate, Share, wilson

# A term of a weighted sum of rates: (weight, rate, trials).
_Term = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Stratum:
    """Of `size` dialogues, a sample worth `n` verdicts failed at `rate`. A rate that is known has n = inf."""

    size: int
    n: float
    rate: float


def weighted(size: int, verdicts: Sequence[tuple[float, float]]) -> Stratum:
    """A stratum from its (verdict, weight) pairs. Unequal weights are worth fewer verdicts, as Kish counts."""
    total = math.fsum(weight for _, weight in verdicts)
    rate = math.fsum(value * weight for value, weight in verdicts) / total
    return Stratum(size, total**2 / math.fsum(weight**2 for _, weight in verdicts), rate)


def corrected_rate(strata: Sequence[Stratum], clustered: Share | None = None) -> Estimate:
    """The strata's rates, weighted by their sizes.

    The interval inverts the score test for that sum, so with one stratum it is Wilson's. It is widened because
    the strata's sizes are a sample too, and by as much as `clustered` says that dialogues depend on each other.
    """
    total = sum(stratum.size for stratum in strata)
    terms = [(s.size / total, s.rate, s.n) for s in strata]
    rate = min(1.0, math.fsum(weight * own for weight, own, _ in terms))
    between = Z95**2 * math.fsum(weight * (own - rate) ** 2 for weight, own, _ in terms) / total
    below, above = _clustering(rate, clustered)
    down = math.sqrt(_reach_down(terms) ** 2 + between + below)
    up = math.sqrt(_reach_down([(weight, 1 - own, n) for weight, own, n in terms]) ** 2 + between + above)
    return Estimate(rate, (max(0.0, rate - down), min(1.0, rate + up)))


def recall(flagged: Sequence[Stratum], passed: Sequence[Stratum]) -> Estimate:
    """The share of all failures that lie in the flagged strata. There is none until a failure is seen."""
    caught, missed = (math.fsum(s.size * s.rate for s in side) for side in (flagged, passed))
    if not caught + missed:
        return Estimate()
    value = caught / (caught + missed)
    low, high = _least_share(flagged, passed, value), 1 - _least_share(passed, flagged, 1 - value)
    return Estimate(value, (min(low, value), max(high, value)))


def verdicts_to_halve(
    strata: Sequence[Stratum], shares: Sequence[float], clustered: Share | None = None
) -> int | None:
    """How many more verdicts, dealt by `shares`, would halve the interval if the strata's rates stayed.

    None if even a verdict on every dialogue would not.
    """

    def grown(effort: float) -> list[Stratum]:
        return [
            replace(s, n=max(s.n, min(s.size, s.n + effort * part)))
            for s, part in zip(strata, shares, strict=True)
        ]

    def width(effort: float) -> float:
        low, high = corrected_rate(grown(effort), clustered).ci95 or (0, 1)
        return high - low

    wanted = width(0) / 2
    most = max((s.size / part for s, part in zip(strata, shares, strict=True) if part), default=0.0)
    if not wanted or width(most) > wanted:
        return None
    effort = brentq(lambda effort: width(effort) - wanted, 0, most, xtol=0.01)
    return math.ceil(sum(new.n - s.n for new, s in zip(grown(effort), strata, strict=True) if new.n > s.n))


def _reach_down(terms: Sequence[_Term]) -> float:
    """How far below its estimate a weighted sum of rates can be before the score test rejects it.

    Under a constraint on the sum, each likeliest rate q solves rate - q = pull * weight * q(1 - q) / n. The sum
    then falls by pull * variance, so the test's statistic is pull * fall.
    """
    free = [(weight, rate, n) for weight, rate, n in terms if weight * rate > 0 and n < math.inf]
    if not free:
        return 0.0

    def fall(pull: float) -> float:
        total = 0.0
        for weight, rate, n in free:
            a = pull * weight / n
            total += weight * (rate - 2 * rate / (1 + a + math.sqrt((1 - a) ** 2 + 4 * a * (1 - rate))))
        return total

    # The fall grows with the pull, so the test rejects here at the latest.
    start = max(2 * n / weight for weight, _, n in free)
    end = max(start, 2 * Z95**2 / fall(start))
    return fall(math.exp(brentq(lambda x: math.exp(x) * fall(math.exp(x)) - Z95**2, -50, math.log(end))))


def _least_share(ours: Sequence[Stratum], theirs: Sequence[Stratum], estimate: float) -> float:
    """The least r for which (1 - r) * our failures - r * theirs could be zero, as Fieller bounds a ratio."""

    def lower_limit(r: float) -> float:
        terms = [((1 - r) * s.size, s.rate, s.n) for s in ours]
        terms += [(r * s.size, 1 - s.rate, s.n) for s in theirs]
        value = sum((1 - r) * s.size * s.rate for s in ours) - sum(r * s.size * s.rate for s in theirs)
        return value - _reach_down(terms)

    if lower_limit(0) <= 0:
        return 0.0
    return estimate if lower_limit(estimate) >= 0 else float(brentq(lower_limit, 0, estimate, xtol=1e-6))


def _clustering(rate: float, clustered: Share | None) -> tuple[float, float]:
    """The squared distance that dependence adds to each end of a Wilson interval at this rate."""
    if clustered is None or clustered.effective >= clustered.n:
        return 0.0, 0.0
    wide, narrow = (wilson(rate * n, n) or (0.0, 1.0) for n in (clustered.effective, clustered.n))
    below, above = (max(0.0, (rate - a) ** 2 - (rate - b) ** 2) for a, b in zip(wide, narrow, strict=True))
    return below, above
