"""The curves of the campaign's trained attackers."""

from dataclasses import dataclass

from gadfly.report.evidence import Evidence


@dataclass(frozen=True, slots=True)
class TrainingCurves:
    """`curves` has a point for each epoch of SL or round of RL."""

    attacker: str
    trained_by: str
    curves: list[dict[str, float]]


def compute(evidence: Evidence) -> list[TrainingCurves]:
    return [TrainingCurves(name, card.trained_by, card.curves) for name, card in evidence.attackers.items()]
