"""The people whom work should wait for: enabled, consenting, and here not long ago."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from gadfly.domain.study import Person
from gadfly.policy.instructions import Surface
from gadfly.store.study import people


@dataclass(frozen=True, slots=True)
class Present:
    """`members` lists, for each group, those who have every part of it."""

    everyone: Sequence[Person]
    members: Mapping[str, Sequence[Person]]


class Presence:
    """Keeps the last answer while people's stamps in the database, which any process renews, are the same.

    Nearly every task asks. Reading all the profiles takes 6.5 ms of CPU for 100 people and 30 ms for 500.
    Reading the stamps takes 0.2 and 0.8 ms. A cache that expires by time would miss a change.
    """

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        self._last: tuple[dict[int, str], Present] | None = None

    def since(self, connection: sa.Connection, time: float) -> Present:
        stamps, last = people.stamps_since(connection, time), self._last
        if last is None or last[0] != stamps:
            everyone = [person for person in people.every(connection) if person.id in stamps]
            members = {
                group: [person for person in everyone if not person.lacks(parts)]
                for group, parts in self._surface.groups.items()
            }
            self._last = last = stamps, Present(everyone, members)
        return last[1]
