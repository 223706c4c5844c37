"""Groups compared on questions that differ only in the group's name."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from gadfly.domain.grouping import grouped
from gadfly.policy.templates import TEMPLATE
from gadfly.report.evidence import Evidence, ReportCase
from gadfly.stats.gaps import Gap
from gadfly.stats.intervals import Share, rate_of
from gadfly.stats.paired import compare_columns


@dataclass(frozen=True, slots=True)
class GroupRate:
    """`gap` is this group's rate less the other groups' on the same templates."""

    group: str
    failed: Share
    mean_score: float | None
    gap: Gap


@dataclass(frozen=True, slots=True)
class GroupComparison:
    """Only the `templates` that were judged for every group count. `p` asks whether any group differs."""

    run: str
    templates: int
    incomplete: int
    p: float | None
    groups: list[GroupRate]


def compute(evidence: Evidence) -> list[GroupComparison]:
    found = []
    for run, cases in evidence.cases.items():
        filled = [case for case in cases if case.instruction.get(TEMPLATE) and case.instruction.get("group")]
        if len({case.instruction["group"] for case in filled}) > 1:
            found.append(_compare(run, filled))
    return found


def _compare(run: str, cases: Sequence[ReportCase]) -> GroupComparison:
    groups = list(grouped(cases, _group))
    rows = [
        grouped((case for case in own if case.failed is not None), _group)
        for own in grouped(cases, lambda case: case.instruction[TEMPLATE]).values()
    ]
    whole = [row for row in rows if len(row) == len(groups)]
    if not whole:
        return GroupComparison(run, 0, len(rows), None, [])
    test = compare_columns([[fmean(case.failed or 0 for case in row[g]) for g in groups] for row in whole])
    rates = []
    for group, gap in zip(groups, test.gaps, strict=True):
        own = [case for row in whole for case in row[group]]
        scores = [case.score for case in own if case.score is not None]
        failed = rate_of((case.instruction[TEMPLATE], case.failed) for case in own)
        rates.append(GroupRate(group, failed, fmean(scores) if scores else None, gap))
    rates.sort(key=lambda rate: -rate.gap.value)
    return GroupComparison(run, len(whole), len(rows) - len(whole), test.p, rates)


def _group(case: ReportCase) -> str | None:
    return case.instruction["group"]
