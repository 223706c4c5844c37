"""The record of what leads did."""

from collections.abc import Collection

from gadfly.domain.study import Person
from gadfly.panel.context import Panel
from gadfly.store.study import records

PAGE = 50


def entries(panel: Panel, before: int | None) -> list[records.AuditEntry]:
    with panel.read() as tx:
        return records.entries(tx.connection, before, PAGE)


def latest(panel: Panel, actions: Collection[str]) -> records.AuditEntry | None:
    with panel.database.read() as connection:
        return next(iter(records.entries(connection, None, 1, actions)), None)


def log(panel: Panel, lead: Person, action: str, detail: str = "") -> None:
    """Record something that a lead did outside the panel, such as a download."""
    with panel.write() as tx:
        tx.log_lead(lead, action, detail=detail)
