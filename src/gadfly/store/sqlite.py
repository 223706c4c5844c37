"""A campaign's database as one SQLite file."""

import hashlib
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from threading import Lock

import sqlalchemy as sa
from filelock import FileLock, Timeout

from gadfly.domain.errors import StoreError
from gadfly.store.backend import BUSY, FREE_SPACE, WAIT_SECONDS, Mode

_PERMISSIONS = "Check that you may write to the file and its folder, and that the disk has room."
_RESTORE = "Restore it from a backup, or choose another folder with -C."
_ADVICE = {
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR: FREE_SPACE,
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_READONLY: _PERMISSIONS,
    sqlite3.SQLITE_CANTOPEN: _PERMISSIONS,
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
}


class Sqlite:
    """It has one writer at a time, so a shared write is an exclusive one."""

    def __init__(self, path: Path) -> None:
        self.name, self._folder = str(path), path.parent
        # A connection that only reads would not see later writes, so it is not kept.
        pool = {"poolclass": sa.NullPool} if _is_read_only(path) else {"max_overflow": -1, "pool_size": 16}
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            creator=partial(_connect, path.absolute()),
            json_serializer=json.JSONEncoder(separators=(",", ":")).encode,
            hide_parameters=True,
            **pool,
        )
        # SQLite's own waiting polls and can starve a thread, so the writers of one process queue here.
        self._writer = Lock()
        self._turnstile: AbstractContextManager[object] = nullcontext()

    def take_turns(self) -> None:
        """Whoever waits to write holds a turnstile, so that another process cannot write twice meanwhile."""
        path = self._folder / ".gadfly" / "locks" / "writing"
        self._turnstile = FileLock(path, timeout=WAIT_SECONDS, poll_interval=0.001)

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[sa.Connection]:
        with nullcontext() if mode == "read" else self._writer, self.engine.begin() as connection:
            try:
                with nullcontext() if mode == "read" else self._turnstile:
                    connection.exec_driver_sql("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            except OSError as error:
                advice = BUSY if isinstance(error, Timeout) else _PERMISSIONS
                raise StoreError(f"Cannot use {self.name}. {advice}") from error
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self._folder / ".gadfly" / "locks" / digest, blocking=False))
                was_free = True
            except Timeout:
                was_free = False
            yield was_free

    def explain(self, error: sa.exc.DBAPIError) -> str | None:
        advice = _ADVICE.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF)
        return advice and f"{error.orig}. {advice}"

    def scrub(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def copy_to(self, path: Path) -> None:
        with self.engine.connect() as connection:
            # SQLite reads the missing end of a page as zeros, which can pass its own checks.
            if Path(self.name).stat().st_size % connection.exec_driver_sql("PRAGMA page_size").scalar_one():
                raise StoreError(f"Cannot use {self.name}: the file is cut short. {_RESTORE}")
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))


def _is_read_only(path: Path) -> bool:
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def _connect(path: Path) -> sqlite3.Connection:
    """SQLite gives its log and the log's index the database's permissions, and leaves them if it cannot write."""
    log, index = (path.with_name(path.name + ending) for ending in ("-wal", "-shm"))
    read_only = _is_read_only(path)
    for file in () if read_only else (log, index):
        with suppress(OSError):
            if not os.access(file, os.W_OK):
                shutil.copymode(path, file)
    connection = sqlite3.connect(
        # Without a log, nobody is writing, and the file can be read without making one.
        path.as_uri() + "?immutable=1" * (read_only and not log.exists()),
        uri=True,
        timeout=WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    if not read_only:
        _configure(connection)
    return connection


def _configure(connection: sqlite3.Connection) -> None:
    # Two processes that switch a new file to WAL at once get "busy" without the usual wait.
    for attempt in range(100, -1, -1):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempt:
                raise
            time.sleep(0.05)
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
