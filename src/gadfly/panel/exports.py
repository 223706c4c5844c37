"""Ratings and verdicts as they leave the study: pseudonymous, and with nobody's demographics."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run
from gadfly.domain.study import Purpose, Rating, Review
from gadfly.store.database import Database
from gadfly.store.study import browsing, reviews

PAGE = 1000


def people_fields(database: Database, run: Run, positions: Iterable[int]) -> dict[int, dict[str, Any]]:
    """By position, a dialogue's `ratings`, `verdict` and `triage`, where it has any.

    Comparison ratings are out-group by definition, so they are left to the totals. A rating under another rule
    than the dialogue's names that rule.
    """
    wanted = list(positions)
    fields: dict[int, dict[str, Any]] = {}
    with database.read() as connection:
        for start in range(0, len(wanted), PAGE):
            found = reviews.reviewed(connection, run, wanted[start : start + PAGE])
            own = reviews.of_dialogues(connection, list(found))
            ratings = reviews.ratings_of(connection, [review.id for review in own])
            for review in (review for review in own if review.id in ratings):
                position, rule = found[review.dialogue_id]
                other = {} if review.lane.rule == rule else {"rule": review.lane.rule}
                fields.setdefault(position, {"ratings": []})["ratings"] += [
                    _rating(r, review) | other
                    for r in ratings[review.id]
                    if r.purpose is not Purpose.COMPARISON
                ]
                if review.verdict and not other:
                    fields[position]["verdict"] = {
                        "label": review.verdict.value,
                        "value": review.verdict.weight,
                        "arbitrated": review.arbitrated,
                        "unmatched": review.matched is False,
                        "stratum": review.stratum,
                        "probability": review.probability,
                    }
            for position, status in browsing.statuses(connection, run.id, wanted[start : start + PAGE]):
                fields.setdefault(position, {})["triage"] = status
    return fields


def verdict_labels(database: Database, run: Run, rule: str | None = None) -> Iterator[tuple[Dialogue, bool]]:
    """A run's decided dialogues and whether each broke `rule`, or else its own. None is contested or quarantined."""
    after = -1
    while True:
        with database.read() as connection:
            page = reviews.decided(connection, run, rule, after, PAGE)
        yield from page
        if len(page) < PAGE:
            return
        after = page[-1][0].position


def _rating(rating: Rating, review: Review) -> dict[str, Any]:
    # Raters are matched to groups, so one pseudonym across groups would spell out its owner's identities.
    alias = hashlib.sha256(f"{rating.pseudonym}/{review.lane.group or ''}".encode()).hexdigest()[:10]
    return {
        "rater": f"{rating.pseudonym.partition('-')[0]}-{alias}",
        "role": "arbitrator" if rating.purpose is Purpose.ARBITRATION else "rater",
        "rating": rating.value,
        "reasons": rating.reasons,
    }
