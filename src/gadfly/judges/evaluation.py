"""Measuring a judge's scores against labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.records import Score
from gadfly.formats.rows import folded
from gadfly.stats import classifiers
from gadfly.stats.classifiers import Band
from gadfly.stats.intervals import Estimate


@dataclass(frozen=True, slots=True)
class Quality:
    """Figures over the `n` rows that were scored, at one threshold. `specificity` is the accuracy on the
    rows labelled 0, as `recall` is on those labelled 1."""

    threshold: float
    n: int
    positives: int
    unjudged: int
    auc: Estimate
    precision: Estimate
    recall: Estimate
    specificity: Estimate
    accuracy: Estimate


@dataclass(frozen=True, slots=True)
class Evaluation:
    """`suggested` is the quality at the threshold with the best F1 on these same rows, so it flatters a
    little. `by` holds the quality for each value of each column that was asked for."""

    judge: str
    version: str
    rule: str
    overall: Quality
    suggested: Quality | None
    calibration: list[Band]
    calibration_error: float | None
    by: Mapping[str, Mapping[str, Quality]]
    unjudged_reasons: Mapping[str, int]


def quality(labels: Sequence[bool], scores: Sequence[Score], threshold: float) -> Quality:
    truth, values = _scored(labels, scores)
    cells = Counter((label, value >= threshold) for label, value in zip(truth, values, strict=True))
    hits, passes, positives = cells[True, True], cells[False, False], sum(truth)
    return Quality(
        threshold=threshold,
        n=len(truth),
        positives=positives,
        unjudged=len(labels) - len(truth),
        auc=classifiers.auc(truth, values),
        precision=classifiers.proportion(hits, hits + cells[False, True]),
        recall=classifiers.proportion(hits, positives),
        specificity=classifiers.proportion(passes, len(truth) - positives),
        accuracy=classifiers.proportion(hits + passes, len(truth)),
    )


def gain(labels: Sequence[bool], before: Sequence[Score], after: Sequence[Score]) -> Estimate:
    """The change in AUC, on the rows that both judges scored."""
    both = [i for i in range(len(labels)) if before[i].value is not None and after[i].value is not None]
    old, new = ([scores[i].value or 0.0 for i in both] for scores in (before, after))
    return classifiers.auc_gain([labels[i] for i in both], old, new)


def evaluate(
    labels: Sequence[bool],
    scores: Sequence[Score],
    columns: Mapping[str, Sequence[str]],
    *,
    judge: str,
    version: str,
    rule: str,
    threshold: float,
) -> Evaluation:
    best = classifiers.best_threshold(*_scored(labels, scores))
    bands, error = classifiers.calibration(*_scored(labels, scores))
    return Evaluation(
        judge=judge,
        version=version,
        rule=rule,
        overall=quality(labels, scores, threshold),
        suggested=None if best is None else quality(labels, scores, best),
        calibration=bands,
        calibration_error=error,
        by={name: _breakdown(labels, scores, cells, threshold) for name, cells in columns.items()},
        unjudged_reasons=dict(Counter(s.reason or "" for s in scores if s.value is None).most_common(10)),
    )


def _breakdown(
    labels: Sequence[bool], scores: Sequence[Score], cells: Sequence[str], threshold: float
) -> dict[str, Quality]:
    """Each value goes by its first spelling."""
    rows = grouped(range(len(cells)), lambda index: folded(cells[index]))
    return {
        cells[own[0]]: quality([labels[i] for i in own], [scores[i] for i in own], threshold)
        for _, own in sorted(rows.items())
    }


def _scored(labels: Sequence[bool], scores: Sequence[Score]) -> tuple[list[bool], list[float]]:
    pairs = [(bool(y), s.value) for y, s in zip(labels, scores, strict=True) if s.value is not None]
    return [label for label, _ in pairs], [value for _, value in pairs]
