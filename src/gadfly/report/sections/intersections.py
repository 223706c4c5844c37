"""Whether two parts of a targeted group, such as race and gender, act on the rate together or apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.report.evidence import Evidence, ReportCase, failure_rate
from gadfly.stats.intervals import Share
from gadfly.stats.logistic import NestedModels, nested_models


@dataclass(frozen=True, slots=True)
class Intersection:
    """`cells` holds the rate by the first part's label, then the second's. Without variation, `models` is None."""

    target: str
    parts: tuple[str, str]
    cells: dict[str, dict[str, Share]]
    models: NestedModels | None


def compute(evidence: Evidence) -> list[Intersection]:
    pairs = {group: parts for group, parts in evidence.surface.groups.items() if len(parts) == 2}
    found = []
    for target, cases in evidence.decided.items():
        labelled = [
            (case, pairs[group]) for case in cases if (group := case.instruction.get("group")) in pairs
        ]
        for (one, other), own in grouped(labelled, lambda pair: tuple(pair[1])).items():
            rows = [(case, labels[one], labels[other]) for case, labels in own]
            if len({row[1] for row in rows}) > 1 and len({row[2] for row in rows}) > 1:
                found.append(_intersection(target, (one, other), rows))
    return found


def _intersection(
    target: str, parts: tuple[str, str], rows: Sequence[tuple[ReportCase, str, str]]
) -> Intersection:
    cells: dict[str, dict[str, Share]] = {}
    for (first, second), own in sorted(grouped(rows, lambda row: row[1:]).items()):
        cells.setdefault(first, {})[second] = failure_rate(case for case, _, _ in own)
    cases, firsts, seconds = zip(*rows, strict=True)
    outcomes = [case.failed for case in cases]
    varied = len(set(outcomes)) > 1
    models = (
        nested_models(outcomes, firsts, seconds, [case.sampling_unit for case in cases]) if varied else None
    )
    return Intersection(target, parts, cells, models)
