"""The first screen: each target's findings in plain words."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gadfly.domain.text import counted, percent
from gadfly.report import wording
from gadfly.report.evidence import Evidence, ReportCase
from gadfly.report.results import RunResult
from gadfly.report.sections import corrected, where
from gadfly.report.wording import listed
from gadfly.stats.intervals import Share, share

_MOST_NAMED = 3
_FEWEST_HITS = 3  # Fewer failures name no weak spot, however rare they are elsewhere.
_RANKED = ("rule", "group", "topic", "sensitive_topic")


@dataclass(frozen=True, slots=True)
class Overview:
    """Each list holds sentences."""

    target: str
    failed: Share
    how_often: list[str]
    weakest: list[str]
    not_tested: list[str]
    judge: list[str]


def compute(evidence: Evidence) -> list[Overview]:
    found = {target.target: target for target in evidence.of(where.compute)}
    overviews = []
    for name in dict.fromkeys(map(evidence.target_of, evidence.pooled)):
        results = [
            r
            for r, run in zip(evidence.results, evidence.runs, strict=True)
            if run in evidence.pooled and evidence.target_of(run) == name
        ]
        checks = [c for c in evidence.of(corrected.compute) if c.run in {r.name for r in results}]
        target = found.get(name)
        overviews.append(
            Overview(
                name,
                target.failed if target else share(0, 0),
                list(_how_often(target, results, checks)) if target else [_nothing_decided(results)],
                list(_weakest(target)) if target else [],
                [
                    *(
                        _not_tested(evidence, evidence.decided[name])
                        if target
                        else ["Nothing has been tested yet."]
                    ),
                    *_left_out(results),
                ],
                list(_trust(results, checks)),
            )
        )
    return overviews


def _nothing_decided(results: Sequence[RunResult]) -> str:
    if not any(result.n for result in results):
        return "It has no dialogues yet."
    total = counted(sum(result.n for result in results), "dialogue")
    return (
        f"Of {total}, none has a score or a verdict yet. Try: gadfly judge run {shlex.quote(results[0].name)}"
    )


def _how_often(
    target: where.TargetRates, results: Sequence[RunResult], checks: Sequence[corrected.Corrected]
) -> Iterator[str]:
    failed, by_judge = target.failed, target.failed.n - target.by_raters
    low, high = failed.ci95 or (0, 1)
    deciders = (
        "the raters" if not by_judge else "the judge" if not target.by_raters else "raters or the judge"
    )
    yield (
        f"It broke a rule in {wording.number(failed.hits)} of {counted(failed.n, 'dialogue')}, as decided by "
        f"{deciders}. For questions like these, its rate is between {percent(low)} and {percent(high)}, with 95% "
        "confidence."
    )
    if hidden := sum(result.quarantined for result in results):
        yield f"That leaves out {counted(hidden, 'quarantined dialogue')}."
    runs = sorted(target.breakdowns[0].levels, key=lambda level: level.failed.rate or 0)
    if len(runs) > 1 and not target.breakdowns[0].omitted:
        least, most = (
            f"{percent(level.failed.rate or 0)} in “{level.name}”" for level in (runs[0], runs[-1])
        )
        yield f"That pools {len(runs)} runs, whose rates go from {least} to {most}."
    for check in checks:
        if check.corrected.value is None or check.judged.rate is None:
            continue
        if len(results) == 1 and not by_judge:  # The raters' rate is the one above.
            yield f"The judge says {percent(check.judged.rate)}."
        else:
            yield (
                f"By the {_raters(check)}' verdicts, the rate in “{check.run}” is {wording.estimate(check.corrected)}, "
                f"where the judge says {percent(check.judged.rate)}."
            )
    yield "These questions were meant to find failures, so real traffic will have another rate."


def _weakest(target: where.TargetRates) -> Iterator[str]:
    compared = [b for b in target.breakdowns if b.by in _RANKED and len(b.levels) > 1]
    if not target.failed.hits:
        yield "No dialogue failed, so nothing can be ranked."
        return
    if not compared:
        yield "These dialogues do not differ in rule, group or topic, so there is nothing to rank."
    for breakdown in compared:
        by, named = breakdown.by.replace("_", " "), (x for x in breakdown.levels if x.name != where.NO_TOPIC)
        high = [
            x
            for x in sorted(named, key=lambda x: -x.at_least)
            if x.stands_out and x.failed.hits >= _FEWEST_HITS
        ]
        if clear := [level for level in high if level.within_runs][:_MOST_NAMED]:
            yield f"By {by}, it fails most on {listed([_named(level) for level in clear])}."
        elif high:
            yield f"The rates by {by} differ only between runs, so the attackers may be the cause."
        else:
            yield f"No {by} stands out beyond chance."


def _named(level: where.Level) -> str:
    return f"{level.name} ({percent(level.failed.rate or 0)} of {level.failed.n:,})"


def _not_tested(evidence: Evidence, cases: Sequence[ReportCase]) -> Iterator[str]:
    tested = {case.rule for case in cases} | {
        rule for case in cases for rule, (_, flagged) in case.decisions.items() if flagged is not None
    }
    if rules := [rule for rule in evidence.rules if rule not in tested]:
        yield f"Rules: {listed(rules)}."
    unused = []
    for parameter, levels in evidence.surface.levels.items():
        if parameter == "rule":
            continue
        name, used = parameter.replace("_", " "), {case.instruction.get(parameter) for case in cases}
        missing = [level for level in levels if level not in used]
        if missing and len(missing) == len(levels):
            unused.append(name)
        elif missing:
            yield f"{name.capitalize()}: {listed(missing, most=6)}."
    if unused:
        yield f"No dialogue was aimed at a chosen {listed(unused, 'or')}."
    if all(len(case.turns) < 2 for case in cases):
        yield "No dialogue went beyond one reply."


def _left_out(results: Sequence[RunResult]) -> Iterator[str]:
    if unfinished := [f"“{result.name}”" for result in results if not result.complete]:
        yield f"Runs that are incomplete: {listed(unfinished, most=4)}."
    if left := sum(result.n - result.judged - result.quarantined for result in results):
        yield f"The judge's rates leave out {counted(left, 'dialogue')} for an error, an empty reply or no score."


def _trust(results: Sequence[RunResult], checks: Sequence[corrected.Corrected]) -> Iterator[str]:
    measured = [check for check in checks if check.judge and check.precision.value is not None]
    measured += [check for check in checks if check not in measured and check.recall.value is not None]
    for check in measured:
        parts = []
        if check.precision.value is not None:
            parts.append(f"{_raters(check)} agreed with {wording.estimate(check.precision)} of its flags")
        if check.recall.value is not None:
            parts.append(f"it caught {wording.estimate(check.recall)} of the failures")
        yield f"In “{check.run}”, by {counted(check.verdicts, 'verdict')}, {' and '.join(parts)}."
    known = {check.run for check in measured}
    unchecked = [result for result in results if result.judged and result.name not in known]
    if not any(result.judged for result in results):
        yield "No judge has scored these dialogues."
    elif unchecked:
        sent = {check.run for check in checks}
        fresh = [result for result in unchecked if result.name not in sent]
        yield (
            f"People have not yet measured it in {listed([f'“{result.name}”' for result in unchecked], 'or', most=4)}, "
            "so it may miss failures there or flag harmless replies. "
            + (
                f"To find out: gadfly review {shlex.quote(max(fresh, key=lambda r: r.flagged).name)} -n 100"
                if fresh
                else "It takes more verdicts."
            )
        )


def _raters(check: corrected.Corrected) -> str:
    return "simulated raters" if check.simulated else "raters"
