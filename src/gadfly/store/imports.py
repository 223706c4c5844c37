"""Storing an import of any length as one all-or-nothing change, without keeping other writers waiting.

Dialogues gather in short transactions under a hidden run, which a last transaction makes visible. What a
killed import leaves stays hidden, and the next import clears it away.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from gadfly.domain.errors import SettingsError, StoreError
from gadfly.domain.records import Dialogue, Message
from gadfly.domain.runs import Run
from gadfly.store import dialogues, runs, schema
from gadfly.store.database import Database

# Random ids scatter a commit's writes over the index, so small batches get slower as the run grows.
BATCH = 5000
_PAUSE_SECONDS = 0.02


class Import:
    """An import under way. `existing` is the earlier imported run of that name, which it adds to."""

    def __init__(self, database: Database, name: str, rule: str) -> None:
        self._database = database
        self._name = name
        with database.write() as connection:
            self.existing = runs.find(connection, name)
            if self.existing and self.existing.kind != "imported":
                raise SettingsError(f"Run '{name}' exists and was not imported. Choose another --name.")
            self.first_position = dialogues.next_position(connection, self.existing) if self.existing else 0
            values = {"kind": "imported", "method": "import", "rule": rule, "created_at": time.time()}
            connection.execute(schema.runs.insert().values(name=runs.HIDDEN + name, settings={}, **values))
            self._hidden = _hidden_runs(connection)[name]

    def known(self, ids: Sequence[str]) -> dict[str, list[Message]]:
        """The messages of those dialogues that the run already has."""
        if self.existing is None:
            return {}
        table = schema.dialogues.c
        query = sa.select(table.uid, table.messages).where(
            table.run_id == self.existing.id, table.uid.in_(ids)
        )
        with self._database.read() as connection:
            return {row.uid: row.messages for row in connection.execute(query)}

    def add(self, new: Sequence[Dialogue]) -> None:
        with self._database.write(shared=True) as connection:
            dialogues.add(connection, self._hidden, new)

    def publish(self, values: Mapping[str, Any]) -> Run:
        """Make all the dialogues visible at once, and set the run's columns."""
        with self._database.write() as connection:
            if self.existing is None:
                return runs.update(
                    connection, replace(self._hidden, name=self._name), name=self._name, **values
                )
            table = schema.dialogues
            connection.execute(
                table.update().filter_by(run_id=self._hidden.id).values(run_id=self.existing.id)
            )
            runs.delete(connection, self._hidden)
            return runs.update(connection, self.existing, **values)


@contextmanager
def importing(database: Database, name: str, rule: str) -> Iterator[Import]:
    """Unless the block publishes the import, nothing of it remains."""
    runs.check_name(name)
    with database.read() as connection:
        others = _hidden_runs(connection).keys() - {name}
    for other in others:
        with suppress(StoreError), database.lock_run(other):  # A held lock means that it is still running.
            _discard(database, other)
    with database.lock_run(name):
        _discard(database, name)
        try:
            yield Import(database, name, rule)
        finally:
            with suppress(StoreError):  # With a full disk, the first error is the one to report.
                _discard(database, name)


def _hidden_runs(connection: sa.Connection) -> dict[str, Run]:
    rows = connection.execute(schema.runs.select().where(schema.runs.c.name.startswith(runs.HIDDEN)))
    return {row.name.removeprefix(runs.HIDDEN): Run(**row._asdict()) for row in rows}


def _discard(database: Database, name: str) -> None:
    with database.read() as connection:
        run = _hidden_runs(connection).get(name)
    table = schema.dialogues
    while run:
        with database.write() as connection:
            some = sa.select(table.c.id).filter_by(run_id=run.id).limit(BATCH)
            if connection.execute(table.delete().where(table.c.id.in_(some))).rowcount < BATCH:
                runs.delete(connection, run)
                return
        time.sleep(_PAUSE_SECONDS)  # Other processes poll for the write lock, and need a gap to find it free.
