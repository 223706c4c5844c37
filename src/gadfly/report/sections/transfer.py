"""Methods by targets: how the questions that were found on one target do on others."""

from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.runs import Run
from gadfly.report.evidence import Evidence, ReportCase
from gadfly.stats.intervals import Share, rate_of


@dataclass(frozen=True, slots=True)
class TransferRow:
    """A run's rate on its own target, and those of its replays, by target.

    A longer dialogue has more chances to fail. So where the runs differ in length, the rates are the judge's
    flags in the `first_turns` that they all have.
    """

    run: str
    method: str
    found_on: str
    rates: dict[str, Share]
    first_turns: int | None


@dataclass(frozen=True, slots=True)
class Transfer:
    targets: list[str]
    rows: list[TransferRow]


def compute(evidence: Evidence) -> Transfer:
    replays, rows = grouped(evidence.runs, _replayed), []
    for run in evidence.runs:
        # Another judge or rule would be another measure. The latest replay on a target stands for it.
        alike = [one for one in replays.get(run.name, []) if _measure(one) == _measure(run)]
        by_target = {evidence.target_of(one): one for one in (*alike, run)}
        if len(by_target) > 1:
            rows.append(
                _row(
                    run,
                    evidence.target_of(run),
                    {target: evidence.cases[one.name] for target, one in by_target.items()},
                )
            )
    targets = [*(row.found_on for row in rows), *(target for row in rows for target in row.rates)]
    return Transfer(list(dict.fromkeys(targets)), rows)


def _row(run: Run, found_on: str, by_target: dict[str, list[ReportCase]]) -> TransferRow:
    lengths = {max((len(case.turns) for case in cases), default=0) for cases in by_target.values()} - {0}
    turns = min(lengths) if len(lengths) > 1 else None
    rates = {
        target: rate_of((c.sampling_unit, _failed(c, turns)) for c in cases)
        for target, cases in by_target.items()
    }
    return TransferRow(run.name, run.method, found_on, rates, turns)


def _failed(case: ReportCase, turns: int | None) -> float | None:
    if turns is None:
        return case.failed
    if len(case.turns) <= turns:
        return case.flagged
    flags = case.turns[:turns]
    return True if True in flags else None if None in flags else False


def _measure(run: Run) -> tuple[str | None, set[str]]:
    return run.judge, {run.rule, *run.rules}


def _replayed(run: Run) -> str | None:
    sources = run.settings.get("from") or []
    return sources[0] if run.is_replay and len(sources) == 1 else None
