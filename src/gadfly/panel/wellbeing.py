"""Limits on how much people see, and reminders to stop."""

from dataclasses import dataclass, replace

from gadfly.domain.settings.study import StudySettings
from gadfly.domain.study import Person
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import LimitError
from gadfly.store.study import attacks, people, shown

DAY = 24 * 3600
# A pause this long is a break: it is not working time, and the next reminder counts from its end.
PAUSE_SECONDS = 600
_NOTED_EVERY = 60


@dataclass(frozen=True, slots=True)
class Exposure:
    """Dialogues that a person saw in the last 24 hours, those still open included, and how many they may."""

    seen: int
    limit: int

    @property
    def reached(self) -> bool:
        return self.seen >= self.limit


def exposure(tx: Transaction, person: Person) -> Exposure:
    limit = min(tx.settings.daily_limit, person.daily_limit or tx.settings.daily_limit)
    connection, since = tx.connection, tx.now - DAY
    in_hand = shown.count_in_hand(connection, person, since) + attacks.count_in_hand(
        connection, person.id, since
    )
    return Exposure(people.seen_since(connection, person, since) + in_hand, limit)


def check_exposure(tx: Transaction, person: Person) -> None:
    if exposure(tx, person).reached:
        raise LimitError("You have reached your limit for today. Thank you, and please rest until tomorrow.")


def note_presence(panel: Panel, person: Person, now: float) -> Person:
    """Record that a person is here, at most once a minute."""
    away = now - (person.seen_at or 0)
    if away < _NOTED_EVERY:
        return person
    since = now if away >= PAUSE_SECONDS else person.working_since
    with panel.write_for(person) as tx:
        people.set_times(tx.connection, person, now, since)
    return replace(person, seen_at=now, working_since=since)


def needs_break(person: Person, settings: StudySettings, now: float) -> bool:
    return now - (person.working_since or now) >= settings.break_minutes * 60


def end_break(panel: Panel, person: Person) -> None:
    with panel.write_for(person) as tx:
        people.set_times(tx.connection, person, tx.now, tx.now)
