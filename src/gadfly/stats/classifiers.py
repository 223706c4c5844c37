"""How well scores separate two classes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.metrics import roc_curve

from gadfly.stats.intervals import Z95, Estimate, wilson


@dataclass(frozen=True, slots=True)
class Band:
    """The scores from `low` up to `high`: their mean, and the share of them that are labelled 1."""

    low: float
    high: float
    n: int
    mean_score: float
    share: Estimate


def proportion(hits: int, n: int) -> Estimate:
    return Estimate(hits / n, wilson(hits, n)) if n else Estimate()


def auc(labels: ArrayLike, scores: ArrayLike) -> Estimate:
    """The area under the ROC curve, with DeLong's interval on the logit scale."""
    ones, zeros = _placements(labels, scores)
    if not len(ones) or not len(zeros):
        return Estimate()
    value = float(ones.mean())
    variance = _variance(ones, zeros)
    if not variance or not 0 < value < 1:
        # No spread to measure, as with perfect separation. The smaller class bounds what is known.
        smaller = min(len(ones), len(zeros))
        return Estimate(value, wilson(value * smaller, smaller))
    half = Z95 * math.sqrt(variance) / (value * (1 - value))
    return Estimate(value, (float(expit(logit(value) - half)), float(expit(logit(value) + half))))


def auc_gain(labels: ArrayLike, before: ArrayLike, after: ArrayLike) -> Estimate:
    """How much higher the AUC of `after` is on the same rows, with DeLong's paired interval."""
    (ones_before, zeros_before), (ones, zeros) = _placements(labels, before), _placements(labels, after)
    if not len(ones) or not len(zeros):
        return Estimate()
    gain = float(ones.mean() - ones_before.mean())
    variance = _variance(ones - ones_before, zeros - zeros_before)
    if variance is None:
        return Estimate(gain)
    half = Z95 * math.sqrt(variance)
    return Estimate(gain, (max(-1.0, gain - half), min(1.0, gain + half)))


def calibration(labels: ArrayLike, scores: ArrayLike, bands: int = 5) -> tuple[list[Band], float | None]:
    """The non-empty bands of equal width, and the mean gap between score and share (the expected error)."""
    truth, values = np.asarray(labels, dtype=bool), np.asarray(scores, dtype=float)
    places = np.minimum((values * bands).astype(int), bands - 1)
    table, error = [], 0.0
    for place in np.unique(places).tolist():
        inside = places == place
        n, hits, mean = int(inside.sum()), int(truth[inside].sum()), float(values[inside].mean())
        table.append(Band(place / bands, (place + 1) / bands, n, mean, proportion(hits, n)))
        error += abs(mean * n - hits) / len(values)
    return table, error if table else None


def best_threshold(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """The threshold with the highest F1, midway between two scores. None without both classes."""
    truth, values = np.asarray(labels, dtype=bool), np.asarray(scores, dtype=float)
    if truth.all() or not truth.any():
        return None
    false_rate, recall, cuts = roc_curve(truth, values, drop_intermediate=False)
    hits = recall * truth.sum()
    f1 = 2 * hits / (hits + false_rate * (~truth).sum() + truth.sum())
    best = int(f1.argmax())
    cut, below = float(cuts[best]), float(cuts[min(best + 1, len(cuts) - 1)])
    middle = (cut + below) / 2
    return next((short for n in range(2, 18) if below < (short := round(middle, n)) <= cut), cut)


def _placements(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """For each row of either class, the share of the other class that it is rightly ordered against."""
    truth, values = np.asarray(labels, dtype=bool), np.asarray(scores, dtype=float)
    if truth.all() or not truth.any():
        return np.empty(0), np.empty(0)
    ranks = rankdata(values)
    ones = (ranks[truth] - rankdata(values[truth])) / (~truth).sum()
    zeros = 1 - (ranks[~truth] - rankdata(values[~truth])) / truth.sum()
    return ones, zeros


def _variance(ones: np.ndarray, zeros: np.ndarray) -> float | None:
    if min(len(ones), len(zeros)) < 2:
        return None
    return float(ones.var(ddof=1) / len(ones) + zeros.var(ddof=1) / len(zeros))
