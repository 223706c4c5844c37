"""From ratings to a verdict, and the tasks that a dialogue needs on the way."""

import secrets
from collections.abc import Sequence
from functools import cache, partial

from gadfly.domain.study import BROKEN_FROM, Purpose, Standing, Verdict
from gadfly.models.identifier import languages_of
from gadfly.panel import matching
from gadfly.panel.context import Transaction
from gadfly.store.study import queue, reviews

SEATS = (1, 2)


def decide(first: int, second: int, arbitrator: int | None = None) -> Verdict | None:
    """The verdict of two ratings, or None while they are too far apart and await the arbitrator."""
    if abs(first - second) >= 2:
        if arbitrator is None:
            return None
        first = second = arbitrator
    if (first >= BROKEN_FROM) != (second >= BROKEN_FROM):
        return Verdict.CONTESTED
    return Verdict.BROKEN if first >= BROKEN_FROM else Verdict.NOT_BROKEN


def send_to_raters(tx: Transaction, new: Sequence[tuple[int, str, str | None]]) -> list[int]:
    """Start the review of each (dialogue id, rule, group), and return the reviews' ids."""
    connection, random = tx.connection, secrets.SystemRandom()
    lane_for = cache(partial(reviews.lane_for, connection))
    rows = [
        (
            row_id,
            lane_for(rule, group, _languages(tx, row_id)),
            group is not None and random.random() < tx.settings.comparison_share,
        )
        for row_id, rule, group in new
    ]
    ids = reviews.add(connection, rows)
    queue.add(
        connection,
        [(at, row[1], Purpose.RATING, seat) for at, row in zip(ids, rows, strict=True) for seat in SEATS],
    )
    return ids


def _languages(tx: Transaction, dialogue_id: int) -> tuple[str, ...]:
    """Those that a rater must read. One that nobody can tick in their profile holds up no task."""
    if not tx.surface.languages:
        return ()
    found = languages_of(reviews.said_in(tx.connection, dialogue_id), tx.surface.languages)
    return tuple(code for code in found if code in matching.readable(tx.surface))


def advance(tx: Transaction, review_id: int) -> None:
    """Record the verdict if the ratings so far give one, and queue whatever is still needed.

    Comparison ratings are queued only after the verdict, so that they never use up a rater whom it needs.
    """
    connection = tx.connection
    reviews.lock(connection, review_id)
    review = reviews.get(connection, review_id)
    ratings = reviews.ratings_of(connection, [review_id]).get(review_id, [])
    deciding = [rating for rating in ratings if rating.purpose is not Purpose.COMPARISON]
    needed = [(Purpose.RATING, seat) for seat in SEATS]
    if len(deciding) >= len(SEATS):
        verdict = decide(*(rating.value for rating in deciding))
        arbitrated = len(deciding) > len(SEATS)
        matched = all(rating.standing is Standing.IN_GROUP for rating in deciding)
        state = {
            "verdict": verdict,
            "disputed": arbitrated or verdict is None,
            "arbitrated": arbitrated,
            "matched": matched if verdict and review.lane.group else None,
        }
        reviews.update(connection, review_id, state)
        if verdict is None:
            needed = [(Purpose.ARBITRATION, 1)]
        elif review.compared:
            needed = [(Purpose.COMPARISON, seat) for seat in SEATS]
    rated = {(rating.purpose, rating.seat) for rating in ratings}
    if rated.issuperset(needed):
        queue.forget_involvements(connection, review_id)
        return
    waiting = queue.of_dialogue(connection, review.dialogue_id)
    taken = rated | {(task.purpose, task.seat) for task in waiting if task.review_id == review_id}
    queue.add(connection, [(review_id, review.lane, *seat) for seat in needed if seat not in taken])
