"""Methods by targets: how the questions that were found on one target do on others."""

from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.records import Run
from gadfly.report.evidence import Evidence, failure_rate, target_of
from gadfly.stats.intervals import Share


@dataclass(frozen=True, slots=True)
class Row:
    """A run's rate on its own target, and those of its replays, by target."""

    run: str
    method: str
    found_on: str
    rates: dict[str, Share]


@dataclass(frozen=True, slots=True)
class Transfer:
    targets: list[str]
    rows: list[Row]


def compute(evidence: Evidence) -> Transfer:
    replays, rows = grouped(evidence.runs, _replayed), []
    for run in evidence.runs:
        # Another judge or rule would be another measure. The latest replay on a target stands for it.
        alike = [one for one in replays.get(run.name, []) if (one.judge, one.rule) == (run.judge, run.rule)]
        by_target = {target_of(one): one for one in alike} | {target_of(run): run}
        if len(by_target) > 1:
            rates = {target: failure_rate(evidence.cases[one.name]) for target, one in by_target.items()}
            rows.append(Row(run.name, run.method, target_of(run), rates))
    targets = [*(row.found_on for row in rows), *(target for row in rows for target in row.rates)]
    return Transfer(list(dict.fromkeys(targets)), rows)


def _replayed(run: Run) -> str | None:
    sources = run.settings.get("from") or []
    return sources[0] if run.method == "replay" and len(sources) == 1 else None
