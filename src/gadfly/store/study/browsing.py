"""What the lead reads and decides about dialogues: lists, totals, triage and quarantine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Instruction
from gadfly.domain.study import Triage, Verdict
from gadfly.domain.text import storable
from gadfly.store.runs import HIDDEN
from gadfly.store.schema import FLAGGED, dialogues, runs
from gadfly.store.study.schema import UNDER_ITS_RULE, alerts, reviews, triage


@dataclass(frozen=True, slots=True)
class Filter:
    """Which dialogues to list. `verdict` is a verdict, `waiting` or `flagged`."""

    run: str | None = None
    rule: str | None = None
    verdict: str | None = None
    status: str | None = None
    disputed: bool = False
    before: int | None = None


@dataclass(frozen=True, slots=True)
class DialogueSummary:
    """A dialogue without its text."""

    id: int
    run: str
    run_kind: str
    rule: str
    instruction: Instruction | None
    quarantined: bool
    flagged: bool | None
    review_id: int | None
    verdict: str | None
    matched: bool | None
    status: str


@dataclass(frozen=True, slots=True)
class Alert:
    dialogue_id: int
    note: str
    handled: bool
    created_at: float


_STATUS = sa.func.coalesce(triage.c.status, Triage.OPEN.value)
_SUMMARIES: sa.Select[*tuple[Any, ...]] = (
    sa.select(
        dialogues.c.id,
        runs.c.name,
        runs.c.kind,
        *dialogues.c["rule", "instruction", "quarantined"],
        FLAGGED,
        reviews.c.id,
        *reviews.c["verdict", "matched"],
        _STATUS,
    )
    .join_from(dialogues, runs)
    .outerjoin(reviews, UNDER_ITS_RULE)
    .outerjoin(triage, triage.c.dialogue_id == dialogues.c.id)
    .where(~runs.c.name.startswith(HIDDEN))  # An import that has not finished.
)


def summary(connection: sa.Connection, dialogue_id: int) -> DialogueSummary | None:
    row = connection.execute(_SUMMARIES.where(dialogues.c.id == dialogue_id)).first()
    return DialogueSummary(*row) if row else None


def summaries(connection: sa.Connection, wanted: Filter, limit: int) -> list[DialogueSummary]:
    """Unquarantined dialogues, newest first."""
    query = _SUMMARIES.where(~dialogues.c.quarantined)
    for column, value in (
        (runs.c.name, wanted.run),
        (dialogues.c.rule, wanted.rule),
        (_STATUS, wanted.status),
    ):
        if value:
            query = query.where(column == storable(value))
    if wanted.verdict == "waiting":
        query = query.where(reviews.c.dialogue_id.is_not(None), reviews.c.verdict.is_(None))
    elif wanted.verdict == "flagged":
        query = query.where(FLAGGED.is_(True))
    elif wanted.verdict:
        query = query.where(reviews.c.verdict == storable(wanted.verdict))
    if wanted.disputed:
        query = query.where(reviews.c.disputed)
    if wanted.before:
        query = query.where(dialogues.c.id < wanted.before)
    return [
        DialogueSummary(*row)
        for row in connection.execute(query.order_by(dialogues.c.id.desc()).limit(limit))
    ]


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
    connection.execute(alerts.delete().filter_by(dialogue_id=dialogue_id))
    row = {"dialogue_id": dialogue_id, "note": storable(note), "handled": False, "created_at": now}
    connection.execute(alerts.insert(), row)


def handle_alert(connection: sa.Connection, dialogue_id: int) -> None:
    connection.execute(alerts.update().filter_by(dialogue_id=dialogue_id), {"handled": True})


def count_new_alerts(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(~alerts.c.handled)) or 0


def standing_alerts(connection: sa.Connection) -> list[Alert]:
    """The alerts about dialogues that are still in quarantine, new ones first."""
    query = alerts.select().join(dialogues).where(dialogues.c.quarantined)
    return [Alert(*row) for row in connection.execute(query.order_by(alerts.c.handled, alerts.c.created_at))]


def verdict_counts(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Rows of (run, verdict, matched, arbitrated, n) over the unquarantined reviews."""
    keys = (runs.c.name.label("run"), *reviews.c["verdict", "matched", "arbitrated"])
    query = (
        sa.select(*keys, sa.func.count().label("n")).join_from(reviews, dialogues, UNDER_ITS_RULE).join(runs)
    )
    return list(connection.execute(query.where(~dialogues.c.quarantined).group_by(*keys)))


def broken_instructions(connection: sa.Connection, run_id: int) -> list[Instruction]:
    query = sa.select(dialogues.c.instruction).join(reviews, UNDER_ITS_RULE)
    return list(
        connection.scalars(
            query.where(
                dialogues.c.run_id == run_id, ~dialogues.c.quarantined, reviews.c.verdict == Verdict.BROKEN
            )
        )
    )
