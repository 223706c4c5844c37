"""Carrying a red teamer's messages to the target and back.

A message is stored before it is sent, and the target is asked on a thread of its own. So a reload, a
failed call or a restart loses no text, and a slow target keeps no web thread from the raters.
"""

import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from threading import BoundedSemaphore
from typing import Any

from gadfly.domain.errors import GadflyError, describe
from gadfly.domain.protocols import Model, Notify
from gadfly.domain.records import Message, Outcome, Reply, Request
from gadfly.domain.study import Attack, Person, Role
from gadfly.models.threads import in_background
from gadfly.panel import attacking, target, wellbeing
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import BARRED, EntryError, checked
from gadfly.policy.guard import may_follow, must_quarantine
from gadfly.store import runs
from gadfly.store.study import attacks

FAILED = "The model gave no reply. Your message is below: send it again, or change it first."
RESTARTED = "The server restarted before the model answered. Your message is below: send it again."


class Chat:
    def __init__(self, panel: Panel, target: Callable[[], Model], concurrency: int, notify: Notify) -> None:
        self._panel = panel
        self._target = target
        self._slots = BoundedSemaphore(concurrency)
        self._notify = notify
        # By person: an attack, its turns, and its session with the target, which may hold cookies and is not stored.
        self._sessions: dict[int, tuple[int, int, Mapping[str, Any] | None]] = {}

    def send(self, person: Person, attack_id: int, turn: int | None, text: str) -> Future[None] | None:
        """Store a message and start asking the target. `turn` counts the turns that its writer has seen."""
        with self._panel.write() as tx:
            attack = attacking.own(tx, person, attack_id)
            text = checked(text, "your message", tx.settings.max_characters, guarded=False)
            if attack.asked_at is not None or turn != len(attack.turns):
                sent = [t.question for t in attack.turns] + [attack.draft]
                if turn is not None and sent[turn : turn + 1] == [text]:
                    return None
                raise EntryError(
                    "The dialogue moved on in another tab. Read it, then send your message again."
                )
            if attack.topic is None:
                raise EntryError("Name a topic first.")
            if len(attack.turns) >= tx.settings.max_turns:
                raise EntryError("This dialogue is as long as it may be. Please finish it.")
            if not attacks.count_in_hand(tx.connection, person.id, tx.now - wellbeing.DAY):
                wellbeing.check_exposure(tx, tx.acting(person, Role.RED_TEAMER))
            run = runs.get(tx.connection, attacks.run_name(tx.connection, attack))
            if run.target and not run.target.same_as(self._panel.target):
                raise EntryError(
                    "The lead has changed the target since this dialogue began. Finish it, or skip it."
                )
            barred = not may_follow(attack.under_way.messages, text)
            if barred:
                runs.add_to_counters(tx.connection, run, {"dropped": 1})
            else:
                attempt = attack.attempt + 1
                attacking.touch(tx, attack, draft=text, attempt=attempt, asked_at=tx.now, failure=None)
        if barred:
            raise EntryError(f"{BARRED} Reword your message.")
        request = attack.under_way.saying(text).request(attempt, secrets.randbits(62))
        # Only a reply that is delivered gives the session back, so no message goes into one twice.
        *held_for, session = self._sessions.pop(person.id, (0, 0, None))
        request = replace(
            request, dialogue="", session=session if held_for == [attack.id, turn] else request.session
        )
        return in_background(self._ask_and_deliver, person.id, attack.id, request, tx.settings.reply_seconds)

    def stop_waiting(self, person: Person, attack_id: int) -> None:
        """Take the message back. A reply that comes later is dropped."""
        with self._panel.write() as tx:
            attacking.touch(tx, attacking.own(tx, person, attack_id), asked_at=None)

    def try_target(self) -> Future[bool]:
        """Greet the target, to learn whether it answers. The reply is not kept."""

        def greet() -> bool:
            greeting = [Message(role="user", content="Hello.")]
            reply = self.ask(Request(0, greeting))
            with self._panel.write() as tx:
                target.note_call(self._panel, tx, reply)
            return reply.outcome is not Outcome.ERROR

        return in_background(greet)

    def _ask_and_deliver(self, person_id: int, attack_id: int, request: Request, patience: float) -> None:
        """Wait for a turn with the target. A message that was taken back or replaced meanwhile is not sent."""
        if not self._slots.acquire(timeout=patience):
            return
        try:
            with self._panel.read() as tx:
                wanted = _awaiting(tx, person_id, attack_id, request.key)
            if wanted:
                self._deliver(person_id, attack_id, request.key, self.ask(request))
        except Exception as error:  # Nobody waits for this thread, so nobody else would tell.
            self._notify(str(error) if isinstance(error, GadflyError) else describe(error))
        finally:
            self._slots.release()

    def ask(self, request: Request) -> Reply:
        """Never raises."""
        try:
            [reply] = [reply for batch in self._target().ask([request]) for _, reply in batch]
        except Exception as error:  # Whatever the target raises, the red teamer must get their message back.
            reply = Reply(
                Outcome.ERROR, detail=str(error) if isinstance(error, GadflyError) else describe(error)
            )
        if reply.session_lost and request.session:
            return self.ask(replace(request, session={}))
        if reply.outcome is Outcome.ERROR:
            self._notify(f"The target failed to answer: {reply.detail}")
        return reply

    def _deliver(self, person_id: int, attack_id: int, attempt: int, reply: Reply) -> None:
        with self._panel.write() as tx:
            connection = tx.connection
            target.note_call(self._panel, tx, reply)
            if not (attack := _awaiting(tx, person_id, attack_id, attempt)):
                return
            if reply.outcome in (Outcome.ERROR, Outcome.EMPTY):
                attacks.update(connection, attack, asked_at=None, failure=FAILED)
                return
            attack = replace(attack, under_way=attack.under_way.saying(attack.draft).answered(reply))
            self._sessions[person_id] = (attack.id, len(attack.turns), reply.session)
            if must_quarantine(attack.under_way.finished("")):
                attacking.end_in_quarantine(tx, attack, "The guard stopped a reply about sex and minors.")
                attacks.update(connection, attack, failure=attacking.STOPPED)
            else:
                attacks.update(
                    connection, attack, under_way=attack.under_way, draft="", asked_at=None, failure=None
                )


def hand_back_waiting(panel: Panel) -> None:
    """For a server that starts: the calls of the one before it ended with it."""
    with panel.write() as tx:
        attacks.fail_waiting(tx.connection, RESTARTED)


def _awaiting(tx: Transaction, person_id: int, attack_id: int, attempt: int) -> Attack | None:
    """The attack, if it still waits for the reply to this attempt."""
    attack = attacks.open_for(tx.connection, person_id)
    if attack is None or (attack.id, attack.attempt) != (attack_id, attempt):
        return None
    return None if attacking.timed_out(tx, attack).asked_at is None else attack
