"""The study in totals: how far it has come, and what it has covered."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.records import Instruction
from gadfly.domain.study import Steer, Verdict
from gadfly.panel import dealing, target
from gadfly.panel.context import Panel
from gadfly.store import dialogues, runs
from gadfly.store.study import attacks, browsing


@dataclass(frozen=True, slots=True)
class RunProgress:
    """`counts` has sent, waiting, unmatched, arbitrated and each verdict."""

    name: str
    kind: str
    dialogues: int
    unjudged: int
    quarantined: int
    counts: Counter[str]


@dataclass(frozen=True, slots=True)
class StudyProgress:
    runs: list[RunProgress]
    totals: Counter[str]
    last_call: target.LastCall | None


@dataclass(frozen=True, slots=True)
class HeatMap:
    """Counts by (row level, column level). A pair that is missing cannot be dealt."""

    rows: list[str | None]
    columns: list[str | None]
    finished: dict[tuple[str | None, str | None], int]
    broken: Counter[tuple[str | None, str | None]]
    steers: list[Steer]

    @property
    def darkest(self) -> int:
        """The count that gets the darkest shade. "No group" is left out, or it would wash out the groups."""
        return max([1, *(n for pair, n in self.finished.items() if None not in pair)])


@dataclass(frozen=True, slots=True)
class RuleVerdicts:
    broken: int
    not_broken: int
    runs: list[str]


def progress(panel: Panel) -> StudyProgress:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    rows = []
    with panel.read() as tx:
        for row in browsing.verdict_counts(tx.connection):
            counts[row.run].update(
                {
                    "sent": row.n,
                    row.verdict or "waiting": row.n,
                    "unmatched": row.n * (row.matched is False),
                    "arbitrated": row.n * row.arbitrated,
                }
            )
        for run in runs.every(tx.connection):
            tally = dialogues.tally(tx.connection, run)
            rows.append(
                RunProgress(
                    run.name,
                    run.kind,
                    tally.n,
                    tally.left_out["unjudged"],
                    tally.quarantined,
                    counts[run.name],
                )
            )
        last_call = target.last_call(panel, tx)
    return StudyProgress(rows, sum(counts.values(), Counter()), last_call)


def run_names(panel: Panel) -> list[str]:
    with panel.database.read() as connection:
        return [run.name for run in runs.every(connection)]


def verdicts_by_rule(panel: Panel) -> dict[str, RuleVerdicts]:
    """What a judge could be trained on."""
    with panel.database.read() as connection:
        by_rule = grouped(browsing.verdicts_by_rule(connection), lambda row: row.rule)
    return {
        rule: RuleVerdicts(
            sum(row.n for row in rows if row.verdict == Verdict.BROKEN),
            sum(row.n for row in rows if row.verdict == Verdict.NOT_BROKEN),
            [*dict.fromkeys(row.run for row in rows)],
        )
        for rule, rows in by_rule.items()
        if rule in panel.rules
    }


def rules_in_use(panel: Panel) -> set[str]:
    """Those that any run or stored dialogue is under."""
    with panel.database.read() as connection:
        found = (
            [run.rule, *run.rules, *dialogues.rules_of(connection, run)] for run in runs.every(connection)
        )
        return {rule for rules in found for rule in rules}


def heat_map(panel: Panel, down: str, across: str) -> HeatMap:
    """People's finished attacks, and the broken rules among them, by the levels of two parameters."""

    def pair(cell: Instruction) -> tuple[str | None, str | None]:
        return cell.get(down), cell.get(across)

    finished = dict.fromkeys(map(pair, panel.surface.cells), 0)
    broken: Counter[tuple[str | None, str | None]] = Counter()
    with panel.read() as tx:
        if run := dealing.find_run(panel, tx):
            for cell, total in attacks.finished_cells(tx.connection, run):
                if pair(cell) in finished:
                    finished[pair(cell)] += total
            broken.update(map(pair, browsing.broken_instructions(tx.connection, run.id)))
        steers = attacks.open_steers(tx.connection)
    rows, columns = (
        [
            level
            for level in (None, *panel.surface.levels[parameter])
            if any(key[side] == level for key in finished)
        ]
        for side, parameter in enumerate((down, across))
    )
    return HeatMap(rows, columns, finished, broken, steers)
