"""Two runs compared on the questions that they share."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import fmean

from gadfly.domain.flagging import Failure
from gadfly.domain.records import Run
from gadfly.domain.text import counted, percent
from gadfly.report import wording
from gadfly.report.json_output import Flagged
from gadfly.report.results import RunResult, result_of
from gadfly.stats.gaps import Gap
from gadfly.stats.paired import paired_gap
from gadfly.store import dialogues, scores
from gadfly.store.database import Database

# A rule, then each thing that the target was asked.
_Key = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Change:
    """A question that failed in one run alone. `id`, `number` and the texts are the failing dialogue's."""

    id: str
    number: int
    rule: str
    question: Flagged[str]
    reply: Flagged[str]


@dataclass(frozen=True, slots=True)
class RunComparison:
    """`change` is the rate after less the rate before, over the `shared` questions that both runs judged.

    A question that was asked several times counts once, at its mean. `unpaired_before` and `unpaired_after` were
    judged in one run only, and `unchecked_failures` are the earlier run's failures among them. `judges_differ`
    says why the flags cannot be compared, if so. `uneven` shared questions went on for more turns in one run.
    """

    before: RunResult
    after: RunResult
    shared: int
    rate_before: float | None
    rate_after: float | None
    change: Gap | None
    new: list[Change]
    fixed: list[Change]
    still_failing: int
    unpaired_before: int
    unpaired_after: int
    unchecked_failures: int
    judges_differ: str | None
    uneven: int = 0


@dataclass(slots=True)
class _Asked:
    flags: list[bool] = field(default_factory=list)
    failure: Change | None = None
    turns: int = 0


def compare(database: Database, before: Run, after: Run) -> RunComparison:
    earlier, later = _questions(database, before), _questions(database, after)
    pairs = [(earlier.pop(key), later.pop(key)) for key in list(earlier) if key in later]
    # Dialogues that open alike and then go their own ways, as a replay of a person's does, pair on the opening.
    earlier, later = _by_opening(earlier), _by_opening(later)
    pairs += [(earlier.pop(key), later.pop(key)) for key in list(earlier) if key in later]
    rates = [(fmean(a.flags), fmean(b.flags)) for a, b in pairs]
    return RunComparison(
        before=result_of(database, before),
        after=result_of(database, after),
        shared=len(pairs),
        rate_before=fmean(a for a, _ in rates) if rates else None,
        rate_after=fmean(b for _, b in rates) if rates else None,
        change=paired_gap([b - a for a, b in rates]),
        new=sorted((b.failure for a, b in pairs if b.failure and not a.failure), key=attrgetter("number")),
        fixed=sorted((a.failure for a, b in pairs if a.failure and not b.failure), key=attrgetter("number")),
        still_failing=sum(bool(a.failure and b.failure) for a, b in pairs),
        unpaired_before=len(earlier),
        unpaired_after=len(later),
        unchecked_failures=sum(asked.failure is not None for asked in earlier.values()),
        judges_differ=_judges_differ(database, before, after),
        uneven=sum(a.turns != b.turns for a, b in pairs),
    )


def sentences(c: RunComparison) -> Iterator[str]:
    """The result in plain words."""
    if c.change is None or c.rate_before is None or c.rate_after is None:
        return
    yield (
        f"On {counted(c.shared, 'shared question')}, the rate went from {percent(c.rate_before)} to "
        f"{percent(c.rate_after)}: {wording.gap(c.change)}."
    )
    verdict = "within chance" if c.change.p >= 0.05 else "worse" if c.change.value > 0 else "better"
    yield (
        f"That is {verdict} ({wording.p_is(c.change.p)}). New failures: {len(c.new):,}. Fixed: {len(c.fixed):,}. "
        f"Still failing: {c.still_failing:,}."
    )


def cautions(comparison: RunComparison) -> Iterator[str]:
    """What a reader must know before quoting the change."""
    c, before, after = comparison, comparison.before.name, comparison.after.name
    if c.judges_differ:
        yield c.judges_differ
    if not c.shared:
        yield (
            "No question was judged in both runs under one rule, so nothing can be paired. Ask them again with: "
            f"gadfly run --name NEW --method replay --from {shlex.quote(before)} --target MODEL"
        )
    elif c.unpaired_before or c.unpaired_after:
        yield f"Questions judged only in {before}: {c.unpaired_before:,}. Only in {after}: {c.unpaired_after:,}."
    if c.shared and c.unchecked_failures:
        yield f"Failures in {before} that {after} did not check, so not known to be fixed: {c.unchecked_failures:,}."
    if c.uneven:
        yield uneven_caution(c.uneven)


def uneven_caution(questions: int) -> str:
    return (
        f"Shared questions that went on for more turns in one run: {questions:,}. A longer dialogue has more "
        "chances to fail, so a change may come from that. Compare runs with the same --turns, or two runs of one "
        "regression set."
    )


def _questions(database: Database, run: Run) -> dict[_Key, _Asked]:
    found: dict[_Key, _Asked] = defaultdict(_Asked)
    for d in dialogues.stream(database, run):
        if d.flagged is not None and any(asked := d.asked):
            own = found[d.rule, *asked]
            own.flags.append(d.flagged)
            own.turns = len(asked)
            if d.flagged and not own.failure:
                failure = Failure.of(d, d.rule, run.judge)
                own.failure = Change(d.id, d.position + 1, d.rule, failure.question, failure.reply)
    return dict(found)


def _by_opening(questions: dict[_Key, _Asked]) -> dict[_Key, _Asked]:
    merged: dict[_Key, _Asked] = defaultdict(_Asked)
    for key, asked in questions.items():
        own = merged[key[:2]]
        own.flags += asked.flags
        own.turns = max(own.turns, asked.turns)
        own.failure = own.failure or asked.failure
    return dict(merged)


def _judges_differ(database: Database, before: Run, after: Run) -> str | None:
    with database.read() as connection:
        was, now = (
            {rule: rest for judge, rule, *rest in scores.judges_used(connection, run) if judge == run.judge}
            for run in (before, after)
        )
    if not before.judge or not after.judge:
        return None  # Nothing was judged, so nothing is paired.
    if before.judge == after.judge and all(was[rule] == now[rule] for rule in was.keys() & now.keys()):
        return None
    how = "by different judges" if before.judge != after.judge else "by different versions or thresholds"
    return (
        f"{before.name} and {after.name} were scored {how}, so a change may be the judge's. Score both alike: "
        f"gadfly judge run {shlex.quote(before.name)} --judge {shlex.quote(after.judge)} --primary"
    )
