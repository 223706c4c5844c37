"""The record of what leads did."""

from gadfly.domain.study import Person
from gadfly.panel.context import Panel
from gadfly.store.study import records

PAGE = 50


def entries(panel: Panel, before: int | None) -> list[records.AuditEntry]:
    with panel.read() as tx:
        return records.entries(tx.connection, before, PAGE)


def log(panel: Panel, lead: Person, action: str, detail: str = "") -> None:
    """Record something that a lead did outside the panel, such as a download."""
    with panel.write() as tx:
        tx.log_lead(lead, action, detail=detail)
