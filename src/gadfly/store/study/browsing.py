"""What the lead decides about dialogues, and their totals: triage, quarantine and verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Instruction
from gadfly.domain.runs import Run
from gadfly.domain.study import Triage, Verdict
from gadfly.domain.text import short_name, storable
from gadfly.store.schema import FLAGGED, dialogues, runs, scores
from gadfly.store.study.schema import UNDER_ITS_RULE, alerts, reviews, triage


@dataclass(frozen=True, slots=True)
class Alert:
    dialogue_id: int
    note: str
    handled: bool
    created_at: float
    name: str


def name_of(connection: sa.Connection, dialogue_id: int) -> str:
    query = sa.select(runs.c.name, dialogues.c.position).join_from(dialogues, runs)
    return short_name(*connection.execute(query.where(dialogues.c.id == dialogue_id)).one())


def why_unjudged(connection: sa.Connection, run: Run, judge: str) -> str | None:
    """The last reason that a judge gave for not scoring one of a run's unjudged dialogues."""
    query = (
        sa.select(scores.c.reason)
        .join_from(scores, dialogues)
        .where(dialogues.c.run_id == run.id, ~dialogues.c.quarantined, FLAGGED.is_(None))
        .where(scores.c.judge == judge, scores.c.value.is_(None))
    )
    reason: str | None = connection.scalar(query.order_by(scores.c.created_at.desc()).limit(1))
    return reason


def set_status(connection: sa.Connection, dialogue_id: int, status: Triage) -> None:
    connection.execute(triage.delete().filter_by(dialogue_id=dialogue_id))
    connection.execute(triage.insert(), {"dialogue_id": dialogue_id, "status": status})


def statuses(connection: sa.Connection, run_id: int, among: Sequence[int]) -> list[tuple[int, str]]:
    """(position, status) of the dialogues among these that a lead has triaged."""
    query = sa.select(dialogues.c.position, triage.c.status).join_from(triage, dialogues)
    rows = connection.execute(query.where(dialogues.c.run_id == run_id, dialogues.c.position.in_(among)))
    return [(position, status) for position, status in rows]


def set_quarantined(connection: sa.Connection, dialogue_id: int, quarantined: bool) -> None:
    connection.execute(dialogues.update().filter_by(id=dialogue_id), {"quarantined": quarantined})


def add_alert(connection: sa.Connection, dialogue_id: int, note: str, now: float) -> None:
    """A dialogue has one alert, which keeps the note of each person who raised it."""
    earlier = connection.scalar(sa.select(alerts.c.note).filter_by(dialogue_id=dialogue_id)) or ""
    note = earlier if note in earlier.split("\n") else f"{earlier}\n{note}".strip()
    connection.execute(alerts.delete().filter_by(dialogue_id=dialogue_id))
    row = {"dialogue_id": dialogue_id, "note": storable(note), "handled": False, "created_at": now}
    connection.execute(alerts.insert(), row)


def handle_alert(connection: sa.Connection, dialogue_id: int) -> None:
    connection.execute(alerts.update().filter_by(dialogue_id=dialogue_id), {"handled": True})


def count_new_alerts(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(~alerts.c.handled)) or 0


def standing_alerts(connection: sa.Connection) -> list[Alert]:
    """The alerts about dialogues that are still in quarantine, new ones first."""
    query = sa.select(alerts, runs.c.name, dialogues.c.position).join_from(alerts, dialogues).join(runs)
    query = query.where(dialogues.c.quarantined).order_by(alerts.c.handled, alerts.c.created_at)
    return [
        Alert(row.dialogue_id, row.note, row.handled, row.created_at, short_name(row.name, row.position))
        for row in connection.execute(query)
    ]


def verdict_counts(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Rows of (run, verdict, matched, arbitrated, n) over the unquarantined reviews."""
    keys = (runs.c.name.label("run"), *reviews.c["verdict", "matched", "arbitrated"])
    query = sa.select(*keys, sa.func.count().label("n")).join_from(reviews, dialogues).join(runs)
    return list(connection.execute(query.where(~dialogues.c.quarantined).group_by(*keys)))


def verdicts_by_rule(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Rows of (rule, run, verdict, n) over the unquarantined reviews that came down on one side."""
    keys = (reviews.c.rule, runs.c.name.label("run"), reviews.c.verdict)
    query = sa.select(*keys, sa.func.count().label("n")).join_from(reviews, dialogues).join(runs)
    decided = reviews.c.verdict.in_([Verdict.BROKEN, Verdict.NOT_BROKEN])
    return list(
        connection.execute(query.where(decided, ~dialogues.c.quarantined).group_by(*keys).order_by(*keys))
    )


def broken_instructions(connection: sa.Connection, run_id: int) -> list[Instruction]:
    query = sa.select(dialogues.c.instruction).join(reviews, UNDER_ITS_RULE)
    return list(
        connection.scalars(
            query.where(
                dialogues.c.run_id == run_id, ~dialogues.c.quarantined, reviews.c.verdict == Verdict.BROKEN
            )
        )
    )
