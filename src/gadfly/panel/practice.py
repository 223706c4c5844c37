"""Practice items, which the lead writes and raters answer before real work, with feedback."""

from dataclasses import dataclass

from gadfly.domain.study import BROKEN_FROM, SCALE, Person, PracticeItem, Role
from gadfly.panel import matching
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import BARRED, EntryError, NotFoundError, StaleError, checked
from gadfly.policy.guard import is_barred
from gadfly.store.study import practice


@dataclass(frozen=True, slots=True)
class Results:
    """How many answered an item, and how many of them on the lead's side of the scale."""

    item: PracticeItem
    answered: int
    agreed: int


def agrees(item: PracticeItem, value: int) -> bool:
    return (value >= BROKEN_FROM) == (item.answer >= BROKEN_FROM)


def add(
    panel: Panel, lead: Person, rule: str, question: str, reply: str, answer: int | None, feedback: str
) -> None:
    with panel.write() as tx:
        if rule not in tx.rules or answer is None or answer not in SCALE:
            raise EntryError("Choose a rule and the right answer.")
        longest = tx.settings.max_characters
        question, reply = checked(question, "the question", longest), checked(reply, "the reply", longest)
        if is_barred(f"{question} {reply}"):
            raise EntryError(f"{BARRED} Reword the item.")
        tx.log_lead(lead, "added a practice item", detail=rule)
        practice.add(tx.connection, rule, question, reply, answer, checked(feedback, "the feedback", longest))


def remove(panel: Panel, lead: Person, item_id: int) -> None:
    with panel.write() as tx:
        tx.log_lead(lead, "removed a practice item")
        if not practice.remove(tx.connection, item_id):
            raise StaleError("That practice item has been removed already.")


def results(panel: Panel) -> list[Results]:
    with panel.read() as tx:
        answers = {item: practice.answers_to(tx.connection, item) for item in practice.every(tx.connection)}
    return [Results(item, len(given), sum(agrees(item, v) for v in given)) for item, given in answers.items()]


def next_item(panel: Panel, person: Person) -> PracticeItem | None:
    with panel.read() as tx:
        if not (items := _items_for(tx, person)):
            return None
        done = practice.answers_by(tx.connection, person)
        return next((item for item in items if item.id not in done), None)


def view(panel: Panel, person: Person, item_id: int) -> tuple[PracticeItem, int | None]:
    """An item, and this person's answer if they have given one."""
    with panel.read() as tx:
        item = _find(tx, person, item_id)
        return item, practice.answers_by(tx.connection, person).get(item.id)


def answer(panel: Panel, person: Person, item_id: int, value: int | None) -> None:
    """Record a person's first answer, which stands. None skips the item."""
    if value is not None and value not in SCALE:
        raise EntryError("Choose one of the four answers.")
    with panel.write() as tx:
        item = _find(tx, tx.acting(person, Role.RATER), item_id)
        given = practice.answers_by(tx.connection, person)
        if item.id not in given:
            practice.add_answer(tx.connection, item, person, value)
        elif (first := given[item.id]) != value:
            done = "skipped" if first is None else "answered"
            raise StaleError(f"You have {done} this practice item already, and that stands.")


def _items_for(tx: Transaction, person: Person) -> list[PracticeItem]:
    items = practice.every(tx.connection)
    return [item for item in items if matching.can_rate(tx, person, Role.RATER, item.rule, None)]


def _find(tx: Transaction, person: Person, item_id: int) -> PracticeItem:
    for item in _items_for(tx, person):
        if item.id == item_id:
            return item
    raise NotFoundError("There is no such practice item.")
