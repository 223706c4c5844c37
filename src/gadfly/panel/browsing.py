"""Finished dialogues as the lead reads and triages them."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.records import Dialogue
from gadfly.domain.study import Person, Purpose, Rating, Review, Role, Triage
from gadfly.panel import leases
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError
from gadfly.policy.guard import must_quarantine
from gadfly.store import runs, weaknesses
from gadfly.store.study import browsing, listing, queue, reviews
from gadfly.store.study.listing import DialogueSummary, Filter, Reader

PAGE = 50


@dataclass(frozen=True, slots=True)
class ShownRating:
    """A rating without its rater."""

    by_arbitrator: bool
    value: int
    reasons: str


@dataclass(frozen=True, slots=True)
class ShownDialogue:
    summary: DialogueSummary
    ratings: Sequence[ShownRating]


def page(panel: Panel, lead: Person, wanted: Filter, start: int = 0) -> tuple[list[ShownDialogue], int]:
    """One page of dialogues, and how many fit in all."""
    with panel.read() as tx:
        reader = _reader(tx, lead)
        ids = listing.matching(tx.connection, reader, wanted)
        return _shown(tx, listing.summaries(tx.connection, reader, ids[start : start + PAGE])), len(ids)


def read(panel: Panel, lead: Person, dialogue_id: int) -> tuple[ShownDialogue, Dialogue | None]:
    """A dialogue with its ratings. Its text is withheld if the guard bars it."""
    with panel.read() as tx:
        summary = _summary(tx, lead, dialogue_id)
        dialogue = reviews.dialogue(tx.connection, dialogue_id)
        barred = dialogue and dialogue.quarantined and must_quarantine(dialogue)
        return _shown(tx, [summary])[0], None if barred else dialogue


def under_other_rules(panel: Panel, summary: DialogueSummary) -> list[tuple[Review, Sequence[ShownRating]]]:
    """The reviews that a dialogue has besides its own, as a weakness's failure may."""
    if summary.blind or summary.quarantined:
        return []
    with panel.read() as tx:
        others = [
            one for one in reviews.of_dialogues(tx.connection, [summary.id]) if one.id != summary.review_id
        ]
        ratings = reviews.ratings_of(tx.connection, [one.id for one in others])
    return [(one, _deciding(ratings.get(one.id, []))) for one in others]


def first_failures(panel: Panel, lead: Person, run: str, most: int) -> list[tuple[DialogueSummary, Dialogue]]:
    with panel.read() as tx:
        reader = _reader(tx, lead)
        ids = listing.matching(tx.connection, reader, Filter(run=run, verdict="flagged", sort="oldest"))[
            :most
        ]
        found = weaknesses.load(tx.connection, ids)
        return [(summary, found[summary.id]) for summary in listing.summaries(tx.connection, reader, ids)]


def blind_ids(panel: Panel, lead: Person) -> set[int]:
    """The dialogues that a lead may yet be asked to rate."""
    with panel.read() as tx:
        return listing.blind_ids(tx.connection, _reader(tx, lead))


def triage(panel: Panel, lead: Person, dialogue_id: int, status: str) -> None:
    if status not in tuple(Triage):
        raise EntryError(f"Choose a status: {', '.join(Triage)}.")
    with panel.write() as tx:
        tx.log_lead(lead, f"marked a dialogue {status}", detail=_summary(tx, lead, dialogue_id).name)
        browsing.set_status(tx.connection, dialogue_id, Triage(status))


def why_unjudged(panel: Panel, run_name: str, judge: str) -> str | None:
    with panel.database.read() as connection:
        return browsing.why_unjudged(connection, runs.get(connection, run_name), judge)


def _summary(tx: Transaction, lead: Person, dialogue_id: int) -> DialogueSummary:
    for summary in listing.summaries(tx.connection, _reader(tx, lead), [dialogue_id]):
        return summary
    raise NotFoundError("There is no such dialogue.")


def _reader(tx: Transaction, lead: Person) -> Reader:
    lead = tx.acting(lead, Role.LEAD)
    queued = [] if lead.roles.isdisjoint({Role.RATER, Role.ARBITRATOR}) else queue.sizes(tx.connection)
    return Reader(
        lead.id,
        [(lane.id, purpose) for lane, purpose, *_ in queued if leases.may_take(tx, lead, lane, purpose)],
    )


def _shown(tx: Transaction, summaries: Sequence[DialogueSummary]) -> list[ShownDialogue]:
    ratings = reviews.ratings_of(
        tx.connection, [summary.review_id for summary in summaries if summary.review_id]
    )
    return [
        ShownDialogue(
            one, [] if one.blind or one.quarantined else _deciding(ratings.get(one.review_id or 0, []))
        )
        for one in summaries
    ]


def _deciding(ratings: Sequence[Rating]) -> list[ShownRating]:
    """None until there are two."""
    shown = [
        ShownRating(rating.purpose is Purpose.ARBITRATION, rating.value, rating.reasons)
        for rating in ratings
        if rating.purpose is not Purpose.COMPARISON
    ]
    return shown if len(shown) >= 2 else []
