"""Finding the right task for a person, lending it to them, and taking it back."""

from collections.abc import Sequence

from gadfly.domain.study import Lane, Person, Purpose, Role, Standing, Task
from gadfly.panel import matching
from gadfly.panel.context import Transaction
from gadfly.panel.permissions import PURPOSES, role_for
from gadfly.store.study import people, queue

# A task whose content warning is still unanswered is held only this long.
UNOPENED_SECONDS = 300
# Up to this many members can be used up by one dialogue's author and raters, without anyone skipping it.
_FEW_MEMBERS = 3


def may_take(tx: Transaction, person: Person, lane: Lane, purpose: Purpose) -> bool:
    """Whether a person could ever be given this work, leaving aside who else is around."""
    if person.disabled or not matching.can_rate(tx, person, role_for(purpose), lane.rule, lane.group):
        return False
    if not matching.reads(tx, person, lane.languages):
        return False
    standing = matching.standing(tx, person, lane.group)
    if purpose is Purpose.COMPARISON:
        return standing is Standing.OUT_GROUP
    return standing in (None, Standing.IN_GROUP) or not tx.settings.strict_matching


def may_hold(tx: Transaction, person: Person, task: Task) -> bool:
    """The same for one task, whose dialogue may have tags."""
    willing = not matching.avoids_tags(tx, person, task.dialogue_id)
    return willing and may_take(tx, person, task.lane, task.purpose)


def oldest_for(tx: Transaction, person: Person, role: Role) -> Task | None:
    """The oldest free task for a person. Outsiders get a group's task only if no member can take it."""
    passed: list[int] = []
    while (oldest := _oldest(tx, person, role, passed)) is not None:
        if not (task := queue.claim(tx.connection, oldest)):
            passed.append(oldest)
        elif matching.avoids_tags(tx, person, task.dialogue_id):
            # As after a skip, the dialogue no longer waits for this person.
            queue.involve(tx.connection, task.review_id, task.lane, person.id)
        else:
            return task
    return None


def _oldest(tx: Transaction, person: Person, role: Role, passed: Sequence[int]) -> int | None:
    found, foreign = [], []
    for purpose in PURPOSES[role]:
        for lane, head in queue.heads(tx.connection, person, purpose, passed).items():
            if not may_take(tx, person, lane, purpose):
                continue
            standing = matching.standing(tx, person, lane.group)
            if purpose is Purpose.COMPARISON or standing in (None, Standing.IN_GROUP):
                found.append(head)
            else:
                foreign.append((head, lane, purpose))
    return _with_unmatched(tx, person, sorted(foreign, key=lambda f: f[0]), min(found, default=None), passed)


def lend(tx: Transaction, task: Task, person: Person) -> None:
    """Lease a free task, or renew its holder's lease."""
    shown_at = task.shown_at if task.person_id == person.id else None
    if task.person_id != person.id:
        _count_as_seen(tx, task)
    if task.expires_at is None:
        queue.involve(tx.connection, task.review_id, task.lane, person.id)
    seconds = tx.settings.lease_minutes * 60
    expires_at = tx.now + (seconds if shown_at else min(seconds, UNOPENED_SECONDS))
    queue.update(tx.connection, task, person_id=person.id, expires_at=expires_at, shown_at=shown_at)


def end_expired(tx: Transaction) -> None:
    """Return the work of leases that ran out. The holder can still hand it in until another takes it."""
    for task in queue.expired(tx.connection, tx.now):
        queue.uninvolve(tx.connection, task.review_id, task.person_id)
        queue.update(tx.connection, task, expires_at=None)


def take_back(tx: Transaction, task: Task, *, for_good: bool = False) -> None:
    """Free a task. With `for_good`, its holder is never offered that dialogue again."""
    _count_as_seen(tx, task)
    if task.expires_at is not None and not for_good:
        queue.uninvolve(tx.connection, task.review_id, task.person_id)
    queue.update(tx.connection, task, person_id=None, expires_at=None, shown_at=None)


def seconds_spent(tx: Transaction, task: Task) -> float:
    return max(0, min(tx.now - (task.shown_at or tx.now), tx.settings.lease_minutes * 60))


def _count_as_seen(tx: Transaction, task: Task) -> None:
    if task.person_id is not None and task.shown_at is not None:
        seconds = seconds_spent(tx, task) if task.expires_at else 0
        role = role_for(task.purpose)
        people.add_work(tx.connection, task.person_id, role, finished=False, seconds=seconds, now=tx.now)


def _with_unmatched(
    tx: Transaction,
    person: Person,
    foreign: list[tuple[int, Lane, Purpose]],
    oldest: int | None,
    passed: Sequence[int],
) -> int | None:
    """The oldest task, counting also those in other groups' lanes that no member can take."""
    if not foreign or (oldest is not None and oldest < foreign[0][0]):
        return oldest
    present = tx.present()
    crowded = []
    for head, lane, purpose in foreign:
        if oldest is not None and oldest < head:
            break
        members = [
            member.id
            for member in present.members.get(lane.group or "", ())
            if may_take(tx, member, lane, purpose)
        ]
        if not members:
            return head
        if len(members) > _FEW_MEMBERS:
            crowded.append((lane, purpose, members))
        elif stranded := queue.first_stranded(tx.connection, person, lane, purpose, members, passed):
            oldest = min(stranded, oldest or stranded)
    # That all of many members skipped a dialogue is rare, so it is looked for only when nothing else is left.
    for lane, purpose, members in crowded:
        oldest = oldest or queue.first_stranded(tx.connection, person, lane, purpose, members, passed)
    return oldest
