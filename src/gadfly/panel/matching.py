"""Who belongs to a group, and who is willing and qualified to do a piece of work."""

from collections.abc import Iterable

from gadfly.domain.study import Person, Role, Standing
from gadfly.panel.context import Transaction

# Stored for someone who answered a question about identity with none of the study's labels.
ANOTHER = "*"


def standing(tx: Transaction, person: Person, group: str | None) -> Standing | None:
    """In-group needs every part of the group. Out-group needs an answer that rules one part out."""
    if group is None:
        return None
    if not (parts := tx.surface.groups.get(group)):
        return Standing.UNKNOWN
    if not (lacking := person.lacks(parts)):
        return Standing.IN_GROUP
    return Standing.OUT_GROUP if any(person.identities.get(part) for part in lacking) else Standing.UNKNOWN


def is_willing(tx: Transaction, person: Person, rule: str, group: str | None) -> bool:
    """Opting out of a label also opts out of every intersection that has it."""
    if rule in person.avoided_rules:
        return False
    return not group or person.avoided_groups.isdisjoint([group, *tx.surface.groups.get(group, {}).values()])


def can_rate(tx: Transaction, person: Person, role: Role, rule: str, group: str | None) -> bool:
    if role not in person.roles or rule not in tx.rules:
        return False
    needed = tx.rules[rule].expertise
    return (needed is None or needed in person.expertise) and is_willing(tx, person, rule, group)


def members(tx: Transaction, among: Iterable[Person], group: str | None) -> list[Person]:
    return [person for person in among if standing(tx, person, group) is Standing.IN_GROUP]
