"""The study's own values, and its audit log."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gadfly.domain.study import Person
from gadfly.domain.text import storable
from gadfly.store.study.schema import audit, people, sent_forms, study_values


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """A line of the audit log. Names are looked up when it is read, so erasure reaches it too."""

    id: int
    at: float
    actor: str
    action: str
    subject: str
    detail: str
    actor_login: str | None
    subject_login: str | None


_VALUE = sa.select(study_values.c.value).where(study_values.c.name == sa.bindparam("name"))


def value(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(_VALUE, {"name": name})


def set_value(connection: sa.Connection, name: str, new: Any) -> None:
    connection.execute(study_values.delete().where(study_values.c.name == name))
    connection.execute(study_values.insert(), {"name": name, "value": new})


def add_sent_form(connection: sa.Connection, digest: str, now: float, forget_before: float) -> bool:
    """Say whether the form is new."""
    connection.execute(sent_forms.delete().where(sent_forms.c.sent_at < forget_before))
    if connection.scalar(sa.select(sent_forms.c.digest).filter_by(digest=digest)):
        return False
    connection.execute(sent_forms.insert(), {"digest": digest, "sent_at": now})
    return True


def remove_sent_form(connection: sa.Connection, digest: str) -> None:
    connection.execute(sent_forms.delete().filter_by(digest=digest))


def log(
    connection: sa.Connection,
    now: float,
    actor: Person | None,
    action: str,
    subject_id: int | None = None,
    detail: str = "",
) -> None:
    """Add to the audit log. Keep names out of `detail`."""
    row = {
        "at": now,
        "by_person": actor is not None,
        "actor_id": actor and actor.id,
        "action": action,
        "about_person": subject_id is not None,
        "subject_id": subject_id,
        "detail": storable(detail),
    }
    connection.execute(audit.insert(), row)


def entries(connection: sa.Connection, before: int | None, limit: int) -> list[AuditEntry]:
    """The audit log, newest first."""
    actor, subject = people.alias(), people.alias()
    query = (
        sa.select(audit, actor.c.name.label("actor"), subject.c.name.label("subject"))
        .add_columns(actor.c.login.label("actor_login"), subject.c.login.label("subject_login"))
        .outerjoin(actor, actor.c.id == audit.c.actor_id)
        .outerjoin(subject, subject.c.id == audit.c.subject_id)
        .order_by(audit.c.id.desc())
        .limit(limit)
    )
    return [
        AuditEntry(
            row.id,
            row.at,
            row.actor or ("An erased person" if row.by_person else "Command line"),
            row.action,
            row.subject or ("An erased person" if row.about_person else ""),
            row.detail,
            row.actor_login,
            row.subject_login,
        )
        for row in connection.execute(query.where(audit.c.id < before) if before else query)
    ]
