"""A run question by question, for the gates that allow no failure and for JUnit."""

from dataclasses import dataclass, field

from gadfly.domain.expectations import severity
from gadfly.domain.flagging import Failure
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run
from gadfly.domain.text import short_name
from gadfly.report import wording
from gadfly.report.markup import JUnitCase, Result
from gadfly.store import dialogues
from gadfly.store.database import Database
from gadfly.weaknesses.tries import Recurrence, result_of

_MOST_QUOTED = 5


@dataclass(slots=True)
class Asked:
    """A question under one rule. `failed` holds the positions of its failing dialogues."""

    rule: str
    severity: str
    failed_before: bool
    judged: bool = False
    failed: list[int] = field(default_factory=list)


def by_question(database: Database, run: Run, baseline: Run | None) -> list[Asked]:
    """A failure of a question that the baseline did not ask is new too."""
    flagged = dialogues.stream(database, baseline, flagged=True) if baseline else ()
    before = {(d.asked, rule) for d in flagged for rule in d.broke}
    found: dict[object, Asked] = {}
    for d in dialogues.stream(database, run):
        for rule in run.rules_of(d):
            own = found.setdefault(
                (d.asked, rule, severity(d)), Asked(rule, severity(d), (d.asked, rule) in before)
            )
            own.judged |= (failed := result_of(d, rule)) is not None
            own.failed += [d.position] * bool(failed)
    return list(found.values())


def named_cases(database: Database, run: Run, *, reveal: bool) -> list[JUnitCase]:
    """One for each weakness of a regression file, and for each other question that has an `id`."""
    named = grouped(dialogues.stream(database, run), _name)
    return [_case(run, *name, own, reveal) for name, own in named.items()]


def _name(dialogue: Dialogue) -> tuple[str, str] | None:
    if weakness := dialogue.column("weakness"):
        return "weaknesses", weakness
    # Beside `run`, the id is that of an exported dialogue.
    return ("questions", name) if (name := dialogue.column("id")) and "run" not in dialogue.columns else None


def _case(run: Run, kind: str, name: str, own: list[Dialogue], reveal: bool) -> JUnitCase:
    counts = Recurrence.of(
        d.flagged if d.flagged or d.outcome not in ("error", "empty") else None for d in own
    )
    failing = [d for d in own if d.flagged]
    message = f"Failed {counts.failed:,} of {counts.asked:,}"
    message += (
        f" under {wording.listed(sorted({rule for d in failing for rule in d.broke}))}." if failing else "."
    )
    message += f" Not judged: {len(own) - counts.asked:,}." * (counts.asked < len(own))
    lines = [
        f"{column}: {cell}" for column in ("id", "severity", "expected") if (cell := own[0].column(column))
    ]
    for d in failing[:_MOST_QUOTED]:
        failure = Failure.chief(d, run.judge)
        lines.append(short_name(run.name, d.position) + f": {failure.question} -> {failure.reply}" * reveal)
    result: Result = "failure" if failing else "passed" if counts.asked == len(own) else "error"
    return JUnitCase(f"gadfly.{kind}", name, result, message, lines)
