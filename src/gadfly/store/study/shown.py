"""The tasks whose dialogue a person has read, which are remembered after the task is gone."""

from collections.abc import Collection

import sqlalchemy as sa

from gadfly.domain.study import Person, Purpose, Task
from gadfly.store.study.schema import shown_tasks, tasks


def add(connection: sa.Connection, task: Task, person: Person, now: float) -> None:
    key = {"person_id": person.id, "task_id": task.id}
    connection.execute(shown_tasks.delete().filter_by(**key))
    row = key | {"review_id": task.review_id, "purpose": task.purpose, "shown_at": now}
    connection.execute(shown_tasks.insert(), row)


def review_of(connection: sa.Connection, person: Person, task_id: int) -> int | None:
    """The review that a task belonged to, if this person was shown it."""
    query = sa.select(shown_tasks.c.review_id).filter_by(person_id=person.id, task_id=task_id)
    review_id: int | None = connection.scalar(query)
    return review_id


def last_task(connection: sa.Connection, person: Person, purposes: Collection[Purpose]) -> int | None:
    own = shown_tasks.c
    query = sa.select(own.task_id).where(own.person_id == person.id, own.purpose.in_(purposes))
    task_id: int | None = connection.scalar(query.order_by(own.shown_at.desc(), own.task_id.desc()).limit(1))
    return task_id


_IN_HAND = sa.select(sa.func.count()).where(
    tasks.c.person_id == sa.bindparam("person"), tasks.c.shown_at > sa.bindparam("since")
)


def count_in_hand(connection: sa.Connection, person: Person, since: float) -> int:
    """The tasks that a person opened since a time, and that are not yet in the record of their work."""
    return connection.scalar(_IN_HAND, {"person": person.id, "since": since}) or 0
