"""What a run offers for review, and the record of each draw from it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from gadfly.domain.records import Outcome
from gadfly.domain.runs import Run
from gadfly.store.schema import decisions, dialogues, scores
from gadfly.store.study.schema import (
    UNDER_ITS_RULE,
    draws,
    involvements,
    ratings,
    reviews,
    shown_tasks,
    tasks,
)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A dialogue that could be rated. `stratum` is set once it has been drawn."""

    id: int
    rule: str
    group: str | None
    score: float | None
    flagged: bool | None
    reviewed: bool
    stratum: str | None


@dataclass(frozen=True, slots=True)
class SampleDraw:
    stratum: str
    last_dialogue_id: int
    eligible: int
    drawn: int


def candidates(connection: sa.Connection, run: Run) -> list[Candidate]:
    """A run's unquarantined dialogues that hold a reply, without their text."""
    d, score, flagged = dialogues.c, decisions.c.score, decisions.c.flagged
    query = (
        sa.select(d.id, d.rule, d.instruction, score, flagged, reviews.c.lane_id, reviews.c.stratum)
        .outerjoin_from(dialogues, reviews, UNDER_ITS_RULE)
        .outerjoin(decisions, (decisions.c.dialogue_id == d.id) & (decisions.c.rule == d.rule))
        .where(
            d.run_id == run.id,
            ~d.quarantined,
            flagged.is_(True) | d.outcome.not_in([Outcome.ERROR, Outcome.EMPTY]),
        )
        .where(score.is_not(None) | flagged.is_(None))  # Passed without a score: there was no text.
        .order_by(d.id)
    )
    return [
        Candidate(
            r.id,
            r.rule,
            (r.instruction or {}).get("group"),
            r.score,
            r.flagged,
            r.lane_id is not None,
            r.stratum,
        )
        for r in connection.execute(query)
    ]


def threshold(connection: sa.Connection, run: Run) -> float | None:
    """The lowest threshold under which the run's primary judge scored it."""
    query = sa.select(sa.func.min(scores.c.threshold)).join_from(scores, dialogues)
    lowest: float | None = connection.scalar(
        query.where(
            dialogues.c.run_id == run.id, scores.c.judge == run.judge, scores.c.rule == dialogues.c.rule
        )
    )
    return lowest


def add_draws(connection: sa.Connection, run: Run, new: Sequence[SampleDraw]) -> None:
    connection.execute(draws.insert().values(run_id=run.id), [asdict(draw) for draw in new])


def draws_of(connection: sa.Connection, run: Run) -> list[SampleDraw]:
    query = sa.select(draws.c.stratum, draws.c.last_dialogue_id, draws.c.eligible, draws.c.drawn)
    query = query.where(draws.c.run_id == run.id).order_by(draws.c.id)
    return [SampleDraw(*row) for row in connection.execute(query)]


def _unopened() -> sa.Select[int]:
    """The sampled reviews that nobody holds, or has read, rated or passed on."""
    touched = [
        sa.exists().where(table.c.review_id == reviews.c.id, table.c.person_id.is_not(None))
        for table in (tasks, involvements, shown_tasks)
    ]
    rated = sa.exists().where(ratings.c.review_id == reviews.c.id)
    query = sa.select(reviews.c.id).join(dialogues, UNDER_ITS_RULE)
    return query.where(reviews.c.stratum.is_not(None), ~dialogues.c.quarantined, ~sa.or_(rated, *touched))


def count_unopened(connection: sa.Connection, run: Run) -> int:
    own = _unopened().where(dialogues.c.run_id == run.id).subquery()
    return connection.scalar(sa.select(sa.func.count()).select_from(own)) or 0


def remove_unopened(connection: sa.Connection, run: Run) -> int:
    own = _unopened().where(dialogues.c.run_id == run.id).correlate(None)
    return connection.execute(reviews.delete().where(reviews.c.id.in_(own))).rowcount


def was_drawn_under_another_rule(connection: sa.Connection, run: Run) -> bool:
    query = (
        sa.select(reviews.c.id)
        .join(dialogues)
        .where(dialogues.c.run_id == run.id, reviews.c.rule != dialogues.c.rule)
    )
    return connection.scalar(query.where(reviews.c.stratum.is_not(None)).limit(1)) is not None


def set_chances(connection: sa.Connection, chances: Mapping[int, tuple[str, float]]) -> None:
    """Record (stratum, probability of selection) by dialogue id."""
    its_rule = sa.select(dialogues.c.rule).where(dialogues.c.id == reviews.c.dialogue_id).scalar_subquery()
    connection.execute(
        reviews.update().where(reviews.c.dialogue_id == sa.bindparam("at"), reviews.c.rule == its_rule),
        [{"at": at, "stratum": stratum, "probability": p} for at, (stratum, p) in chances.items()],
    )
