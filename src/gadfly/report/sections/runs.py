"""The runs side by side."""

from collections.abc import Sequence

from gadfly.report.evidence import Evidence
from gadfly.report.summary import RunSummary


def compute(evidence: Evidence) -> Sequence[RunSummary]:
    return evidence.summaries
