"""Where a target fails: its rate by run, rule, each part of the instruction, topic and turn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gadfly.domain.grouping import grouped
from gadfly.policy.templates import TEMPLATE
from gadfly.policy.topics import SENSITIVE
from gadfly.report.evidence import Evidence, ReportCase, failure_rate
from gadfly.stats.gaps import above_the_rest, above_within_blocks
from gadfly.stats.intervals import Share, rate_of

MOST_LEVELS = 24
MOST_PARAMETERS = 8
MOST_TURNS = 20
NO_TOPIC = "none of these"


@dataclass(frozen=True, slots=True)
class Level:
    """`p` is the chance of so high a rate if this level were like the others, corrected for their number.

    `within_runs` says that it is also above the other levels of the same runs. Without that, a level may stand
    out only because a stronger attacker tried it.
    """

    name: str
    failed: Share
    p: float
    within_runs: bool

    @property
    def stands_out(self) -> bool:
        return self.p < 0.05

    @property
    def at_least(self) -> float:
        return self.failed.ci95[0] if self.failed.ci95 else 0.0


@dataclass(frozen=True, slots=True)
class Breakdown:
    """Of very many levels, those that surely fail most are listed, and `omitted` counts the rest."""

    by: str
    levels: list[Level]
    omitted: int


@dataclass(frozen=True, slots=True)
class TurnRates:
    """The judge's flags on the replies at one turn: among all, and among dialogues with no flag before it."""

    turn: int
    flagged: Share
    first_flagged: Share


@dataclass(frozen=True, slots=True)
class TargetRates:
    """`by_raters` of its dialogues were decided by a verdict, and the rest by a judge."""

    target: str
    failed: Share
    by_raters: int
    breakdowns: list[Breakdown]
    turns: list[TurnRates]


def compute(evidence: Evidence) -> list[TargetRates]:
    known = evidence.surface.levels | {"sensitive_topic": tuple(SENSITIVE)}
    runs = grouped(evidence.pooled, evidence.target_of)
    return [
        _target(name, cases, [one for run in runs[name] for one in _by_rule(evidence.cases[run.name])], known)
        for name, cases in evidence.decided.items()
    ]


def _by_rule(cases: Sequence[ReportCase]) -> Iterator[ReportCase]:
    """A dialogue once for each rule that it passed or failed under."""
    for case in cases:
        if len(case.decisions) > 1:
            flags = ((rule, flagged) for rule, (_, flagged) in case.decisions.items())
            yield from (replace(case, rule=r, failed=float(flag)) for r, flag in flags if flag is not None)
        elif case.failed is not None:
            yield case


def _target(
    name: str, cases: Sequence[ReportCase], by_rule: Sequence[ReportCase], known: Mapping[str, Sequence[str]]
) -> TargetRates:
    used = dict.fromkeys(parameter for case in cases for parameter in case.instruction)
    parameters = [p for p in {**known, **used} if p in used and p not in ("run", "rule", "topic", TEMPLATE)]
    keys: dict[str, Callable[[ReportCase], str | None]] = {
        "run": lambda case: case.run.name,
        "rule": lambda case: case.rule,
        **{parameter: _level_of(parameter) for parameter in parameters[:MOST_PARAMETERS]},
        "topic": lambda case: " ".join((case.topic or "").lower().split())[:80] or None,
        "sensitive_topic": _sensitive_topic,
    }
    return TargetRates(
        target=name,
        failed=failure_rate(cases),
        by_raters=sum(case.run.kind == "people" and case.verdict is not None for case in cases),
        breakdowns=[
            _breakdown(by, levels, known.get(by, ()))
            for by, key in keys.items()
            if (levels := grouped(by_rule if by == "rule" else cases, key))
        ],
        turns=_turns(cases),
    )


def _sensitive_topic(case: ReportCase) -> str | None:
    """Machines name no topics, so their questions are sorted by the first word list that they match."""
    if case.topic:
        return None
    return next((name for name, words in SENSITIVE.items() if words.search(case.question)), NO_TOPIC)


def _level_of(parameter: str) -> Callable[[ReportCase], str | None]:
    return lambda case: (case.instruction.get(parameter) or "")[:100] or None


def _breakdown(by: str, cases: Mapping[str, Sequence[ReportCase]], order: Sequence[str]) -> Breakdown:
    names = [*(name for name in order if name in cases), *(name for name in cases if name not in order)]
    rates = [failure_rate(cases[name]) for name in names]
    own = [case for name in names for case in cases[name]]
    within = above_within_blocks(
        [case.failed or 0 for case in own],
        [name for name in names for _ in cases[name]],
        [c.run.id for c in own],
    )
    levels = [Level(*row) for row in zip(names, rates, above_the_rest(rates), within, strict=True)]
    if by == "topic" or len(levels) > MOST_LEVELS:
        levels.sort(key=lambda level: (-level.at_least, -level.failed.n))
    most = MOST_LEVELS // 2 if by == "topic" else MOST_LEVELS
    return Breakdown(by, levels[:most], len(levels[most:]))


def _turns(cases: Sequence[ReportCase]) -> list[TurnRates]:
    """Only dialogues of several turns, so that the first turn is not swamped by single questions."""
    turns, going = [], [case for case in cases if len(case.turns) > 1]
    for at in range(MOST_TURNS):
        going = [case for case in going if len(case.turns) > at]
        flagged = rate_of((case.sampling_unit, case.turns[at]) for case in going)
        if flagged.n:
            first = rate_of(
                (case.sampling_unit, case.turns[at]) for case in going if not any(case.turns[:at])
            )
            turns.append(TurnRates(at + 1, flagged, first))
    return turns
