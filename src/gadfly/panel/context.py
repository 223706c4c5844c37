"""What every part of the panel works on."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Rule
from gadfly.domain.runs import Target
from gadfly.domain.settings.study import StudySettings
from gadfly.domain.study import Person, Role
from gadfly.panel.errors import NotAllowedError
from gadfly.panel.permissions import Anyone, allows
from gadfly.panel.presence import Presence, Present
from gadfly.policy.dealer import Dealer
from gadfly.policy.instructions import Surface
from gadfly.store.database import Database
from gadfly.store.study import people, queue, records


@dataclass(frozen=True, slots=True)
class Transaction:
    """One transaction, with the time and the settings that hold in it."""

    connection: sa.Connection
    now: float
    settings: StudySettings
    rules: Mapping[str, Rule]
    surface: Surface
    presence: Presence

    def present(self) -> Present:
        return self.presence.since(self.connection, self.now - self.settings.absent_hours * 3600)

    def acting(self, person: Person, need: Anyone | Role) -> Person:
        """The person as they are stored now, if they may do this."""
        current = people.find(self.connection, person.id)
        if current is None or not allows(current, need, self.settings):
            raise NotAllowedError("Your account cannot do this. Ask the study's lead.")
        return current

    def log_lead(
        self, lead: Person | None, action: str, subject_id: int | None = None, detail: str = ""
    ) -> None:
        """Allow a lead's action and record it. No lead means the command line, which owns the folder."""
        records.log(
            self.connection, self.now, lead and self.acting(lead, Role.LEAD), action, subject_id, detail
        )


class Panel:
    """A study's database and settings. All other state is in the database, so processes can share it."""

    def __init__(
        self,
        database: Database,
        settings: StudySettings,
        rules: Mapping[str, Rule],
        surface: Surface,
        target: Target,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.database = database
        self.rules = rules
        self.target = target
        self.surface = surface
        self._configured = settings
        self._clock = clock
        self._presence = Presence(surface)

    @cached_property
    def dealer(self) -> Dealer:
        return Dealer(self.surface)

    @property
    def expertise(self) -> list[str]:
        """The fields of expertise that rules ask for."""
        return sorted({rule.expertise for rule in self.rules.values() if rule.expertise})

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.database.read() as connection:
            yield self._transaction(connection)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.database.write() as connection:
            yield self._transaction(connection)

    @contextmanager
    def write_for(self, person: Person) -> Iterator[Transaction]:
        """A change to one person and their tasks, which need not wait for other people's."""
        with self.database.write(shared=True) as connection:
            queue.lock_person(connection, person.id)
            yield self._transaction(connection)

    def now(self) -> float:
        return self._clock()

    def settings(self) -> StudySettings:
        return self._configured

    def within(self, tx: Transaction) -> Transaction:
        """Another panel's transaction, with this one's settings."""
        return self._transaction(tx.connection)

    def take_over(self, other: "Panel") -> None:
        """Go on with another's settings. Call it inside a write, so that no deal sees some of each."""
        vars(self).update(vars(other), _clock=self._clock)
        vars(self).pop("dealer", None)

    def note_address(self, address: str) -> None:
        with self.database.write() as connection:
            records.set_value(connection, "address", address)

    def address(self) -> str:
        """Where people find the study: study.url, or else where it was last served."""
        with self.database.read() as connection:
            return self._configured.url or records.value(connection, "address") or self._configured.address()

    def note_form(self, digest: str) -> bool:
        """Record that a form is being acted on, and say whether it is new. None outlives a session."""
        with self.write() as tx:
            oldest = tx.now - tx.settings.session_days * 24 * 3600
            return records.add_sent_form(tx.connection, digest, tx.now, oldest)

    def forget_form(self, digest: str) -> None:
        with self.database.write() as connection:
            records.remove_sent_form(connection, digest)

    def cookie_key(self) -> str:
        """The key that signs cookies. It cannot forge a session, whose token is stored only as a hash."""
        with self.database.write() as connection:
            if (key := records.value(connection, "cookie_key")) is None:
                records.set_value(connection, "cookie_key", key := secrets.token_hex(32))
        return str(key)

    def _transaction(self, connection: sa.Connection) -> Transaction:
        return Transaction(
            connection, self._clock(), self._configured, self.rules, self.surface, self._presence
        )


def stored_settings(database: Database) -> dict[str, Any]:
    """What an earlier release's Settings page changed, if no server has moved it to gadfly.toml yet."""
    with database.read() as connection:
        return records.value(connection, "settings") or {}
