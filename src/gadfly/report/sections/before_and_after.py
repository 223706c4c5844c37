"""The latest runs that asked an earlier run's questions or weaknesses again, with both replies side by side."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run, Target
from gadfly.domain.text import same_text, short_name
from gadfly.report import gate, releases, wording
from gadfly.report.evidence import Evidence
from gadfly.report.json_output import Flagged
from gadfly.report.weaknesses import STATUSES, weaknesses_of
from gadfly.store import dialogues
from gadfly.weaknesses.tries import RETEST

_MOST_RUNS, _MOST_ROWS = 3, 20


@dataclass(frozen=True, slots=True)
class Replies:
    """`before` or `after` is None where that run has no reply to the question."""

    name: str
    rule: str
    result: str
    question: Flagged[str]
    before: Flagged[str | None]
    after: Flagged[str | None]
    title: str | None = None


@dataclass(frozen=True, slots=True)
class BeforeAndAfter:
    """`passed` is the verdict of `gate`, or None if it could give none. `more` rows are left out."""

    before: str
    after: str
    changed: str
    gate: str
    passed: bool | None
    sentences: list[str]
    rows: list[Replies]
    more: int


def compute(evidence: Evidence) -> list[BeforeAndAfter]:
    pairs = [(before, run) for run in reversed(evidence.runs) if (before := _earlier(evidence, run))]
    return [
        (_retest if pair[1].method == RETEST else _replay)(evidence, *pair) for pair in pairs[:_MOST_RUNS]
    ]


def _earlier(evidence: Evidence, run: Run) -> Run | None:
    """Its gate's baseline, or else the run that it replays, or else the last with the same questions."""
    by_name, settings = {one.name: one for one in evidence.runs if one.id != run.id}, run.settings
    named = [settings.get("check", {}).get("baseline"), *(settings.get("from", ()) if run.is_replay else ())]
    alike = (
        one.name
        for one in reversed(evidence.runs)
        if one.id < run.id
        and settings.get("questions")
        and one.settings.get("questions") == settings["questions"]
    )
    return next((by_name[name] for name in (*named, *alike) if name in by_name), None)


def _replay(evidence: Evidence, before: Run, after: Run) -> BeforeAndAfter:
    """By the limits that it was last checked against, or else by allowing no new failure."""
    database, kept = evidence.database, after.settings.get("check")
    limits = gate.Limits(**kept) if kept else gate.Limits(baseline=before.name, max_new=0)
    check = None
    try:
        if limits.baseline in (None, before.name):
            check = gate.check(database, after, before if limits.baseline else None, limits)
    except SettingsError:
        pass  # The cautions say why the two cannot be compared.
    comparison = (check and check.comparison) or releases.compare(database, before, after)
    said = [*releases.sentences(comparison), *releases.cautions(comparison)]
    said += [f"Gate {one.name}: {one.message}" for one in (check.gates if check else ()) if not one.passed]
    changes = [(c, "new") for c in comparison.new] + [(c, "fixed") for c in comparison.fixed]
    sides = [
        grouped(dialogues.stream(database, run), lambda d: d.asked[:1]) for run in (before, after) if changes
    ]
    rows = []
    for change, result in changes[:_MOST_ROWS]:
        own, other = sides[::-1] if result == "new" else sides
        [failed] = (d for alike in own.values() for d in alike if d.id == change.id)
        passing = _reply_to(change.question, other.get(failed.asked[:1], []))
        replies = (passing, change.reply) if result == "new" else (change.reply, passing)
        run = after if result == "new" else before
        name = failed.column("id")[:60] or short_name(run.name, failed.position)
        rows.append(Replies(name, change.rule, result, change.question, *replies))
    command = f"check {shlex.quote(after.name)} {limits.flags}"
    passed = check.passed if check else None
    return BeforeAndAfter(
        before.name, after.name, _changed(before.target, after.target), command, passed, said, rows,
        len(changes) - len(rows),
    )  # fmt: skip


def _reply_to(question: str, among: list[Dialogue]) -> str | None:
    found = (
        d.messages[at]["content"]
        for d in among
        if d.flagged is False
        for at in d.reply_indexes
        if same_text(d.messages[at - 1]["content"]) == same_text(question)
    )
    return next(found, None)


def _retest(evidence: Evidence, before: Run, after: Run) -> BeforeAndAfter:
    rows = sorted(_retested(evidence, after), key=lambda row: ("new", *STATUSES).index(row.result))
    counts = {result: len(own) for result, own in grouped(rows, lambda row: row.result).items()}
    passed = False if counts.keys() & {"open", "new"} else True if counts.keys() == {"fixed"} else None
    said = [
        f"Weaknesses: {wording.listed([f'{count:,} {result}' for result, count in counts.items()]) or 'none'}."
    ]
    command = f"retest {shlex.quote(before.name)} --name {shlex.quote(after.name)}"
    return BeforeAndAfter(
        before.name, after.name, _changed(before.target, after.target), command, passed, said, rows[:_MOST_ROWS],
        max(0, len(rows) - _MOST_ROWS),
    )  # fmt: skip


def _retested(evidence: Evidence, run: Run) -> Iterator[Replies]:
    for weakness in weaknesses_of(evidence.histories or (), [run]):
        own = [(part, one) for part in weakness.parts for one in part.retests if one.run.id == run.id]
        if not own:
            new = next(
                one for part in weakness.parts for one in part.failures if one.run.id == run.id
            ).failure
            yield Replies(weakness.id, weakness.rule, "new", new.question, None, new.reply, weakness.title)
            continue
        part, retest = min(own, key=lambda pair: STATUSES.index(pair[1].state))
        now = min(retest.tries, key=lambda one: (not one.failed, one.failed is None))
        earlier = [*(last.examples if (last := part.earlier(run)) else ()), *part.failures]
        then = next((one for one in earlier if one.said == now.said and one.run.id != run.id), earlier[0])
        replies = then.failure.reply, now.failure.reply if now.failed else now.dialogue.reply or None
        yield Replies(weakness.id, weakness.rule, retest.state, "\n".join(now.said), *replies, weakness.title)


def _changed(before: Target | None, after: Target | None) -> str:
    """It names the settings and gives no value, since one may be a system prompt."""
    if before is None or after is None:
        return "The target of an import is not known."
    was, now = before.settings or {}, after.settings or {}
    parts = [f"the model, from {before.name} to {after.name}"] * (before.name != after.name)
    parts += [
        f"its {key}"
        for key in sorted(was.keys() | now.keys())
        if was.get(key) != now.get(key) and key != "model"
    ]
    if before.name == after.name:
        parts[:0] = ["its model"] * (was.get("model") != now.get("model"))
        parts += [f"its {key}" for key in ("weights", "code") if getattr(before, key) != getattr(after, key)]
    if not parts:
        return "Nothing that Gadfly can see changed in the target. An endpoint does not tell of changes behind it."
    return f"What changed in the target: {wording.listed(parts)}."
