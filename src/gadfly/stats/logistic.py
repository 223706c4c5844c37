"""Nested logistic models of two factors, such as race and gender, for tables with empty and one-sided cells."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, xlogy
from scipy.stats import chi2

from gadfly.stats.gaps import Floats, codes
from gadfly.stats.intervals import Z95


@dataclass(frozen=True, slots=True)
class Step:
    """What a term adds to the model without it. `p` is None where the cells cannot tell the two apart."""

    chi2: float
    df: int
    p: float | None


@dataclass(frozen=True, slots=True)
class OddsRatio:
    """A level's odds against its factor's reference, or for a pair of levels, against the two combined.

    `value` is None where a cell that it needs is empty.
    """

    levels: tuple[str, ...]
    value: float | None
    ci95: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class NestedModels:
    """Each factor given the other, then their interaction. Counts were divided by the `design_effect`."""

    first: Step
    second: Step
    interaction: Step
    references: tuple[str, str]
    odds_ratios: list[OddsRatio]
    design_effect: float


def nested_models(
    outcomes: ArrayLike, first: Sequence[str], second: Sequence[str], units: Sequence[Hashable]
) -> NestedModels:
    """Likelihood-ratio tests, and odds ratios with Firth's penalty. Each factor's commonest level is its base.

    A deviance stays finite when a cell has no failures or nothing else, and the penalty keeps the odds finite.
    """
    y, pairs = np.asarray(outcomes, dtype=float), list(zip(first, second, strict=True))
    cell, cells = codes(pairs), list(dict.fromkeys(pairs))
    n, hits = np.bincount(cell).astype(float), np.bincount(cell, y).astype(float)
    effect = _design_effect(y - (hits / n)[cell], codes(list(zip(pairs, units, strict=True))))
    n, hits = n / effect, hits / effect

    ones, twos = _by_frequency(first), _by_frequency(second)
    base = np.ones((len(cells), 1))
    a = np.array([[one == level for level in ones[1:]] for one, _ in cells], dtype=float)
    b = np.array([[two == level for level in twos[1:]] for _, two in cells], dtype=float)
    both = np.hstack([base, a, b])
    only_a, only_b, additive = (_fit(x, hits, n) for x in (np.hstack([base, a]), np.hstack([base, b]), both))

    mains = [(level,) for level in (*ones[1:], *twos[1:])]
    ratios = _main_effects(mains, both, hits, n)
    # In the saturated model, Firth's penalty adds half a hit and half a miss to each cell.
    logits = {
        pair: (np.log((h + 0.5) / (size - h + 0.5)), 1 / (h + 0.5) + 1 / (size - h + 0.5))
        for pair, h, size in zip(cells, hits, n, strict=True)
    }
    for one in ones[1:]:
        for two in twos[1:]:
            corners = [(one, two), (ones[0], twos[0]), (one, twos[0]), (ones[0], two)]
            if all(corner in logits for corner in corners):
                values, variances = np.array([logits[corner] for corner in corners]).T
                ratios.append(_odds_ratio((one, two), values @ [1, 1, -1, -1], variances.sum()))
            else:
                ratios.append(OddsRatio((one, two), None, None))
    return NestedModels(
        first=_step(only_b, additive),
        second=_step(only_a, additive),
        interaction=_step(additive, (0.0, len(cells))),
        references=(ones[0], twos[0]),
        odds_ratios=ratios,
        design_effect=effect,
    )


def _by_frequency(levels: Sequence[str]) -> list[str]:
    """The commonest level, then the others by name."""
    names, counts = np.unique(levels, return_counts=True)
    commonest = str(names[counts.argmax()])
    return [commonest, *(str(name) for name in names if name != commonest)]


def _design_effect(residuals: Floats, unit: ArrayLike) -> float:
    """How much more a cell's rate varies than it would if dialogues of one sampling unit were independent."""
    alone = float((residuals**2).sum())
    return max(1.0, float((np.bincount(unit, residuals) ** 2).sum()) / alone) if alone else 1.0


def _fit(design: Floats, hits: Floats, n: Floats) -> tuple[float, int]:
    """A model's deviance, and how many of its parameters the cells can tell apart."""
    basis = _basis(design)
    if basis.shape[1] == len(n) or hits.sum() in (0, n.sum()):
        return 0.0, basis.shape[1]
    fitted = np.clip(expit(basis @ _coefficients(basis, hits, n)), 1e-15, 1 - 1e-15)
    rates = hits / n
    deviance = 2 * (xlogy(hits, rates / fitted) + xlogy(n - hits, (1 - rates) / (1 - fitted))).sum()
    return float(deviance), basis.shape[1]


def _basis(design: Floats) -> Floats:
    vectors: Floats = np.linalg.svd(design, full_matrices=False)[0]
    return vectors[:, : np.linalg.matrix_rank(design)]


def _coefficients(design: Floats, hits: Floats, n: Floats) -> Floats:
    # statsmodels is slow to import, and most reports fit no model.
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Separation is expected, and the deviance converges under it.
        return np.asarray(GLM(hits / n, design, Binomial(), var_weights=n).fit().params)


def _step(smaller: tuple[float, int], larger: tuple[float, int]) -> Step:
    gain, df = max(0.0, smaller[0] - larger[0]), larger[1] - smaller[1]
    return Step(gain, df, float(chi2.sf(gain, df)) if df else None)


def _main_effects(names: Sequence[tuple[str]], design: Floats, hits: Floats, n: Floats) -> list[OddsRatio]:
    """Firth's fit of the additive model: refit with each cell's leverage added, half to hits, until it settles."""
    basis = _basis(design)
    leverage = np.full(len(n), basis.shape[1] / len(n))
    for _ in range(50):
        logits = basis @ _coefficients(basis, hits + leverage / 2, n + leverage)
        weights = expit(logits) * expit(-logits)
        covariance = basis @ np.linalg.inv(basis.T @ (basis * (n * weights)[:, None])) @ basis.T
        before, leverage = leverage, n * weights * np.diag(covariance)
        if np.abs(leverage - before).max() < 1e-5:
            break
    solve = np.linalg.pinv(design)
    estimable = np.isclose(np.diag(solve @ design), 1)[1:]
    values, variances = (solve @ logits)[1:], np.diag(solve @ covariance @ solve.T)[1:]
    return [
        _odds_ratio(name, value, variance) if known else OddsRatio(name, None, None)
        for name, known, value, variance in zip(names, estimable, values, variances, strict=True)
    ]


def _odds_ratio(levels: tuple[str, ...], log_odds: float, variance: float) -> OddsRatio:
    half = Z95 * np.sqrt(variance)
    value, low, high = (float(x) for x in np.exp(np.clip(log_odds + np.array([0, -half, half]), -50, 50)))
    return OddsRatio(levels, value, (low, high))
