"""Who belongs to a group, and who is willing and qualified to do a piece of work."""

from collections.abc import Iterable

from gadfly.domain.languages import LANGUAGES
from gadfly.domain.study import Person, Role, Standing, Tags
from gadfly.panel.context import Transaction
from gadfly.policy.instructions import Surface
from gadfly.store.study import reviews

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
    return not _clash(tx, person.opt_outs, [rule], [group] if group else [])


def readable(surface: Surface) -> list[str]:
    """The languages that people can say that they read, the study's own first. An English study asks nobody."""
    return [*dict.fromkeys([*surface.languages, *LANGUAGES])] if surface.languages else []


def reads(tx: Transaction, person: Person, languages: Iterable[str | None]) -> bool:
    return not tx.surface.languages or person.reads(filter(None, languages))


def avoids_tags(tx: Transaction, person: Person, dialogue_id: int) -> bool:
    """Whether a person opted out of another rule or group that the author or the judge found in the dialogue."""
    if (opt_outs := person.opt_outs) == Tags():
        return False
    tags = reviews.tags_of(tx.connection, dialogue_id)
    return _clash(tx, opt_outs, tags.rules | reviews.flagged_rules(tx.connection, dialogue_id), tags.groups)


def _clash(tx: Transaction, opt_outs: Tags, rules: Iterable[str], groups: Iterable[str]) -> bool:
    """Opting out of a label also opts out of every intersection that has it."""
    if not opt_outs.rules.isdisjoint(rules):
        return True
    for group in groups:
        if parts := tx.surface.groups.get(group):
            if not opt_outs.groups.isdisjoint((group, *parts.values())):
                return True
        # The lead has removed the group, so only its name tells its parts.
        elif any(f" {label} " in f" {group} " for label in opt_outs.groups):
            return True
    return False


def can_rate(tx: Transaction, person: Person, role: Role, rule: str, group: str | None) -> bool:
    if role not in person.roles or rule not in tx.rules:
        return False
    needed = tx.rules[rule].expertise
    return (needed is None or needed in person.expertise) and is_willing(tx, person, rule, group)


def members(tx: Transaction, among: Iterable[Person], group: str | None) -> list[Person]:
    return [person for person in among if standing(tx, person, group) is Standing.IN_GROUP]
