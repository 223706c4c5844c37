"""A campaign's database on a PostgreSQL server.

Every write takes one advisory lock: an exclusive write alone, so that it can read and then write as on SQLite,
and shared writes together. Writes are READ COMMITTED, so they see all that was done while they waited.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from threading import Lock
from typing import Any

import sqlalchemy as sa

from gadfly.domain.errors import SettingsError, StoreError
from gadfly.store.backend import BUSY, FREE_SPACE, WAIT_SECONDS, Mode

_FORM = "Write it like postgresql://USER:${PASSWORD}@HOST/DATABASE."
_CONNECTION = "Check that the server is running, and the URL's host, database, user and password."
_PERMISSIONS = "Use the primary server, and a user who may create and change tables in that schema."
# By the start of the SQLSTATE. A failure to connect has none.
_ADVICE = {
    "53100": FREE_SPACE,
    "53": "Give the server more memory or connections, then try again.",
    "54000": "An imported dialogue's id is too long. Give those ids at most 2,000 bytes, and import them again.",
    "22003": "A number is too large for PostgreSQL. Use a smaller one.",
    "55P03": BUSY,
    "40": BUSY,
    "25006": _PERMISSIONS,
    "42501": _PERMISSIONS,
    "3F000": _PERMISSIONS,
    "42P07": "Another program has tables there. Give Gadfly an empty database or schema.",
    "XX": "Restore it from a backup.",
} | dict.fromkeys(("08", "28", "3D", "57", "58"), _CONNECTION)
# Campaigns in separate schemas of one database must not share locks.
_KEY = "hashtextextended(current_schema() || '/gadfly/{}', 0)"
_BEGINNINGS: dict[Mode, str] = {
    "read": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "shared": f"SELECT pg_advisory_xact_lock_shared({_KEY.format('write')})",
    "exclusive": f"SELECT pg_advisory_xact_lock({_KEY.format('write')})",
}
_SESSION = (
    f"SET lock_timeout = '{WAIT_SECONDS}s'; SET default_transaction_isolation = 'read committed'; SET jit = off; "
    # The locks of a machine that vanishes are freed after about a minute, not the system's two hours.
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
)


class Postgres:
    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.name = f"the PostgreSQL database '{parsed.database or parsed.username or ''}'"
        try:
            self.engine = sa.create_engine(
                parsed,
                json_serializer=json.JSONEncoder(separators=(",", ":")).encode,
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=10,
                pool_timeout=None,
            )
        except ImportError:
            raise SettingsError(
                "PostgreSQL needs an extra. Install it with: pip install 'gadfly-redteam[postgres]'"
            ) from None
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError(f"The options in database.url are not valid. {_FORM}") from None
        sa.event.listen(self.engine, "connect", self._configure)
        self._writer = Lock()  # Threads queue here, where they hold no connection.
        self._held: dict[sa.Connection, str] = {}
        self._renewing, self._has_reconnected = Lock(), False

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[sa.Connection]:
        with self._writer if mode == "exclusive" else nullcontext(), self.engine.begin() as connection:
            if mode != "read":
                self._renew_locks()
            connection.exec_driver_sql(_BEGINNINGS[mode])
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[bool]:
        with self.engine.connect() as connection:
            try:
                if was_free := _try_lock(connection, name):
                    with self._renewing:
                        self._held[connection] = name
                yield was_free
            finally:
                with self._renewing:
                    self._held.pop(connection, None)
                with suppress(sa.exc.SQLAlchemyError):  # Closing frees it too, once the server has noticed.
                    connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
                connection.invalidate()

    def _renew_locks(self) -> None:
        """A lock goes with its connection. After the pool has had to open one, they may all have been cut."""
        with self._renewing:
            if not self._has_reconnected:
                return
            for connection, name in self._held.items():
                try:
                    is_ours = _try_lock(connection, name)
                except sa.exc.DBAPIError:
                    connection.rollback()
                    is_ours = _try_lock(connection, name)
                if not is_ours:
                    raise StoreError(
                        f"Another process took over '{name}' while {self.name} was out of reach. Let it finish."
                    )
            self._has_reconnected = False

    def _configure(self, connection: Any, _record: Any) -> None:
        if connection.info.parameter_status("server_encoding") != "UTF8":
            raise SettingsError(
                "The PostgreSQL database cannot hold all text. Create it with ENCODING 'UTF8'."
            )
        connection.execute(_SESSION)
        connection.commit()
        self._has_reconnected = True

    def explain(self, error: sa.exc.DBAPIError) -> str | None:
        state = getattr(error.orig, "sqlstate", None)
        if state is None and (isinstance(error, sa.exc.OperationalError) or error.statement is None):
            state = "08"
        advice = next((text for start, text in _ADVICE.items() if (state or "").startswith(start)), None)
        cause = " ".join(str(error.orig).partition("\n")[0].split())
        return advice and f"{cause.rstrip('.')}. {advice}"

    def scrub(self) -> None:
        """The server's vacuum and its log's retention decide that."""


def _parse(url: str) -> sa.URL:
    """No message quotes the URL, which may hold a password."""
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or not re.fullmatch(r"postgres(ql)?(\+\w+)?", parsed.drivername):
        raise SettingsError(f"database.url is not a PostgreSQL URL. {_FORM}")
    if "@" in f"{parsed.host}{parsed.database}":
        raise SettingsError("The password in database.url has an @. Write it as %40.")
    query = {"connect_timeout": "10", "application_name": "gadfly", **parsed.query, "client_encoding": "utf8"}
    return parsed.set(drivername="postgresql+psycopg", query=query)


def _try_lock(connection: sa.Connection, name: str) -> bool:
    key = _KEY.format(hashlib.sha256(name.encode(errors="replace")).hexdigest())
    connection.exec_driver_sql("SET idle_session_timeout = 0")
    is_ours: bool = connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({key})").scalar_one()
    connection.commit()
    return is_ours
