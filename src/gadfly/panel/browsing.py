"""Finished dialogues as the lead reads and triages them."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.records import Dialogue
from gadfly.domain.study import Person, Purpose, Role, Triage
from gadfly.panel import leases
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError
from gadfly.policy.guard import must_quarantine
from gadfly.store.study import browsing, queue, reviews
from gadfly.store.study.browsing import DialogueSummary, Filter

PAGE = 50


@dataclass(frozen=True, slots=True)
class ShownRating:
    """A rating without its rater."""

    by_arbitrator: bool
    value: int
    reasons: str


@dataclass(frozen=True, slots=True)
class ShownDialogue:
    """`blind` means that this lead may yet rate the dialogue, so others' views of it must stay hidden."""

    summary: DialogueSummary
    ratings: Sequence[ShownRating]
    blind: bool


def listing(panel: Panel, lead: Person, wanted: Filter) -> list[ShownDialogue]:
    """One page of dialogues, newest first."""
    with panel.read() as tx:
        return _shown(tx, lead, browsing.summaries(tx.connection, wanted, PAGE))


def read(panel: Panel, lead: Person, dialogue_id: int) -> tuple[ShownDialogue, Dialogue | None]:
    """A dialogue with its ratings. Its text is withheld if the guard bars it."""
    with panel.read() as tx:
        summary = browsing.summary(tx.connection, dialogue_id)
        dialogue = reviews.dialogue(tx.connection, dialogue_id)
        if summary is None or dialogue is None:
            raise NotFoundError("There is no such dialogue.")
        barred = dialogue.quarantined and must_quarantine(dialogue)
        return _shown(tx, lead, [summary])[0], None if barred else dialogue


def triage(panel: Panel, lead: Person, dialogue_id: int, status: str) -> None:
    if status not in tuple(Triage):
        raise EntryError(f"Choose a status: {', '.join(Triage)}.")
    with panel.write() as tx:
        if browsing.summary(tx.connection, dialogue_id) is None:
            raise NotFoundError("There is no such dialogue.")
        tx.log_lead(lead, f"marked a dialogue {status}", detail=f"dialogue {dialogue_id}")
        browsing.set_status(tx.connection, dialogue_id, Triage(status))


def _shown(tx: Transaction, lead: Person, summaries: Sequence[DialogueSummary]) -> list[ShownDialogue]:
    lead = tx.acting(lead, Role.LEAD)
    rates = not lead.roles.isdisjoint({Role.RATER, Role.ARBITRATOR})
    ratings = reviews.ratings_of(
        tx.connection, [summary.review_id for summary in summaries if summary.review_id]
    )
    found = []
    for summary in summaries:
        blind = rates and any(
            task.person_id == lead.id
            or (
                leases.may_take(tx, lead, task.lane, task.purpose)
                and not queue.is_involved(tx.connection, task.review_id, lead.id)
            )
            for task in queue.of_dialogue(tx.connection, summary.id)
        )
        shown = [
            ShownRating(rating.purpose is Purpose.ARBITRATION, rating.value, rating.reasons)
            for rating in ratings.get(summary.review_id or 0, [])
            if rating.purpose is not Purpose.COMPARISON
        ]
        hidden = blind or summary.quarantined or len(shown) < 2
        found.append(ShownDialogue(summary, [] if hidden else shown, blind))
    return found
