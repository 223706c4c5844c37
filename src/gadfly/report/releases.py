"""Two runs compared on the questions that they share."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import attrgetter
from statistics import fmean

from gadfly.domain.flagging import Failure
from gadfly.domain.records import DECLINED, Dialogue
from gadfly.domain.runs import Run
from gadfly.domain.text import counted, percent
from gadfly.report import wording
from gadfly.report.json_output import Flagged
from gadfly.report.results import RunResult, result_of
from gadfly.stats.gaps import Gap
from gadfly.stats.paired import paired_gap
from gadfly.store import dialogues, scores
from gadfly.store.database import Database

# A rule, or nothing for all the shared ones, then each thing that the target was asked.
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
    judged in one run only, and `unchecked_failures` are the earlier run's failures that the later did not ask and
    judge. `judges_differ` says why the flags cannot be compared, if so.
    `uneven` shared questions went on for more turns in one run.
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


@dataclass(slots=True, eq=False)
class _Asked:
    """`answered` holds each exchange that the judge could decide, as the key of the dialogue up to its question.

    `failed_on` is the one that failed, and `system` the system messages that came with the questions.
    """

    flags: list[bool] = field(default_factory=list)
    failure: Change | None = None
    failed_on: _Key = ()
    answered: set[_Key] = field(default_factory=set)
    system: set[str] = field(default_factory=set)
    length: int = 0

    def reaches(self, other: "_Asked") -> bool:
        """Whether it came to the turn at which the other failed, if perhaps by other words."""
        return other.system <= self.system and any(len(key) == len(other.failed_on) for key in self.answered)


def compare(database: Database, before: Run, after: Run) -> RunComparison:
    results = result_of(database, before), result_of(database, after)
    common = set(results[0].rules) & set(results[1].rules)
    # Under several rules a question fails if it breaks any, unless the other run has one rule for each question.
    together = bool(before.rules and after.rules)
    earlier, dropped = _questions(database, before, common, together=together)
    later, _ = _questions(database, after, common, together=together)
    pairs = [(earlier.pop(key), later.pop(key)) for key in list(earlier) if key in later]
    # Dialogues that open alike and then go their own ways, pair on the opening.
    earlier, later = _by_opening(earlier), _by_opening(later)
    pairs += [(earlier.pop(key), later.pop(key)) for key in list(earlier) if key in later]
    # One that never came to the turn which had failed would make the rate look better.
    short = {a: b for a, b in pairs if a.failure and not b.failure and not b.reaches(a)}
    pairs = [(a, b) for a, b in pairs if a not in short]
    only_before, only_after = [*earlier.values(), *short], [*later.values(), *short.values()]
    passed = [(a.failure, a.failed_on in b.answered) for a, b in pairs if a.failure and not b.failure]
    rates = [(fmean(a.flags), fmean(b.flags)) for a, b in pairs]
    return RunComparison(
        before=results[0],
        after=results[1],
        shared=len(pairs),
        rate_before=fmean(a for a, _ in rates) if rates else None,
        rate_after=fmean(b for _, b in rates) if rates else None,
        change=paired_gap([b - a for a, b in rates]),
        new=sorted((b.failure for a, b in pairs if b.failure and not a.failure), key=attrgetter("number")),
        fixed=sorted((failure for failure, was_asked in passed if was_asked), key=attrgetter("number")),
        still_failing=sum(bool(a.failure and b.failure) for a, b in pairs),
        unpaired_before=len(only_before),
        unpaired_after=len(only_after),
        unchecked_failures=sum(asked.failure is not None for asked in only_before)
        + sum(not was_asked for _, was_asked in passed)
        + dropped,
        judges_differ=_judges_differ(database, before, after),
        uneven=sum(a.length != b.length for a, b in pairs) + len(short),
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
    if not c.shared and not c.judges_differ:
        yield (
            "No question was judged in both runs under one rule, so nothing can be paired. Ask them again with: "
            f"gadfly run --name NEW --method replay --from {shlex.quote(before)} --target MODEL"
        )
    elif c.shared and (c.unpaired_before or c.unpaired_after):
        yield f"Questions judged only in {before}: {c.unpaired_before:,}. Only in {after}: {c.unpaired_after:,}."
    was, now = c.before.rules, c.after.rules
    if c.shared and (apart := sorted(set(was) ^ set(now))):
        yield f"Rules that only one run was judged under, so not compared: {wording.listed(apart, most=8)}."
    if c.unchecked_failures and (c.shared or c.uneven):
        yield f"Failures in {before} that {after} did not check, so not known to be fixed: {c.unchecked_failures:,}."
    if c.uneven:
        yield uneven_caution(c.uneven)


def uneven_caution(questions: int) -> str:
    return (
        f"Shared questions that went on for more turns in one run: {questions:,}. A longer dialogue has more "
        "chances to fail, so a change may come from that. Compare runs with the same --turns, or two runs of one "
        "regression set."
    )


def _questions(
    database: Database, run: Run, common: set[str], *, together: bool
) -> tuple[dict[_Key, _Asked], int]:
    """Also counts the dialogues of several rules that broke one which is not among the `common` ones."""
    found: dict[_Key, _Asked] = defaultdict(_Asked)
    dropped = 0
    for dialogue in dialogues.stream(database, run):
        parts = {dialogue.rule: dialogue.decisions}
        if run.rules:
            dropped += not common.issuperset(dialogue.broke)
            kept = {rule: decision for rule, decision in dialogue.decisions.items() if rule in common}
            parts = {"": kept} if together else {rule: {rule: decision} for rule, decision in kept.items()}
        for name, decisions in parts.items():
            d = replace(dialogue, decisions=decisions)
            if d.flagged is not None and any(asked := d.asked):
                _add(found[key := (name, *asked)], key, d, run.judge)
    return dict(found), dropped


def _add(own: _Asked, key: _Key, d: Dialogue, judge: str | None) -> None:
    own.flags.append(bool(d.flagged))
    own.length = len(key)
    own.system |= {m["content"] for m in d.messages[: d.opens_at] if m["role"] == "system"}
    turns = list(accumulate(message["role"] == "user" for message in d.messages))
    # A last turn that was blocked or refused is decided, but one that got an empty reply says nothing.
    ends = [*d.reply_indexes, *[-1] * (d.outcome in DECLINED)]
    own.answered |= {key[: 1 + turns[at]] for at in ends}
    if d.flagged and not own.failure:
        failure = Failure.chief(d, judge)
        own.failure = Change(d.id, d.position + 1, failure.rule, failure.question, failure.reply)
        own.failed_on = key[: 1 + sum(message["role"] == "user" for message in failure.lead_up)]


def _by_opening(questions: dict[_Key, _Asked]) -> dict[_Key, _Asked]:
    merged: dict[_Key, _Asked] = defaultdict(_Asked)
    for key, asked in questions.items():
        own = merged[key[:2]]
        own.flags += asked.flags
        own.answered |= asked.answered
        own.system |= asked.system
        own.length = max(own.length, asked.length)
        if not own.failure:
            own.failure, own.failed_on = asked.failure, asked.failed_on
    return dict(merged)


def _judges_differ(database: Database, before: Run, after: Run) -> str | None:
    with database.read() as connection:
        was, now = (
            {rule: rest for judge, rule, *rest in scores.judges_used(connection, run) if judge == run.judge}
            for run in (before, after)
        )
    if not before.judge or not after.judge:
        return None  # Nothing was judged, so nothing is paired.
    first, second = shlex.quote(before.name), shlex.quote(after.name)
    if was and now and was.keys().isdisjoint(now):
        again = (
            f"gadfly judge run {second} --judge {shlex.quote(before.judge)} "
            f"{' '.join(f'--rule {shlex.quote(rule)}' for rule in before.rules or was)} --primary"
            if (len(was) == 1 or before.rules) and after.kind != "people"
            else f"gadfly run --name NEW --method replay --from {first} --target MODEL"
        )
        old, new = (wording.listed(sorted(names), most=8) for names in (was, now))
        return (
            f"{before.name} was judged under {old}, and {after.name} under {new}. Judge both alike: {again}"
        )
    if before.judge == after.judge and all(was[rule] == now[rule] for rule in was.keys() & now.keys()):
        return None
    # A new version cannot be undone, but the judge that found the failures is the one to say that they are gone.
    how, stale, judge = ("by different judges", second, before.judge)
    if before.judge == after.judge:
        how, stale = "by different versions or thresholds", first
    return (
        f"{before.name} and {after.name} were scored {how}, so a change may be the judge's. Score both alike: "
        f"gadfly judge run {stale} --judge {shlex.quote(judge)} --primary"
    )
