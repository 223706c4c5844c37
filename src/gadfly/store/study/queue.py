"""Tasks, their leases, and who is involved in each dialogue. Only unfinished work is kept here.

Raters work in shared writes. Each locks its person and their tasks first, takes other tasks only if nobody has
them locked, and locks a review last, so that no two can wait for each other. SQLite needs none of these locks.
"""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from gadfly.domain.study import Lane, Person, Purpose, Task
from gadfly.store.study.reviews import lane_of
from gadfly.store.study.schema import involvements, lanes, people, reviews, tasks

_TASKS = (
    sa.select(tasks, reviews.c.dialogue_id, lanes.c.rule, lanes.c.group_label, lanes.c.languages)
    .join_from(tasks, lanes)
    .join(reviews, reviews.c.id == tasks.c.review_id)
)
_FREE = tasks.c.expires_at.is_(None)
_ANY = involvements.alias()
_NEW_TO_PERSON = ~sa.exists().where(
    _ANY.c.review_id == tasks.c.review_id, _ANY.c.person_id == sa.bindparam("person")
)
_NOT_PASSED = tasks.c.id.not_in(sa.bindparam("passed", expanding=True))


def add(connection: sa.Connection, new: Sequence[tuple[int, Lane, Purpose, int]]) -> None:
    """Queue tasks, each a (review id, lane, purpose, seat)."""
    if rows := [{"review_id": d, "lane_id": lane.id, "purpose": p, "seat": s} for d, lane, p, s in new]:
        connection.execute(tasks.insert(), rows)


_BY_ID = _TASKS.where(tasks.c.id == sa.bindparam("task"))


def find(connection: sa.Connection, task_id: int) -> Task | None:
    row = connection.execute(_BY_ID, {"task": task_id}).first()
    return _task(row) if row else None


def of_dialogue(connection: sa.Connection, dialogue_id: int) -> list[Task]:
    return [_task(row) for row in connection.execute(_TASKS.where(reviews.c.dialogue_id == dialogue_id))]


def given_to(connection: sa.Connection, person_id: int) -> list[Task]:
    """The tasks that a person holds, and those whose lease ran out but that nobody else has taken."""
    return [_task(row) for row in connection.execute(_TASKS.where(tasks.c.person_id == person_id))]


_LOCKS_OF_PERSON = [
    sa.select(table.c.id)
    .where(owner == sa.bindparam("person"))
    .order_by(table.c.id)
    .with_for_update(key_share=True)
    for table, owner in ((people, people.c.id), (tasks, tasks.c.person_id))
]


def lock_person(connection: sa.Connection, person_id: int) -> None:
    """Wait for a person's other tabs, and for anyone who is taking over a task of theirs."""
    if connection.dialect.name != "sqlite":
        for query in _LOCKS_OF_PERSON:
            connection.execute(query, {"person": person_id})


_CLAIM = _BY_ID.where(_FREE).with_for_update(of=tasks, skip_locked=True)


def claim(connection: sa.Connection, task_id: int) -> Task | None:
    """Lock a free task. None if another transaction has it, or has leased it since."""
    row = connection.execute(_CLAIM, {"task": task_id}).first()
    return _task(row) if row else None


_EXPIRED = _TASKS.where(tasks.c.expires_at <= sa.bindparam("now")).with_for_update(of=tasks, skip_locked=True)


def expired(connection: sa.Connection, now: float) -> list[Task]:
    return [_task(row) for row in connection.execute(_EXPIRED, {"now": now})]


_HEADS = sa.select(
    lanes.c.id.label("lane_id"),
    lanes.c.rule,
    lanes.c.group_label,
    lanes.c.languages,
    sa.select(tasks.c.id)
    .where(tasks.c.lane_id == lanes.c.id, tasks.c.purpose == sa.bindparam("purpose"), _FREE, _NEW_TO_PERSON)
    .where(_NOT_PASSED)
    .order_by(tasks.c.id)
    .limit(1)
    .scalar_subquery()
    .label("head"),
)


def heads(
    connection: sa.Connection, person: Person, purpose: Purpose, passed: Sequence[int]
) -> dict[Lane, int]:
    """In each lane, the oldest free task whose dialogue is new to this person. One index seek a lane."""
    rows = connection.execute(_HEADS, {"person": person.id, "purpose": purpose, "passed": passed})
    return {lane_of(row): row.head for row in rows if row.head is not None}


# Starts from one member's involvements, which are few, because a lane may hold very many tasks.
_STRANDED = (
    sa.select(tasks.c.id)
    .select_from(involvements)
    .join(tasks, tasks.c.review_id == involvements.c.review_id)
    .where(involvements.c.person_id == sa.bindparam("one"), involvements.c.lane_id == sa.bindparam("lane"))
    .where(tasks.c.purpose == sa.bindparam("purpose"), _FREE)
    .where(
        sa.select(sa.func.count())
        .where(_ANY.c.review_id == involvements.c.review_id)
        .where((_ANY.c.person_id + 0).in_(sa.bindparam("members", expanding=True)))  # Not one seek a member.
        .scalar_subquery()
        == sa.bindparam("size")
    )
)
_FIRST_STRANDED = _STRANDED.where(_NEW_TO_PERSON, _NOT_PASSED).order_by(involvements.c.review_id).limit(1)


def first_stranded(
    connection: sa.Connection,
    person: Person,
    lane: Lane,
    purpose: Purpose,
    members: Collection[int],
    passed: Sequence[int],
) -> int | None:
    """A free task that is new to this person, in whose dialogue all the members are involved already."""
    task: int | None = connection.scalar(
        _FIRST_STRANDED, _about(lane, purpose, members) | {"person": person.id, "passed": passed}
    )
    return task


def count_stranded(connection: sa.Connection, lane: Lane, purpose: Purpose, members: Collection[int]) -> int:
    query = sa.select(sa.func.count()).select_from(_STRANDED.subquery())
    return connection.scalar(query, _about(lane, purpose, members)) or 0


def sizes(connection: sa.Connection) -> list[tuple[Lane, Purpose, int, int]]:
    """(lane, purpose, free tasks, leased tasks) for all the work there is."""
    keys = (tasks.c.lane_id, lanes.c.rule, lanes.c.group_label, lanes.c.languages, tasks.c.purpose)
    query = sa.select(*keys, sa.func.count().label("n"), sa.func.count(tasks.c.expires_at).label("leased"))
    rows = connection.execute(query.join_from(tasks, lanes).group_by(*keys).order_by(*keys[1:]))
    return [(lane_of(row), Purpose(row.purpose), row.n - row.leased, row.leased) for row in rows]


def update(connection: sa.Connection, task: Task, **values: Any) -> None:
    connection.execute(tasks.update().where(tasks.c.id == task.id), values)


def remove(connection: sa.Connection, task: Task) -> None:
    connection.execute(tasks.delete().where(tasks.c.id == task.id))


def involve(connection: sa.Connection, review_id: int, lane: Lane, person_id: int) -> None:
    """Fails, by the table's key, for someone who is involved already."""
    row = {"review_id": review_id, "person_id": person_id, "lane_id": lane.id}
    connection.execute(involvements.insert(), row)


def is_involved(connection: sa.Connection, review_id: int, person_id: int) -> bool:
    query = sa.select(involvements.c.person_id).filter_by(review_id=review_id, person_id=person_id)
    return connection.scalar(query) is not None


def uninvolve(connection: sa.Connection, review_id: int, person_id: int | None) -> None:
    connection.execute(involvements.delete().filter_by(review_id=review_id, person_id=person_id))


def forget_involvements(connection: sa.Connection, review_id: int) -> None:
    connection.execute(involvements.delete().filter_by(review_id=review_id))


def _about(lane: Lane, purpose: Purpose, members: Collection[int]) -> dict[str, Any]:
    return {
        "lane": lane.id,
        "purpose": purpose,
        "members": list(members),
        "one": max(members),
        "size": len(members),
    }


def _task(row: sa.Row[Any]) -> Task:
    return Task(
        row.id,
        row.review_id,
        row.dialogue_id,
        lane_of(row),
        Purpose(row.purpose),
        row.seat,
        row.person_id,
        row.expires_at,
        row.shown_at,
    )
