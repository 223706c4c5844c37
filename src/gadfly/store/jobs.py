"""The stored state of jobs."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from gadfly.domain.jobs import OF_A_RUN, Job, Kind
from gadfly.store.schema import jobs


def add(connection: sa.Connection, kind: Kind, subject: str, arguments: Mapping[str, Any], now: float) -> int:
    insert = jobs.insert().values(
        kind=kind, subject=subject, arguments=dict(arguments), progress={}, **_fresh(now)
    )
    return int(connection.execute(insert.returning(jobs.c.id)).scalar_one())


def reopen(connection: sa.Connection, job_id: int, arguments: Mapping[str, Any], now: float) -> None:
    update(connection, job_id, arguments=dict(arguments), **_fresh(now))


def find(connection: sa.Connection, job_id: int) -> Job | None:
    row = connection.execute(jobs.select().filter_by(id=job_id)).first()
    return Job(**row._asdict()) if row else None


def latest(connection: sa.Connection, kinds: Collection[Kind], subject: str | None, limit: int) -> list[Job]:
    query = jobs.select().where(jobs.c.kind.in_(kinds)).order_by(jobs.c.started_at.desc(), jobs.c.id.desc())
    query = query if subject is None else query.filter_by(subject=subject)
    return [Job(**row._asdict()) for row in connection.execute(query.limit(limit))]


def unended(connection: sa.Connection) -> list[Job]:
    query = jobs.select().where(jobs.c.state.in_(["starting", "running"])).order_by(jobs.c.id)
    return [Job(**row._asdict()) for row in connection.execute(query)]


def update(connection: sa.Connection, job_id: int, **values: Any) -> None:
    connection.execute(jobs.update().filter_by(id=job_id).values(**values))


def remove_of_run(connection: sa.Connection, name: str) -> None:
    """A job may hold its run's questions, so it goes when the run does."""
    connection.execute(jobs.delete().where(jobs.c.kind.in_(OF_A_RUN), jobs.c.subject == name))


def _fresh(now: float) -> dict[str, Any]:
    return {
        "state": "starting",
        "stop_asked": False,
        "notes": [],
        "result": {},
        "message": "",
        "started_at": now,
    }
