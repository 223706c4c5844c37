"""The connection to a campaign's database, and its transactions."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from gadfly.domain.errors import StoreError
from gadfly.store import migrate
from gadfly.store.backend import Backend, Mode
from gadfly.store.backups import remove_leftovers
from gadfly.store.copying import copy_campaign
from gadfly.store.postgres import Postgres
from gadfly.store.sqlite import Sqlite


class Database:
    """The SQLite file at `path`, or the PostgreSQL database at `url`, which takes over that file's data.

    It is brought to the current schema when opened, and is safe to share between threads.
    """

    def __init__(self, path: Path, url: str | None = None) -> None:
        self.path = path
        self._backend: Backend = Postgres(url) if url else Sqlite(path)
        try:
            self._bring_up_to_date()
            if url and path.exists():
                with FileLock(path.parent / ".gadfly" / "locks" / "moving"):
                    self._take_over_file()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A consistent view of the data, which never blocks a writer."""
        with self._transaction("read") as connection:
            yield connection

    @contextmanager
    def write(self, *, shared: bool = False) -> Iterator[sa.Connection]:
        """An all-or-nothing change, on disk when the block ends. Never nest these or call a model inside.

        No other write runs meanwhile, unless both are `shared`. Those lock the rows that they depend on.
        """
        with self._transaction("shared" if shared else "exclusive") as connection:
            yield connection

    @contextmanager
    def lock_run(self, name: str) -> Iterator[None]:
        """One process at a time may add to a run or remove it."""
        with _translating(self._backend), self._backend.lock(name) as was_free:
            if not was_free:
                raise StoreError(f"Run '{name}' is in use by another process. Wait for it, or stop it first.")
            yield

    def take_turns(self) -> None:
        """For a server and its jobs, so that a busy one cannot starve another. PostgreSQL queues writers itself."""
        if isinstance(self._backend, Sqlite):
            self._backend.take_turns()

    def is_locked(self, name: str) -> bool:
        """Whether any process holds that lock. It is taken for a moment if none does."""
        with _translating(self._backend), self._backend.lock(name) as was_free:
            return not was_free

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy as a SQLite file, even while others are writing."""
        if isinstance(self._backend, Sqlite):
            with _translating(self._backend):
                self._backend.copy_to(path)
            return
        file = Sqlite(path)
        try:
            with self.read() as source, _translating(file), file.transaction("exclusive") as target:
                migrate.upgrade(target, migrate.revision_of(source) or "base")
                copy_campaign(source, target)
        finally:
            file.engine.dispose()

    def scrub(self) -> None:
        with _translating(self._backend):
            self._backend.scrub()
        remove_leftovers(self.path.parent)

    def close(self) -> None:
        self._backend.engine.dispose()

    def _bring_up_to_date(self) -> None:
        """Migrate an older database after backing it up, and refuse a newer one."""
        with self.read() as connection:
            current = migrate.revision_of(connection)
        known = migrate.revisions()
        if current == known[-1]:
            return
        if current is not None:
            if current not in known:
                raise StoreError(
                    f"Cannot use {self._backend.name}: it was written by a newer Gadfly (format {current}), "
                    "or by another program. Upgrade Gadfly."
                )
            self.copy_to(self._aside(f"format-{current}"))
        with self.write() as connection:
            if migrate.revision_of(connection):  # Another process may have been here meanwhile.
                migrate.upgrade(connection, "head")
            else:
                migrate.create(connection)

    def _take_over_file(self) -> None:
        """Move the file's campaign into an empty database, and keep the file under another name."""
        if not self.path.exists():  # Another process has just done it.
            return
        Database(self.path).close()
        if self.path.with_name(
            f"{self.path.name}-wal"
        ).exists():  # The last connection to close removes the log.
            raise StoreError(f"{self.path} is in use, so it cannot move to PostgreSQL. Stop that process.")
        with closing(Database(self.path)) as file, file.read() as source, self.write() as target:
            if _is_empty(target):
                copy_campaign(source, target)
            elif not _is_empty(source):
                raise StoreError(
                    f"Both {self.path} and {self._backend.name} hold a campaign. To use the file, name an empty "
                    "database in database.url or remove [database]. To use the database, move the file away."
                )
        self.path.rename(self._aside("moved"))

    def _aside(self, why: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{why}.{time.time_ns()}.bak")

    @contextmanager
    def _transaction(self, mode: Mode) -> Iterator[sa.Connection]:
        with _translating(self._backend), self._backend.transaction(mode) as connection:
            yield connection


@contextmanager
def _translating(backend: Backend) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        if not (explanation := backend.explain(error)):
            raise
        raise StoreError(f"Cannot use {backend.name}: {explanation}") from error


def _is_empty(connection: sa.Connection) -> bool:
    return not any(connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) for name in ("runs", "people"))
