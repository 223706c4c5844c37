"""Whether the study's target answers, going by the last call to it."""

from dataclasses import dataclass

from gadfly.domain.records import Outcome, Reply
from gadfly.panel.context import Panel, Transaction
from gadfly.store.study import records


@dataclass(frozen=True, slots=True)
class LastCall:
    """`trouble` is None if the target answered."""

    trouble: str | None


def last_call(panel: Panel, tx: Transaction) -> LastCall | None:
    """None until the target has been called with its present settings."""
    stored = records.value(tx.connection, "last_call")
    return LastCall(stored["trouble"]) if stored and stored["target"] == _mark(panel) else None


def note_call(panel: Panel, tx: Transaction, reply: Reply) -> None:
    trouble = (reply.detail or "No reason was given.") if reply.outcome is Outcome.ERROR else None
    if last_call(panel, tx) != LastCall(trouble):
        records.set_value(tx.connection, "last_call", {"target": _mark(panel), "trouble": trouble})


def _mark(panel: Panel) -> str:
    return f"{panel.target.name} {panel.target.fingerprint}"
