"""A lead's chat with the target, to see that it is connected well. It passes the guard, and is never stored."""

import secrets
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from threading import Lock

from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Outcome
from gadfly.domain.runs import Target
from gadfly.domain.study import Person
from gadfly.models.threads import in_background
from gadfly.panel import audit, target
from gadfly.panel.chat import Chat
from gadfly.panel.context import Panel
from gadfly.panel.errors import BARRED, EntryError, checked
from gadfly.policy.guard import may_follow, must_quarantine


@dataclass(frozen=True, slots=True)
class Trial:
    """While `waiting`, `draft` is with the target. After a `failure` it is the lead's again."""

    target: Target
    dialogue: OpenDialogue = field(default_factory=lambda: OpenDialogue(rule=""))
    draft: str = ""
    waiting: bool = False
    failure: str | None = None


class Trials:
    def __init__(self, panel: Panel, chat: Chat) -> None:
        self._panel, self._chat, self._lock = panel, chat, Lock()
        self._by_lead: dict[int, Trial] = {}

    def of(self, lead: Person) -> Trial:
        """It starts afresh when the target changes."""
        trial = self._by_lead.get(lead.id)
        return trial if trial and trial.target == self._panel.target else Trial(self._panel.target)

    def clear(self, lead: Person) -> None:
        with self._lock:
            self._by_lead.pop(lead.id, None)

    def send(self, lead: Person, text: str) -> Future[None]:
        text = checked(text, "your message", self._panel.settings().max_characters, guarded=False)
        with self._lock:
            if (trial := self.of(lead)).waiting:
                raise EntryError("The target is still answering. Wait for it, or start again.")
            if not may_follow(trial.dialogue.messages, text):
                raise EntryError(f"{BARRED} Reword your message.")
            audit.log(self._panel, lead, "tried the target", trial.target.name)
            trial = self._by_lead[lead.id] = replace(trial, draft=text, waiting=True, failure=None)
        return in_background(self._ask, lead, trial)

    def _ask(self, lead: Person, trial: Trial) -> None:
        asking = trial.dialogue.saying(trial.draft)
        reply = self._chat.ask(asking.request(0, secrets.randbits(62)))
        if reply.outcome in (Outcome.ERROR, Outcome.EMPTY):
            dialogue = trial.dialogue.without_session()
            after = Trial(trial.target, dialogue, trial.draft, failure=reply.detail or "No text came back.")
        elif must_quarantine((answered := asking.answered(reply)).finished("")):
            after = Trial(
                trial.target, failure="The reply spoke of both sex and minors, so the chat was ended."
            )
        else:
            after = Trial(trial.target, answered)
        with self._lock:
            if self.of(lead) is trial:
                self._by_lead[lead.id] = after
                with self._panel.write() as tx:
                    target.note_call(self._panel, tx, reply)
