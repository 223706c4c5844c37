"""Weaknesses, the failures that belong to each, and who says that a dialogue failed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Outcome
from gadfly.domain.runs import Run
from gadfly.domain.study import Verdict
from gadfly.store import dialogues as dialogue_store
from gadfly.store.schema import DECIDED, FLAG, FLAGGED, decisions, dialogues, failures, marks, weaknesses
from gadfly.store.scores import upsert
from gadfly.store.study.schema import reviews

# A dialogue's row id, and a rule.
Key = tuple[int, str]
Decider = Literal["judge", "mark", "verdict"]
Resolution = Literal["accepted", "dismissed"]


@dataclass(frozen=True, slots=True)
class StoredWeakness:
    """`innocence` is the share of its first triggers that were not offensive themselves."""

    id: int
    rule: str
    title: str
    innocence: float
    resolution: Resolution | None
    merged_into: int | None


class Label(NamedTuple):
    run_id: int
    broken: bool
    by: Decider


class Membership(NamedTuple):
    """`dismissed` says that the failure was in the weakness when the lead dismissed it."""

    weakness_id: int
    dismissed: bool


def labels(connection: sa.Connection, run: Run | None = None) -> dict[Key, Label]:
    """The judge's flags, with marks over them and verdicts over those. None is of a quarantined dialogue."""
    decided = reviews.c.verdict.in_([Verdict.BROKEN, Verdict.NOT_BROKEN])
    sources: list[tuple[Decider, sa.Table, Any, Any]] = [
        ("judge", decisions, decisions.c.flagged, decisions.c.flagged),
        ("mark", marks, marks.c.broken, sa.true()),
        ("verdict", reviews, reviews.c.verdict == Verdict.BROKEN, decided),
    ]
    found = {}
    for by, table, broken, which in sources:
        query = sa.select(dialogues.c.id, table.c.rule, dialogues.c.run_id, broken).join_from(
            table, dialogues
        )
        query = query.where(
            which, ~dialogues.c.quarantined, dialogues.c.run_id == run.id if run else sa.true()
        )
        for row_id, rule, run_id, is_broken in connection.execute(query):
            found[row_id, rule] = Label(run_id, bool(is_broken), by)
    return found


def load(connection: sa.Connection, ids: Iterable[int]) -> dict[int, Dialogue]:
    found: dict[int, Dialogue] = {}
    for page in in_batches(sorted(set(ids)), dialogue_store.PAGE):
        found |= dialogue_store.load(connection, dialogues.select().where(dialogues.c.id.in_(page)))
    return found


def dialogue_ids(connection: sa.Connection, run: Run, *, passed: bool = False) -> list[int]:
    """In order, and never the quarantined."""
    query = sa.select(dialogues.c.id).where(dialogues.c.run_id == run.id, ~dialogues.c.quarantined)
    query = query.where(FLAGGED.is_(False)) if passed else query
    return list(connection.scalars(query.order_by(dialogues.c.position)))


def repeats(connection: sa.Connection) -> list[list[Key]]:
    """For each failure, the decided dialogues of its run that asked the same under its rule."""
    failed = sa.select(dialogues.c.question_hash).join_from(failures, dialogues).correlate(None)
    query = (
        sa.select(*dialogues.c["id", "run_id", "question_hash"], decisions.c.rule)
        .select_from(DECIDED.join(dialogues, dialogues.c.id == decisions.c.dialogue_id))
        .where(dialogues.c.question_hash.in_(failed), ~dialogues.c.quarantined, FLAG.is_not(None))
        .where(FLAG | dialogues.c.outcome.not_in([Outcome.ERROR, Outcome.EMPTY]))
    )
    alike = defaultdict(list)
    for row in connection.execute(query):
        alike[row.run_id, row.question_hash, row.rule].append((row.id, row.rule))
    return list(alike.values())


def every(connection: sa.Connection) -> dict[int, StoredWeakness]:
    rows = connection.execute(weaknesses.select().order_by(weaknesses.c.id))
    return {row.id: StoredWeakness(**row._asdict()) for row in rows}


def create(connection: sa.Connection, rule: str, title: str, innocence: float) -> int:
    insert = weaknesses.insert().values(rule=rule, title=title, innocence=innocence)
    return int(connection.execute(insert.returning(weaknesses.c.id)).scalar_one())


def update(connection: sa.Connection, ids: Collection[int], **values: Any) -> None:
    connection.execute(weaknesses.update().where(weaknesses.c.id.in_(ids)).values(**values))


def remove_unused(connection: sa.Connection) -> None:
    """A title may hold words of its dialogues, so it goes when they do."""
    used = set(connection.scalars(sa.select(failures.c.weakness_id).distinct()))
    stored = every(connection)
    used |= {stored[one].merged_into for one in used}
    for page in in_batches(stored.keys() - used, dialogue_store.PAGE):
        connection.execute(weaknesses.delete().where(weaknesses.c.id.in_(page)))


def memberships(connection: sa.Connection) -> dict[Key, Membership]:
    rows = connection.execute(failures.select())
    return {(row.dialogue_id, row.rule): Membership(row.weakness_id, row.dismissed) for row in rows}


def assign(connection: sa.Connection, new: Mapping[Key, Membership]) -> None:
    """Put failures into weaknesses, taking them out of any others."""
    if rows := [{"dialogue_id": at, "rule": rule, **one._asdict()} for (at, rule), one in new.items()]:
        connection.execute(upsert(failures), rows)
