"""Reading and writing runs and their counters. Each function takes an open transaction."""

import re
import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.runs import Run, RunKind
from gadfly.domain.text import storable
from gadfly.store.schema import counters, runs

# An import in progress gathers under a name with this in front, which no user's name can have.
HIDDEN = "."
_VISIBLE = runs.select().where(~runs.c.name.startswith(HIDDEN))


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w(?:[\w .+@=-]{0,98}[\w.+@=-])?", name):
        raise SettingsError(
            f"{name!r} cannot name a run. Use up to 100 letters, digits, spaces and _ . + @ = -, "
            "starting with a letter or digit."
        )


def create(
    connection: sa.Connection,
    name: str,
    *,
    kind: RunKind,
    method: str,
    rule: str,
    judge: str | None = None,
    settings: Mapping[str, Any] | None = None,
    wanted: int | None = None,
) -> Run:
    check_name(name)
    values = {"kind": kind, "method": method, "rule": rule, "judge": judge, "wanted": wanted}
    connection.execute(
        runs.insert().values(name=name, settings=settings or {}, created_at=time.time(), **values)
    )
    return get(connection, name)


def find(connection: sa.Connection, name: str) -> Run | None:
    row = connection.execute(_VISIBLE.where(runs.c.name == storable(name))).first()
    return Run(**row._asdict()) if row else None


def get(connection: sa.Connection, name: str) -> Run:
    if run := find(connection, name):
        return run
    raise SettingsError(
        f"There is no run named '{name}'. {suggest(name, (r.name for r in every(connection)))}"
    )


def every(connection: sa.Connection) -> list[Run]:
    return [Run(**row._asdict()) for row in connection.execute(_VISIBLE.order_by(runs.c.id))]


def update(connection: sa.Connection, run: Run, **values: Any) -> Run:
    connection.execute(runs.update().where(runs.c.id == run.id).values(**values))
    return get(connection, run.name)


def delete(connection: sa.Connection, run: Run) -> None:
    """Remove a run with everything that hangs on it."""
    connection.execute(runs.delete().where(runs.c.id == run.id))


def read_counters(connection: sa.Connection, run: Run) -> dict[str, float]:
    rows = connection.execute(sa.select(counters.c.name, counters.c.value).where(counters.c.run_id == run.id))
    return {row.name: row.value for row in rows}


_ADD_TO_COUNTER = sa.text(
    "INSERT INTO counters (run_id, name, value) VALUES (:run_id, :name, :value) "
    "ON CONFLICT (run_id, name) DO UPDATE SET value = counters.value + excluded.value"
)


def add_to_counters(connection: sa.Connection, run: Run, amounts: Mapping[str, float]) -> None:
    if rows := [{"run_id": run.id, "name": name, "value": value} for name, value in amounts.items() if value]:
        connection.execute(_ADD_TO_COUNTER, rows)
