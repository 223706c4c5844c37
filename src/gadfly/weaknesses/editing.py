"""What a lead may change. Each function takes an open write transaction, and the parts of one or more weaknesses."""

from collections.abc import Sequence

import sqlalchemy as sa

from gadfly.domain.errors import SettingsError
from gadfly.domain.text import storable
from gadfly.policy.guard import is_barred
from gadfly.store import weaknesses as store
from gadfly.store.weaknesses import Membership, Resolution
from gadfly.weaknesses.history import History
from gadfly.weaknesses.tries import Try

LONGEST_TITLE = 200


def rename(connection: sa.Connection, number: int, title: str) -> None:
    title = " ".join(storable(title).split())
    if not 0 < len(title) <= LONGEST_TITLE or is_barred(title):
        raise SettingsError(
            f"Give a title of 1 to {LONGEST_TITLE} characters that is safe to show to anyone."
        )
    store.update(connection, _family(connection, number), title=title)


def resolve(
    connection: sa.Connection, number: int, parts: Sequence[History], resolution: Resolution | None
) -> None:
    """A dismissal labels the failures that the weakness has now, and no later ones."""
    store.update(connection, _family(connection, number), resolution=resolution)
    dismissed = resolution == "dismissed"
    store.assign(
        connection, {one.key: Membership(p.stored.id, dismissed) for p in parts for one in p.failures}
    )


def merge(connection: sa.Connection, numbers: Sequence[int], parts: Sequence[History]) -> None:
    """Into the first, whose id and title they take. Unless all were resolved alike, the whole is open again."""
    if len(numbers) < 2:
        raise SettingsError("Those are one weakness. Name two or more to merge.")
    if len(rules := sorted({part.stored.rule for part in parts})) > 1:
        raise SettingsError(
            f"They break different rules: {', '.join(rules)}. Merge only those that share one."
        )
    others = [one for number in numbers[1:] for one in _family(connection, number)]
    store.update(connection, others, merged_into=numbers[0], title=store.every(connection)[numbers[0]].title)
    if len({part.stored.resolution for part in parts}) > 1:
        resolve(connection, numbers[0], parts, None)


def split(connection: sa.Connection, moved: Sequence[Try], title: str, innocence: float) -> int:
    """Into a new, open weakness."""
    number = store.create(connection, moved[0].rule, title, innocence)
    store.assign(connection, {one.key: Membership(number, False) for one in moved})
    return number


def _family(connection: sa.Connection, number: int) -> list[int]:
    """A weakness and those that were merged into it, which all hold its title and its resolution."""
    if not (
        found := [at for at, one in store.every(connection).items() if (one.merged_into or at) == number]
    ):
        raise SettingsError(f"W{number} was changed elsewhere meanwhile. Look at the list again.")
    return found
