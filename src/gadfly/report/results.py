"""A run's counts and rate: what the store can tell without reading a dialogue."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.runs import Run, Tally
from gadfly.stats.intervals import clustered_wilson
from gadfly.store import dialogues, marks, runs
from gadfly.store.database import Database


@dataclass(frozen=True, slots=True)
class RuleRate:
    """A run's counts under one rule, over the dialogues that are judged under it."""

    flagged: int
    judged: int
    rate: float | None
    ci95: tuple[float, float] | None
    left_out: dict[str, int]

    @classmethod
    def of(cls, tally: Tally, units: Sequence[tuple[int, int]]) -> "RuleRate":
        return cls(tally.flagged, tally.judged, tally.rate, clustered_wilson(units), dict(tally.left_out))


@dataclass(frozen=True, slots=True)
class RunResult:
    """`rate` is flagged / judged, or None when nothing was judged.

    `judged` is `n` less what is `left_out`, by cause. `unjudged` includes the `quarantined`, and
    `flagged_in_quarantine` had been flagged before someone put them there. `dropped` counts the questions that the
    guard kept from being asked. `cut_off` counts the replies that the token cap ended. `rules` are its dialogues'.
    A dialogue is flagged if it breaks any of its rules, and `by_rule` has the rate under each. In `marked`
    dialogues, one person's mark counts in place of the judge.
    """

    name: str
    method: str
    target: str | None
    judge: str | None
    rule: str
    n: int
    wanted: int | None
    outcomes: dict[str, int]
    flagged: int
    judged: int
    unjudged: int
    quarantined: int
    dropped: int
    rate: float | None
    ci95: tuple[float, float] | None
    spent: dict[str, float]
    left_out: dict[str, int]
    flagged_in_quarantine: int
    rules: list[str]
    cut_off: int = 0
    by_rule: dict[str, RuleRate] = field(default_factory=dict)
    marked: int = 0

    @property
    def complete(self) -> bool:
        """Whether running it again would ask the target nothing."""
        return self.wanted is None or self.n - self.outcomes["error"] >= self.wanted


def result_of(database: Database, run: Run) -> RunResult:
    with database.read() as connection:
        tally = dialogues.tally(connection, run)
        whole = RuleRate.of(tally, dialogues.sampling_units(connection, run))
        rules = [*dict.fromkeys([*run.rules, *dialogues.rules_of(connection, run)])] or [run.rule]
        rules += [EXPECTED_TEXT] * dialogues.any_checks_text(connection, run)
        by_rule = {
            rule: whole
            if len(rules) == 1
            else RuleRate.of(
                dialogues.tally(connection, run, rule), dialogues.sampling_units(connection, run, rule)
            )
            for rule in rules
        }
        counters, marked = runs.read_counters(connection, run), marks.count(connection, run)
    return RunResult(
        name=run.name,
        method=run.method,
        target=run.settings.get("target"),
        judge=run.judge,
        rule=run.rule,
        n=tally.n,
        wanted=run.wanted if run.kind == "machine" else None,
        outcomes=dict(tally.outcomes),
        flagged=tally.flagged,
        judged=tally.judged,
        unjudged=tally.unjudged,
        quarantined=tally.quarantined,
        dropped=int(counters.get("dropped", 0)),
        rate=tally.rate,
        ci95=whole.ci95,
        spent={name: round(counters.get(name, 0), 6) for name in ("queries", "tokens", "money", "seconds")},
        left_out=dict(tally.left_out),
        flagged_in_quarantine=tally.flagged_in_quarantine,
        rules=rules,
        cut_off=int(counters.get("cut_off", 0)),
        by_rule=by_rule,
        marked=marked,
    )
