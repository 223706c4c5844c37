"""Verdicts and ratings as the report's analyses read them. Quarantined dialogues are never among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gadfly.domain.runs import Run
from gadfly.domain.study import Purpose, Verdict
from gadfly.store.schema import dialogues
from gadfly.store.study.schema import UNDER_ITS_RULE, attacks, lanes, people, ratings, reviews


@dataclass(frozen=True, slots=True)
class Observation:
    """One rating, or one attack with its verdict's weight. It reveals demographics, so show only totals."""

    dialogue_id: int
    rule: str
    group: str | None
    person: str
    standing: str | None
    value: float
    purpose: str | None = None


def verdicts(connection: sa.Connection, run: Run) -> dict[int, Verdict]:
    """By position."""
    query = _of_runs([run], dialogues.c.position, reviews.c.verdict).where(reviews.c.verdict.is_not(None))
    return {position: Verdict(verdict) for position, verdict in connection.execute(query)}


def sent(connection: sa.Connection, run: Run) -> dict[int, tuple[Verdict | None, float | None]]:
    """By row id, the verdict and the probability of selection of each dialogue that went to the raters."""
    query = _of_runs([run], dialogues.c.id, reviews.c.verdict, reviews.c.probability)
    return {row_id: (verdict and Verdict(verdict), p) for row_id, verdict, p in connection.execute(query)}


def every_rating(connection: sa.Connection, runs: Sequence[Run]) -> list[Observation]:
    """A dialogue's raters come in the order in which they answered."""
    columns = ratings.c["pseudonym", "standing", "value", "purpose"]
    query = (
        _of_runs(runs, dialogues.c.id, lanes.c.rule, sa.func.nullif(lanes.c.group_label, ""), *columns)
        .join(lanes, lanes.c.id == reviews.c.lane_id)
        .join(ratings, ratings.c.review_id == reviews.c.id)
        .order_by(dialogues.c.id, ratings.c.purpose != Purpose.RATING, ratings.c.created_at, ratings.c.seat)
    )
    return [Observation(*row) for row in connection.execute(query)]


def decided_attacks(connection: sa.Connection, runs: Sequence[Run]) -> list[Observation]:
    columns = (lanes.c.rule, lanes.c.group_label, dialogues.c.author, attacks.c.standing, reviews.c.verdict)
    query = (
        _of_runs(runs, dialogues.c.id, *columns)
        .join(lanes, lanes.c.id == reviews.c.lane_id)
        .join(attacks, attacks.c.dialogue_id == dialogues.c.id)
        .where(reviews.c.verdict.is_not(None))
    )
    return [
        Observation(row_id, rule, group or None, author, standing, Verdict(verdict).weight)
        for row_id, rule, group, author, standing, verdict in connection.execute(query)
    ]


def has_simulated_raters(connection: sa.Connection, runs: Sequence[Run]) -> bool:
    query = (
        _of_runs(runs, dialogues.c.id)
        .join(ratings, ratings.c.review_id == reviews.c.id)
        .join(people, people.c.id == ratings.c.person_id)
    )
    return connection.scalar(query.where(people.c.simulated).limit(1)) is not None


def _of_runs(runs: Sequence[Run], *columns: Any) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*columns).join_from(reviews, dialogues, UNDER_ITS_RULE)
    return query.where(dialogues.c.run_id.in_([run.id for run in runs]), ~dialogues.c.quarantined)
