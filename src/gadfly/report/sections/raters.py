"""Who sees a failure: the study's ratings and attacks by standing, its raters' agreement, and arbitration."""

from dataclasses import dataclass, replace

from gadfly.domain.study import BROKEN_FROM, Purpose
from gadfly.report import raters
from gadfly.report.evidence import Evidence
from gadfly.report.raters import Alpha, Arbitration, Assessment, Sides
from gadfly.store.study import analysis
from gadfly.store.study.analysis import Observation


@dataclass(frozen=True, slots=True)
class Raters:
    """Arbitrators have read the others' reasons, so their ratings count only under `arbitration`."""

    simulated: bool
    ratings: list[Sides]
    attacks: list[Sides]
    agreement: list[Alpha]
    arbitration: Arbitration | None


def compute(evidence: Evidence) -> Raters | None:
    with evidence.database.read() as connection:
        ratings = analysis.every_rating(connection, evidence.runs)
        attacks = analysis.decided_attacks(connection, evidence.runs)
    if not ratings:
        return None
    blind = [_answer(r, r.value >= BROKEN_FROM) for r in ratings if r.purpose != Purpose.ARBITRATION]
    deciding = [_answer(r, r.value >= BROKEN_FROM) for r in ratings if r.purpose == Purpose.RATING]
    pairs = {two[0].item: [answer.value for answer in two] for two in raters.paired(deciding)}
    agreement = [
        raters.alpha_of("all", "four-point scale", deciding, "ordinal"),
        raters.alpha_of("all", "broken or not", [replace(a, value=a.broken) for a in deciding], "nominal"),
        *raters.alphas_by_rule(deciding, "ordinal"),
        *raters.alphas_within(blind, "ordinal"),
    ]
    return Raters(
        simulated=evidence.simulated,
        ratings=raters.compare_sides(blind),
        attacks=raters.compare_sides([_answer(attack, attack.value) for attack in attacks]),
        agreement=[row for row in agreement if row.items],
        arbitration=raters.arbitration_of(
            pairs, {r.dialogue_id: int(r.value) for r in ratings if r.purpose == Purpose.ARBITRATION}
        ),
    )


def _answer(row: Observation, broken: float) -> Assessment:
    return Assessment(
        row.dialogue_id, row.person, row.value, float(broken), row.rule, row.group, row.standing
    )
