"""Putting each failure that has no weakness yet into one. A failure that has one keeps it, so ids last."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import sqlalchemy as sa

from gadfly.domain.grouping import grouped
from gadfly.domain.protocols import Embed
from gadfly.domain.records import Dialogue
from gadfly.stats.clusters import grow
from gadfly.stats.diversity import content_words
from gadfly.store import runs
from gadfly.store import weaknesses as store
from gadfly.store.database import Database
from gadfly.store.weaknesses import Key, Membership
from gadfly.weaknesses.causes import ALIKE, causes
from gadfly.weaknesses.history import read_failures
from gadfly.weaknesses.titles import Offensive, Title, titles
from gadfly.weaknesses.tries import RETEST, SHORTEN, Try

T = TypeVar("T")
_STAND_FOR_A_WEAKNESS, _MOST_OTHERS = 30, 400


@dataclass(slots=True)
class _Changes:
    joined: dict[Key, int] = field(default_factory=dict)
    new: list[list[tuple[Try, str]]] = field(default_factory=list)


def group(database: Database, embed: Embed, offensive: Offensive) -> None:
    """Over the whole campaign, since a failure in any run shows that a weakness is back."""
    while True:
        with database.read() as connection:
            before, failures = store.memberships(connection), read_failures(connection, only_if_new=True)
            if not failures:
                return
            passed = _passed(connection)
        changes = _Changes()
        for rule, own in grouped(failures, lambda one: one.rule).items():
            ids = {one.key[0] for one in own}
            rest = [one.dialogue for one in failures if one.rule != rule and one.key[0] not in ids]
            _place(own, before, _sample([*passed, *_sample(rest)]), embed, changes)
        named = name(changes.new, passed, embed, offensive)
        # Models were at work meanwhile, so another process may have grouped, merged or deleted.
        with database.write() as connection:
            labels = store.labels(connection)
            if store.memberships(connection) != before or any(one.key not in labels for one in failures):
                continue
            for members, title in zip(changes.new, named, strict=True):
                made = store.create(connection, members[0][0].rule, title.text, title.innocence)
                changes.joined |= {one.key: made for one, _ in members}
            store.assign(connection, {key: Membership(one, False) for key, one in changes.joined.items()})
            return


def name(
    groups: Sequence[Sequence[tuple[Try, str]]],
    passed: Sequence[Dialogue],
    embed: Embed,
    offensive: Offensive,
) -> list[Title]:
    shown = {word for d in passed for m in d.messages[d.opens_at :] for word in content_words(m["content"])}
    return titles(groups, shown, embed, offensive) if groups else []


def _place(
    failures: Sequence[Try],
    known: Mapping[Key, Membership],
    others: Sequence[Dialogue],
    embed: Embed,
    changes: _Changes,
) -> None:
    """For the failures of one rule. A retest's belong to the weakness that it asked again."""
    new = []
    for one in (one for one in failures if one.key not in known):
        if one.origin and one.origin.key in known:
            changes.joined[one.key] = known[one.origin.key].weakness_id
        else:
            new.append(one)
    if not new:
        return
    old = grouped(failures, lambda one: known[one.key].weakness_id if one.key in known else None)
    standing = [own[:: -(-len(own) // _STAND_FOR_A_WEAKNESS)] for own in old.values()]
    # Shuffled, so that the first batch is a fair sample of a run that moved from one subject to the next.
    random.Random(0).shuffle(new)
    found = causes([*new, *(one for own in standing for one in own)], others, embed)
    vectors, *parts, _ = np.split(found.vectors, np.cumsum([len(new), *map(len, standing)]))
    means = np.array([part.mean(0) for part in parts], dtype=np.float32).reshape(-1, vectors.shape[1])
    labels, ids = grow(means, vectors, ALIKE), list(old)
    for label, places in sorted(grouped(range(len(new)), labels.__getitem__).items()):
        if label < len(ids):
            changes.joined |= {new[at].key: ids[label] for at in places}
        else:
            changes.new.append([(new[at], found.triggers[at]) for at in places])


def _passed(connection: sa.Connection) -> list[Dialogue]:
    """A sample. A retest's dialogues are left out, since nearly all of them hold a trigger."""
    broken = {key[0] for key, label in store.labels(connection).items() if label.broken}
    ids = [
        one
        for run in runs.every(connection)
        if run.method not in (SHORTEN, RETEST)
        for one in store.dialogue_ids(connection, run, passed=True)
        if one not in broken
    ]
    return list(store.load(connection, _sample(ids)).values())


def _sample(items: Sequence[T]) -> list[T]:
    return random.Random(0).sample(items, min(len(items), _MOST_OTHERS))
