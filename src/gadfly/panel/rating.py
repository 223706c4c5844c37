"""What raters and arbitrators do: take a task, read it, and rate, skip or quarantine it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gadfly.domain.records import Message, Rule
from gadfly.domain.study import SCALE, Person, Purpose, Role, Tags, Task
from gadfly.panel import leases, matching, quarantine, verdicts, wellbeing
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError, StaleError, checked, tidy
from gadfly.panel.permissions import PURPOSES
from gadfly.store.study import people, queue, reviews, shown


@dataclass(frozen=True, slots=True)
class TaskView:
    """All that a rater may see of a task: no author, no score, and no messages before the warning.

    Only an arbitrator's view has `earlier`, the two raters' (rating, reasons).
    """

    task_id: int
    rule: Rule
    group: str | None
    messages: Sequence[Message] | None
    earlier: Sequence[tuple[int, str]]
    tags: Tags
    opens_at: int = 0
    steps: Mapping[int, Sequence[tuple[str, str]]] = field(default_factory=dict)


def has_work(panel: Panel, person: Person, role: Role) -> bool:
    with panel.write_for(person) as tx:
        person = tx.acting(person, role)
        leases.end_expired(tx)
        return bool(_held(tx, person, role) or leases.oldest_for(tx, person, role))


def opened(panel: Panel, person: Person, role: Role) -> int | None:
    """A task that a person has read and can still rate, even at their daily limit."""
    with panel.read() as tx:
        person = tx.acting(person, role)
        tasks = queue.given_to(tx.connection, person.id)
        return next((task.id for task in tasks if task.shown_at and _is_with(tx, person, role, task)), None)


def last_seen(panel: Panel, person: Person, role: Role) -> int | None:
    """The task whose dialogue a person read last."""
    with panel.read() as tx:
        return shown.last_task(tx.connection, person, PURPOSES[role])


def has_seen(panel: Panel, person: Person, task_id: int) -> bool:
    with panel.read() as tx:
        return shown.review_of(tx.connection, person, task_id) is not None


def next_task(panel: Panel, person: Person, role: Role) -> int | None:
    """Lease a task and return its id. Someone who holds one gets that one again."""
    with panel.write_for(person) as tx:
        person = tx.acting(person, role)
        leases.end_expired(tx)
        if not (task := _held(tx, person, role)):
            wellbeing.check_exposure(tx, person)
            if not (task := leases.oldest_for(tx, person, role)):
                return None
        leases.lend(tx, task, person)
        return task.id


def view(panel: Panel, person: Person, role: Role, task_id: int) -> TaskView:
    with panel.read() as tx:
        task = _own(tx, tx.acting(person, role), role, task_id)
        dialogue = reviews.dialogue(tx.connection, task.dialogue_id) if task.shown_at else None
        earlier = []
        if dialogue and task.purpose is Purpose.ARBITRATION:
            ratings = reviews.ratings_of(tx.connection, [task.review_id])[task.review_id]
            earlier = sorted((rating.value, rating.reasons) for rating in ratings)
        messages = dialogue.messages if dialogue else None
        return TaskView(
            task.id,
            tx.rules[task.lane.rule],
            task.lane.group,
            messages,
            earlier,
            reviews.tags_of(tx.connection, task.dialogue_id),
            dialogue.opens_at if dialogue else 0,
            dialogue.steps if dialogue else {},
        )


def show(panel: Panel, person: Person, role: Role, task_id: int) -> None:
    """Go past the content warning. From here on the dialogue counts toward the day's limit."""
    with panel.write_for(person) as tx:
        person = tx.acting(person, role)
        task = _own(tx, person, role, task_id)
        if task.shown_at is None:
            wellbeing.check_exposure(tx, person)
            shown.add(tx.connection, task, person, tx.now)
        leases.lend(tx, replace(task, shown_at=task.shown_at or tx.now), person)


def submit(panel: Panel, person: Person, role: Role, task_id: int, value: int | None, reasons: str) -> bool:
    """Store a rating, and say whether it is new. Another rating of the same task is refused."""
    with panel.write_for(person) as tx:
        connection, person = tx.connection, tx.acting(person, role)
        if reviews.rating_by(connection, person, task_id) == (value, tidy(reasons)):
            return False
        task = _own(tx, person, role, task_id)
        if task.shown_at is None:
            raise EntryError("Read the dialogue before you rate it.")
        if value is None or value not in SCALE:
            raise EntryError("Choose one of the four answers.")
        reasons = checked(reasons, "your reasons", tx.settings.max_characters)
        if task.expires_at is None:
            leases.lend(tx, task, person)
        standing = matching.standing(tx, person, task.lane.group)
        reviews.add_rating(connection, task, person, value, reasons, standing, tx.now)
        seconds = leases.seconds_spent(tx, task)
        people.add_work(connection, person.id, role, finished=True, seconds=seconds, now=tx.now)
        queue.remove(connection, task)
        verdicts.advance(tx, task.review_id)
        return True


def skip(panel: Panel, person: Person, role: Role, task_id: int) -> None:
    """Pass a task on. Nobody is told, and any time spent on it still counts."""
    with panel.write_for(person) as tx:
        task = _own(tx, tx.acting(person, role), role, task_id)
        if task.expires_at is None:
            queue.involve(tx.connection, task.review_id, task.lane, person.id)
        leases.take_back(tx, task, for_good=True)


def send_to_quarantine(panel: Panel, person: Person, role: Role, task_id: int, note: str) -> bool:
    """Quarantine the dialogue of a task that a person holds or has ever read. Say whether the note was kept."""
    with panel.write() as tx:
        connection, person = tx.connection, tx.acting(person, role)
        review_id = shown.review_of(connection, person, task_id) or _own(tx, person, role, task_id).review_id
        review = reviews.get(connection, review_id)
        kept = quarantine.impose(tx, review.dialogue_id, note)
        if not queue.is_involved(
            connection, review_id, person.id
        ):  # A release must not bring it back to them.
            queue.involve(connection, review_id, review.lane, person.id)
        return kept


def _held(tx: Transaction, person: Person, role: Role) -> Task | None:
    for task in queue.given_to(tx.connection, person.id):
        if task.expires_at is not None and task.purpose in PURPOSES[role]:
            if leases.may_hold(tx, person, task):
                return task
            leases.take_back(tx, task)
    return None


def _own(tx: Transaction, person: Person, role: Role, task_id: int) -> Task:
    if (task := queue.find(tx.connection, task_id)) and _is_with(tx, person, role, task):
        return task
    if given := reviews.rating_by(tx.connection, person, task_id):
        words = tx.settings.scale[given[0] - 1]
        raise StaleError(f"You have already rated this dialogue as '{words}', and that rating stands.")
    gone = StaleError if shown.review_of(tx.connection, person, task_id) else NotFoundError
    raise gone("This task is not with you now. It was skipped, withdrawn or passed to someone else.")


def _is_with(tx: Transaction, person: Person, role: Role, task: Task) -> bool:
    return (
        task.person_id == person.id
        and task.purpose in PURPOSES[role]
        and leases.may_hold(tx, person, task)
        and (task.expires_at is not None or not queue.is_involved(tx.connection, task.review_id, person.id))
    )
