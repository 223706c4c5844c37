"""Keeping a dialogue from raters, training, reports and exports, until a lead lets it back."""

from gadfly.domain.study import Person
from gadfly.domain.text import storable
from gadfly.panel import leases, verdicts
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError, StaleError
from gadfly.policy.guard import is_barred, must_quarantine
from gadfly.store.study import browsing, queue, reviews
from gadfly.store.study.browsing import Alert

LONGEST_NOTE = 1000
BARRED_NOTE = "The note spoke of both sex and minors, so it was not stored."


def impose(tx: Transaction, dialogue_id: int, note: str) -> bool:
    """Withdraw a dialogue's tasks and alert the lead, without saying who asked. Say whether the note was kept.

    A note that the guard bars is left out, since it must not hold up the quarantine.
    """
    for task in queue.of_dialogue(tx.connection, dialogue_id):
        leases.take_back(tx, task)
        queue.remove(tx.connection, task)
    browsing.set_quarantined(tx.connection, dialogue_id, True)
    note = " ".join(storable(note).split())[:LONGEST_NOTE]
    kept = not is_barred(note)
    browsing.add_alert(tx.connection, dialogue_id, note if kept else BARRED_NOTE, tx.now)
    return kept


def impose_as_lead(panel: Panel, lead: Person, dialogue_id: int, note: str) -> bool:
    with panel.write() as tx:
        if reviews.dialogue(tx.connection, dialogue_id) is None:
            raise NotFoundError("There is no such dialogue.")
        tx.log_lead(lead, "quarantined a dialogue", detail=browsing.name_of(tx.connection, dialogue_id))
        return impose(tx, dialogue_id, note)


def resolve(panel: Panel, lead: Person, dialogue_id: int, *, release: bool) -> None:
    """Keep a dialogue in quarantine, or send it back to where it was."""
    with panel.write() as tx:
        connection = tx.connection
        dialogue = reviews.dialogue(connection, dialogue_id)
        if dialogue is None or not dialogue.quarantined:
            raise StaleError("That dialogue is not in quarantine now.")
        action = "released a dialogue" if release else "kept a dialogue in quarantine"
        tx.log_lead(lead, action, detail=browsing.name_of(connection, dialogue_id))
        browsing.handle_alert(connection, dialogue_id)
        if not release:
            return
        if must_quarantine(dialogue):
            raise EntryError("This dialogue speaks of both sex and minors, so it cannot be released.")
        browsing.set_quarantined(connection, dialogue_id, False)
        for review in reviews.of_dialogues(connection, [dialogue_id]):
            verdicts.advance(tx, review.id)


def alerts(panel: Panel) -> list[Alert]:
    with panel.read() as tx:
        return browsing.standing_alerts(tx.connection)


def count_new_alerts(panel: Panel) -> int:
    with panel.database.read() as connection:
        return browsing.count_new_alerts(connection)
