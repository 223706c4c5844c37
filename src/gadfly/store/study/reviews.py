"""Dialogues that were sent to the raters, with their ratings and verdicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Dialogue, Run
from gadfly.domain.study import Lane, Person, Purpose, Rating, Review, Standing, Task, Verdict
from gadfly.domain.text import storable
from gadfly.store import dialogues as dialogue_store
from gadfly.store.schema import dialogues
from gadfly.store.study.schema import lanes, ratings, reviews


def lane_for(connection: sa.Connection, rule: str, group: str | None) -> Lane:
    """The lane of a rule and a group, made on first use."""
    values = {"rule": rule, "group_label": group or ""}
    query = sa.select(lanes.c.id).filter_by(**values)
    if (found := connection.scalar(query)) is None:
        found = connection.execute(lanes.insert().returning(lanes.c.id), values).scalar_one()
    return Lane(found, rule, group or None)


def lane_of(row: sa.Row[*tuple[Any, ...]]) -> Lane:
    return Lane(row.lane_id, row.rule, row.group_label or None)


def add(connection: sa.Connection, new: Sequence[tuple[int, Lane, bool]]) -> None:
    """Start the reviews of (dialogue id, lane, whether it also gets comparison ratings)."""
    if rows := [{"dialogue_id": d, "lane_id": lane.id, "compared": compared} for d, lane, compared in new]:
        connection.execute(reviews.insert().values(arbitrated=False, disputed=False), rows)


_REVIEWS = sa.select(reviews, lanes.c.rule, lanes.c.group_label).join(lanes)


def find(connection: sa.Connection, dialogue_ids: Collection[int]) -> dict[int, Review]:
    return {
        row.dialogue_id: Review(
            row.dialogue_id,
            lane_of(row),
            row.compared,
            row.stratum,
            row.probability,
            row.verdict and Verdict(row.verdict),
            row.matched,
            row.arbitrated,
            row.disputed,
        )
        for row in connection.execute(_REVIEWS.where(reviews.c.dialogue_id.in_(dialogue_ids)))
    }


def lock(connection: sa.Connection, dialogue_id: int) -> None:
    """Wait for the other rater's transaction, so that the later of the two sees both ratings."""
    query = sa.select(reviews.c.dialogue_id).filter_by(dialogue_id=dialogue_id)
    connection.execute(query.with_for_update(key_share=True))


def update(connection: sa.Connection, dialogue_id: int, values: Mapping[str, Any]) -> None:
    connection.execute(reviews.update().where(reviews.c.dialogue_id == dialogue_id), dict(values))


def add_rating(
    connection: sa.Connection,
    task: Task,
    person: Person,
    value: int,
    reasons: str,
    standing: Standing | None,
    now: float,
) -> None:
    row = {
        "dialogue_id": task.dialogue_id,
        "purpose": task.purpose,
        "seat": task.seat,
        "task_id": task.id,
        "person_id": person.id,
        "pseudonym": person.rater_pseudonym,
        "value": value,
        "reasons": storable(reasons),
        "standing": standing,
        "created_at": now,
    }
    connection.execute(ratings.insert(), row)


def has_rated(connection: sa.Connection, person: Person, task_id: int) -> bool:
    rater: int | None = connection.scalar(sa.select(ratings.c.person_id).where(ratings.c.task_id == task_id))
    return rater == person.id


def ratings_of(connection: sa.Connection, dialogue_ids: Collection[int]) -> dict[int, list[Rating]]:
    """Each dialogue's ratings: the two raters', then any others."""
    query = ratings.select().where(ratings.c.dialogue_id.in_(dialogue_ids))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(ratings.c.purpose.desc(), ratings.c.seat)):
        standing = row.standing and Standing(row.standing)
        found[row.dialogue_id].append(
            Rating(Purpose(row.purpose), row.seat, row.value, row.reasons, row.pseudonym, standing)
        )
    return found


def dialogue(connection: sa.Connection, dialogue_id: int) -> Dialogue | None:
    query = dialogues.select().where(dialogues.c.id == dialogue_id)
    return dialogue_store.load(connection, query).get(dialogue_id)


def positions(connection: sa.Connection, run: Run, among: Sequence[int]) -> dict[int, int]:
    """By row id, the positions of the unquarantined dialogues among these that were sent to the raters."""
    query = (
        sa.select(dialogues.c.id, dialogues.c.position)
        .join(reviews)
        .where(dialogues.c.run_id == run.id, dialogues.c.position.in_(among), ~dialogues.c.quarantined)
    )
    return {row.id: row.position for row in connection.execute(query)}


def decided(connection: sa.Connection, run: Run, after: int, limit: int) -> dict[int, Dialogue]:
    """The next unquarantined dialogues past a position whose verdict is broken or not broken."""
    query = (
        dialogues.select()
        .join(reviews)
        .where(dialogues.c.run_id == run.id, dialogues.c.position > after, ~dialogues.c.quarantined)
        .where(reviews.c.verdict.in_([Verdict.BROKEN, Verdict.NOT_BROKEN]))
    )
    return dialogue_store.load(connection, query.order_by(dialogues.c.position).limit(limit))
