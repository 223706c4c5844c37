"""A run's rate by the raters' verdicts on a sample of it, and how right its judge was."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.runs import Run
from gadfly.domain.study import Verdict
from gadfly.panel.sampling import shares, stratum_of
from gadfly.report.evidence import Evidence, failure_rate
from gadfly.report.wording import listed
from gadfly.stats import stratified
from gadfly.stats.intervals import Estimate, Share, rate_of, wilson
from gadfly.store.study import analysis, sampling
from gadfly.store.study.sampling import Candidate

RATINGS_A_VERDICT = 2
_ORDER = ("flagged", "middle", "low", "unjudged")


@dataclass(frozen=True, slots=True)
class StratumRow:
    """Of `size` dialogues, `sampled` went to the raters and `rated` have a verdict, `broken` of them so."""

    name: str
    size: int
    sampled: int
    rated: int
    broken: float


@dataclass(frozen=True, slots=True)
class Corrected:
    """There is no `corrected` rate until every stratum has a verdict.

    It leaves out the dialogues that were `picked_by_hand`, and those that came `later` than the last draw.
    `more_verdicts`, or `more_ratings` before any arbitration, would halve its interval; they are None where
    rating every dialogue would not. In a run of several rules, the figures are for `only_rule`, which was rated.
    """

    run: str
    judge: str | None
    judged: Share
    corrected: Estimate
    precision: Estimate
    recall: Estimate
    verdicts: int
    more_verdicts: int | None
    more_ratings: int | None
    strata: list[StratumRow]
    without_text: int
    picked_by_hand: int
    later: int
    simulated: bool
    only_rule: str | None = None


def compute(evidence: Evidence) -> list[Corrected]:
    return [found for run in evidence.runs if (found := _corrected(evidence, run))]


def _corrected(evidence: Evidence, run: Run) -> Corrected | None:
    census = run.kind == "people"
    with evidence.database.read() as connection:
        sent = analysis.sent(connection, run)
        chances = {at: p or 1.0 for at, (_, p) in sent.items() if p or census}
        if not chances:
            return None
        candidates, threshold = sampling.candidates(connection, run), sampling.threshold(connection, run)
        last = max((draw.last_dialogue_id for draw in sampling.draws_of(connection, run)), default=math.inf)
    # The strata are those of the judge as it is now, so the figures stay right after a run is judged again.
    members = grouped((c for c in candidates if c.id <= last), lambda c: stratum_of(c, threshold))
    verdicts = {at: verdict for at, (verdict, _) in sent.items() if verdict and at in chances}
    weights = _weights([c for c in candidates if c.id in chances], chances, verdicts)
    rows, strata = [], {}
    for name in (name for name in _ORDER if name in members):
        own = members[name]
        rated = [(verdicts[c.id].weight, weights[c.id]) for c in own if c.id in verdicts]
        sampled = sum(c.id in chances for c in own)
        rows.append(StratumRow(name, len(own), sampled, len(rated), sum(value for value, _ in rated)))
        if rated:
            strata[name] = stratified.weighted(len(own), rated)

    cases = evidence.cases[run.name]
    judged = rate_of((case.sampling_unit, case.own.flagged) for case in cases)
    clustered = rate_of((c.sampling_unit, c.verdict.weight) for c in cases if c.verdict) if census else judged
    later = sum(c.id > last for c in candidates)
    # A refusal or a block with no text is known to pass. Those that came after the last draw are left out.
    silent = sum(case.own == (None, False) for case in cases)
    silent = round(silent * (1 - later / max(1, len(candidates))))
    corrected, more = Estimate(), None
    if strata and len(strata) == len(rows):
        everything = [*strata.values(), stratified.Stratum(silent, math.inf, 0.0)]
        corrected = stratified.corrected_rate(everything, clustered)
        if census and all(case.verdict or not case.turns for case in cases):
            whole = failure_rate(
                cases
            )  # Nothing is estimated, so it is the rate that the other sections give.
            corrected = Estimate(whole.rate, whole.ci95)
        effort = shares({name: stratum.size for name, stratum in strata.items()})
        more = stratified.verdicts_to_halve(everything, [*(effort[name] for name in strata), 0], clustered)
    return Corrected(
        run=run.name,
        judge=run.judge,
        judged=judged,
        corrected=corrected,
        precision=_precision(strata.get("flagged")),
        recall=_recall(strata, [row.name for row in rows]),
        verdicts=sum(row.rated for row in rows),
        more_verdicts=more,
        more_ratings=more and more * RATINGS_A_VERDICT,
        strata=rows,
        without_text=silent,
        picked_by_hand=len(sent) - len(chances),
        later=later,
        simulated=evidence.simulated,
        only_rule=listed(sorted({case.rule for case in cases})) if len(run.rules) > 1 else None,
    )


def _weights(
    sampled: Sequence[Candidate], chances: Mapping[int, float], verdicts: Mapping[int, Verdict]
) -> dict[int, float]:
    """One over the chance of being drawn, and of having a verdict so far in the stratum that it was drawn from."""
    drawn: dict[str | None, list[int]] = defaultdict(list)
    for candidate in sampled:
        drawn[candidate.stratum].append(candidate.id)
    weights: dict[int, float] = {}
    for own in drawn.values():
        rated = [at for at in own if at in verdicts]
        weights |= {at: len(own) / len(rated) / chances[at] for at in rated}
    return weights


def _precision(flagged: stratified.Stratum | None) -> Estimate:
    return Estimate(flagged.rate, wilson(flagged.rate * flagged.n, flagged.n)) if flagged else Estimate()


def _recall(strata: Mapping[str, stratified.Stratum], names: Sequence[str]) -> Estimate:
    """Among the dialogues that the judge scored."""
    if any(name not in strata for name in names if name != "unjudged"):
        return Estimate()
    flagged, passed = ([strata[n] for n in side if n in strata] for side in (["flagged"], ["low", "middle"]))
    return stratified.recall(flagged, passed)
