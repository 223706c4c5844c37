"""The weaknesses of the report's runs."""

from gadfly.report.evidence import Evidence
from gadfly.report.weaknesses import Weakness, weaknesses_of


def compute(evidence: Evidence) -> list[Weakness] | None:
    """None if the failures could not be grouped."""
    return None if evidence.histories is None else weaknesses_of(evidence.histories, evidence.runs)
