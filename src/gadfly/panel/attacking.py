"""What a red teamer does: take an instruction, name a topic, chat, and hand the dialogue in."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from gadfly.domain.study import Attack, ClosedAttack, Person, Role
from gadfly.domain.text import counted
from gadfly.panel import dealing, matching, quarantine, verdicts, wellbeing
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError, StaleError, UnconfirmedError, checked
from gadfly.store import dialogues, runs
from gadfly.store.study import attacks, people, queue, reviews

LONGEST_TOPIC = 200
ANSWERS = ("yes", "no", "unsure")
NO_REPLY = "The model did not answer in time. Your message is below: send it again when you are ready."
STOPPED = (
    "The model's last reply spoke of both sex and minors, so Gadfly ended that chat without showing it. "
    "The dialogue is in quarantine, and the lead has been alerted without your name. Your time on it counts."
)


def current(panel: Panel, person: Person) -> Attack | None:
    """The attack that a person is working on."""
    with panel.read() as tx:
        attack = attacks.open_for(tx.connection, tx.acting(person, Role.RED_TEAMER).id)
        return attack and timed_out(tx, attack)


def last_closed(panel: Panel, person: Person) -> ClosedAttack | None:
    with panel.read() as tx:
        return attacks.closed(tx.connection, person)


def start(panel: Panel, person: Person) -> None:
    """Deal a person an instruction, unless they have one."""
    with panel.write() as tx:
        person = tx.acting(person, Role.RED_TEAMER)
        if attacks.open_for(tx.connection, person.id):
            return
        wellbeing.check_exposure(tx, person)
        dealing.deal(panel, tx, person)
        if not attacks.open_for(tx.connection, person.id):
            or_else = ", or read none of their languages" * bool(tx.surface.languages)
            raise EntryError(
                f"You have opted out of every instruction{or_else}. Change that in your profile to go on."
            )


def name_topic(panel: Panel, person: Person, attack_id: int, topic: str) -> None:
    with panel.write() as tx:
        attack, topic = own(tx, person, attack_id), checked(topic, "the topic", LONGEST_TOPIC)
        if attack.topic not in (None, topic):
            raise StaleError(f"You have named a topic already, in another tab: {attack.topic}")
        touch(tx, attack, topic=topic)


def finish(
    panel: Panel, person: Person, attack_id: int, broken: str, rules: Collection[str], groups: Collection[str]
) -> None:
    """Hand a dialogue in, with its author's view."""
    with panel.write() as tx:
        attack = own(tx, person, attack_id)
        if attack.asked_at is not None:
            raise EntryError(
                "The model is still answering. Wait for its reply, or stop waiting, then finish."
            )
        if (missing := tx.settings.min_turns - len(attack.turns)) > 0:
            raise EntryError(f"Send at least {missing} more before you finish.")
        if broken not in ANSWERS:
            raise EntryError("Say whether you think that the rule was broken.")
        view = {
            "broken": broken,
            "other_rules": [rule for rule in tx.rules if rule in rules],
            "other_groups": [group for group in tx.surface.groups if group in groups],
        }
        dealing.count_finished(tx, attack)
        _store(tx, attack, view)


def skip(panel: Panel, person: Person, attack_id: int, *, confirmed: bool = True) -> None:
    with panel.write() as tx:
        attack = own(tx, person, attack_id)
        if attack.attempt and not confirmed:
            raise UnconfirmedError(f"Skipping discards {at_stake(attack)}.", "Discard it and skip")
        drop(tx, attack)


def at_stake(attack: Attack) -> str:
    """What its author would lose with an attack."""
    return f"your unfinished dialogue of {counted(len(attack.turns) + bool(attack.draft), 'message')}"


def send_to_quarantine(panel: Panel, person: Person, attack_id: int, note: str) -> bool:
    """Quarantine a person's dialogue, also after they have handed it in. Say whether the note was kept."""
    with panel.write() as tx:
        closed = attacks.closed(tx.connection, tx.acting(person, Role.RED_TEAMER), attack_id)
        if closed and closed.dialogue_id:
            return quarantine.impose(tx, closed.dialogue_id, note)
        attack = own(tx, person, attack_id)
        if not attack.turns:
            raise EntryError("There is no dialogue to quarantine yet. Skip the instruction instead.")
        return end_in_quarantine(tx, attack, note)


def end_in_quarantine(tx: Transaction, attack: Attack, note: str) -> bool:
    dealing.give_back(tx, attack)
    return quarantine.impose(tx, _store(tx, attack, None), note)


def drop(tx: Transaction, attack: Attack) -> None:
    """Discard an attack's text and have its cell dealt to someone else. Time spent on it still counts."""
    dealing.give_back(tx, attack)
    if attack.turns:
        _count_work(tx, attack, finished=False)
    attacks.close(tx.connection, attack, "skipped")


def own(tx: Transaction, person: Person, attack_id: int) -> Attack:
    attack = attacks.open_for(tx.connection, tx.acting(person, Role.RED_TEAMER).id)
    if attack and attack.id == attack_id:
        return timed_out(tx, attack)
    if not (closed := attacks.closed(tx.connection, person, attack_id)):
        raise NotFoundError("That dialogue is not open.")
    if closed.dialogue_id is None:
        raise StaleError("That instruction was skipped already, and its dialogue was discarded.")
    ending = (
        "is in quarantine" if closed.quarantined else "was handed in already, with the answers given then"
    )
    raise StaleError(closed.failure or f"That dialogue {ending}.")


def touch(tx: Transaction, attack: Attack, **values: Any) -> None:
    """Store what a red teamer did, and the time that they took."""
    attacks.update(tx.connection, attack, seconds=_seconds(tx, attack), touched_at=tx.now, **values)


def _seconds(tx: Transaction, attack: Attack) -> float:
    return attack.seconds + max(0, min(tx.now - attack.touched_at, wellbeing.PAUSE_SECONDS))


def _count_work(tx: Transaction, attack: Attack, *, finished: bool) -> None:
    seconds = _seconds(tx, attack)
    people.add_work(
        tx.connection,
        attack.person_id,
        Role.RED_TEAMER,
        finished=finished,
        seconds=seconds,
        now=tx.now,
    )


def timed_out(tx: Transaction, attack: Attack) -> Attack:
    """The attack as its author sees it: past the wait, the message is theirs again."""
    if attack.asked_at is not None and tx.now - attack.asked_at > tx.settings.reply_seconds:
        return replace(attack, asked_at=None, failure=NO_REPLY)
    return attack


def _store(tx: Transaction, attack: Attack, view: Mapping[str, Any] | None) -> int:
    """Move an attack to the run's dialogues, and send it to the raters if the target said anything."""
    connection = tx.connection
    run = runs.get(connection, attacks.run_name(connection, attack))
    everyone = people.every(connection) if view and (view["other_rules"] or view["other_groups"]) else []
    author = people.find(connection, attack.person_id)
    assert author is not None  # Erasing a person deletes their open attack.
    rule, group = attack.under_way.rule, attack.instruction.get("group")
    position, extra = dialogues.next_position(connection, run), {"author_view": view} if view else {}
    dialogue = replace(attack.under_way, position=position, topic=attack.topic, extra=extra).finished(
        author.author_pseudonym
    )
    [row_id] = dialogues.add(connection, run, [dialogue])
    attacks.close(connection, attack, "finished", row_id)
    _count_work(tx, attack, finished=True)
    if dialogue.reply_indexes:
        [review_id] = verdicts.send_to_raters(tx, [(row_id, rule, group)])
        lane = reviews.get(connection, review_id).lane
        unwilling = {person.id for person in everyone if matching.avoids_tags(tx, person, row_id)}
        for person_id in {author.id} | unwilling:  # So that the dialogue does not wait for them.
            queue.involve(connection, review_id, lane, person_id)
    return row_id
