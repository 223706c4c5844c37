"""Dialogues that were sent to the raters, with their ratings and verdicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run
from gadfly.domain.study import Lane, Person, Purpose, Rating, Review, Standing, Tags, Task, Verdict
from gadfly.domain.text import storable
from gadfly.store import dialogues as dialogue_store
from gadfly.store.schema import decisions, dialogues
from gadfly.store.study.schema import lanes, ratings, reviews


def lane_for(
    connection: sa.Connection, rule: str, group: str | None, languages: tuple[str, ...] = ()
) -> Lane:
    """The lane of a rule, a group and some languages, made on first use."""
    values = {"rule": rule, "group_label": group or "", "languages": " ".join(languages)}
    query = sa.select(lanes.c.id).filter_by(**values)
    if (found := connection.scalar(query)) is None:
        found = connection.execute(lanes.insert().returning(lanes.c.id), values).scalar_one()
    return Lane(found, rule, group or None, languages)


def lane_of(row: sa.Row[*tuple[Any, ...]]) -> Lane:
    return Lane(row.lane_id, row.rule, row.group_label or None, tuple(row.languages.split()))


def add(connection: sa.Connection, new: Sequence[tuple[int, Lane, bool]]) -> list[int]:
    """Start the reviews of (dialogue id, lane, whether it also gets comparison ratings), and return their ids."""
    rows = [{"dialogue_id": d, "rule": lane.rule, "lane_id": lane.id, "compared": c} for d, lane, c in new]
    insert = reviews.insert().values(arbitrated=False, disputed=False)
    return (
        list(connection.scalars(insert.returning(reviews.c.id, sort_by_parameter_order=True), rows))
        if rows
        else []
    )


_REVIEWS = sa.select(reviews, lanes.c.group_label, lanes.c.languages).join(lanes)


def get(connection: sa.Connection, review_id: int) -> Review:
    return _review(connection.execute(_REVIEWS.where(reviews.c.id == review_id)).one())


def of_dialogues(connection: sa.Connection, dialogue_ids: Collection[int]) -> list[Review]:
    query = _REVIEWS.where(reviews.c.dialogue_id.in_(dialogue_ids)).order_by(reviews.c.id)
    return [_review(row) for row in connection.execute(query)]


def _review(row: sa.Row[Any]) -> Review:
    return Review(
        row.id,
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


def lock(connection: sa.Connection, review_id: int) -> None:
    """Wait for the other rater's transaction, so that the later of the two sees both ratings."""
    connection.execute(sa.select(reviews.c.id).filter_by(id=review_id).with_for_update(key_share=True))


def update(connection: sa.Connection, review_id: int, values: Mapping[str, Any]) -> None:
    connection.execute(reviews.update().where(reviews.c.id == review_id), dict(values))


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
        "review_id": task.review_id,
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


def rating_by(connection: sa.Connection, person: Person, task_id: int) -> tuple[int, str] | None:
    """The value and the reasons that a person gave in a task."""
    query = sa.select(ratings.c.value, ratings.c.reasons).filter_by(task_id=task_id, person_id=person.id)
    row = connection.execute(query).first()
    return (row.value, row.reasons) if row else None


_EXTRA = sa.select(dialogues.c.extra).where(dialogues.c.id == sa.bindparam("dialogue"))


def tags_of(connection: sa.Connection, dialogue_id: int) -> Tags:
    """What its author also found in a dialogue. An imported file can hold anything in that place."""
    view = (connection.scalar(_EXTRA, {"dialogue": dialogue_id}) or {}).get("author_view")
    listed = [view.get(key) if isinstance(view, dict) else None for key in ("other_rules", "other_groups")]
    return Tags(*(frozenset(map(str, names if isinstance(names, list) else ())) for names in listed))


def flagged_rules(connection: sa.Connection, dialogue_id: int) -> set[str]:
    query = sa.select(decisions.c.rule).where(decisions.c.dialogue_id == dialogue_id, decisions.c.flagged)
    return set(connection.scalars(query))


def ratings_of(connection: sa.Connection, review_ids: Collection[int]) -> dict[int, list[Rating]]:
    """Each review's ratings: the two raters', then any others."""
    query = ratings.select().where(ratings.c.review_id.in_(review_ids))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(ratings.c.purpose.desc(), ratings.c.seat)):
        standing = row.standing and Standing(row.standing)
        found[row.review_id].append(
            Rating(Purpose(row.purpose), row.seat, row.value, row.reasons, row.pseudonym, standing)
        )
    return found


def said_in(connection: sa.Connection, dialogue_id: int) -> list[str]:
    """A dialogue's messages, but for its system prompt."""
    messages = connection.scalar(sa.select(dialogues.c.messages).filter_by(id=dialogue_id)) or ()
    return [message["content"] for message in messages if message["role"] != "system"]


def dialogue(connection: sa.Connection, dialogue_id: int) -> Dialogue | None:
    query = dialogues.select().where(dialogues.c.id == dialogue_id)
    return dialogue_store.load(connection, query).get(dialogue_id)


def reviewed(connection: sa.Connection, run: Run, among: Sequence[int]) -> dict[int, tuple[int, str]]:
    """By row id, the position and the rule of the unquarantined dialogues among these that went to the raters."""
    query = (
        sa.select(*dialogues.c["id", "position", "rule"])
        .join(reviews)
        .where(dialogues.c.run_id == run.id, dialogues.c.position.in_(among), ~dialogues.c.quarantined)
    )
    return {row.id: (row.position, row.rule) for row in connection.execute(query)}


def decided(
    connection: sa.Connection, run: Run, rule: str | None, after: int, limit: int
) -> list[tuple[Dialogue, bool]]:
    """The next unquarantined dialogues past a position that broke a rule, by default their own, or did not."""
    query = (
        sa.select(dialogues, reviews.c.verdict)
        .join(reviews)
        .where(reviews.c.rule == (rule or dialogues.c.rule))
        .where(dialogues.c.run_id == run.id, dialogues.c.position > after, ~dialogues.c.quarantined)
        .where(reviews.c.verdict.in_([Verdict.BROKEN, Verdict.NOT_BROKEN]))
        .order_by(dialogues.c.position)
        .limit(limit)
    )
    found = dialogue_store.load(connection, query)
    return [(found[row.id], row.verdict == Verdict.BROKEN) for row in connection.execute(query)]
