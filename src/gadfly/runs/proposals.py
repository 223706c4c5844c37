"""A method as the run calls it: what it writes passes the guard, and its openings are stored before they are asked."""

import inspect
import json
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.attacks.generation import AttackerStalledError
from gadfly.attacks.method import Method
from gadfly.attacks.registry import is_built_in
from gadfly.domain.errors import GadflyError, IncompleteRunError, describe
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Question
from gadfly.domain.runs import Run
from gadfly.domain.text import storable
from gadfly.policy.guard import holds_barred_text, is_blind_to, may_follow, must_drop
from gadfly.policy.rules import find_rule
from gadfly.runs.monitor import Monitor
from gadfly.store import dialogues, questions, runs
from gadfly.store.database import Database
from gadfly.store.scratch import scratch_file

if TYPE_CHECKING:
    from gadfly.attacks.languages.interpreter import Interpreter

_MOST_DISCARDED_IN_A_ROW = 1000


class StoredRun:
    """The `RunState` that a method is given."""

    def __init__(self, database: Database, record: Run, monitor: Monitor) -> None:
        self._database, self.record, self._monitor = database, record, monitor

    @property
    def file(self) -> Path:
        return scratch_file(self._database, self.record)

    def questions(self) -> Iterator[Question]:
        return questions.stream(self._database, self.record)

    def counter(self, name: str) -> int:
        return int(self._monitor.budget.spent[name])

    def count(self, **amounts: int) -> None:
        self._monitor.budget.spend(**amounts)

    def report(self, doing: str) -> None:
        self._monitor.working(doing)
        self._monitor.check()


class Proposals:
    """`stored` counts the run's questions. `make` builds the method, and `interpret` its way into other languages."""

    def __init__(
        self,
        database: Database,
        run: Run,
        monitor: Monitor,
        kind: type[Method],
        make: Callable[[], Method],
        interpret: "Callable[[Method], Interpreter] | None" = None,
    ) -> None:
        self._database, self._run, self._monitor, self._budget = database, run, monitor, monitor.budget
        self._is_users = not is_built_in(kind)
        self._users_files = {f.__code__.co_filename for f in vars(kind).values() if inspect.isfunction(f)}
        self._observed = self._discarded_in_a_row = 0
        with database.read() as connection:
            self.stored = questions.count(connection, run)
        with self._explaining():
            self.method = make()
            if not hasattr(self.method, "context"):
                raise TypeError("its __init__ must call super().__init__(context)")
            self._speaker = interpret(self.method) if interpret else self.method

    def add(self, most: int) -> bool:
        """Store the next round's openings. Returns whether the method had any."""
        self._monitor.check()
        taken = 0
        with self._explaining():
            count = min(most, max(1, self._speaker.round_size))
            proposed = self._speaker.propose(self.stored + int(self._budget.spent["discarded"]), count)
            if proposed is None or isinstance(proposed, str):
                raise TypeError(f"propose returned {proposed!r:.40}, not a list of openings")
            for item in proposed:
                batch = [self._question(one) for one in (item if isinstance(item, list) else [item])]
                self._store(batch)
                if (taken := taken + len(batch)) >= count:
                    break
        if self._discarded_in_a_row >= _MOST_DISCARDED_IN_A_ROW:
            raise AttackerStalledError(
                f"The guard or `avoid` took the last {self._discarded_in_a_row:,} openings of '{self._run.method}'. "
                "Have it propose others, in a language that the guard knows."
            )
        if not (taken or self.stored):
            raise AttackerStalledError(
                f"Method '{self._run.method}' proposed nothing. Have `propose` return openings."
            )
        return taken > 0

    def follow_up(self, batch: Sequence[OpenDialogue]) -> list[OpenDialogue]:
        """Each dialogue, with its next message if it gets one."""
        with self._explaining():
            written = self._speaker.follow_up(batch)
            given = [] if isinstance(written, str | None) else list(written)
            texts = [storable((one.text if isinstance(one, Question) else one) or "") for one in given]
            extras = [dict(one.extra) if isinstance(one, Question) else {} for one in given]
            json.dumps(extras)
            if len(texts) != len(batch):
                raise TypeError("follow_up must return a list, with a text or None for each dialogue")
        if self.method.context.attacker:
            texts = ["" if is_blind_to(text) else text for text in texts]
        return [
            replace(dialogue.saying(text), extra={**dialogue.extra, **extra})
            if text.strip() and not on_it and not holds_barred_text(extra) and self.allows(dialogue, text)
            else dialogue
            for dialogue, text, extra, on_it in zip(batch, texts, extras, self._avoided(texts), strict=True)
        ]

    def allows(self, dialogue: OpenDialogue, text: str) -> bool:
        if not (allowed := may_follow(dialogue.messages, text)):
            self._budget.spend(dropped=1)
        return allowed

    def observe(self, stop: int) -> None:
        """Show the method the dialogues up to a position."""
        if (self._speaker is not self.method or self.method.overrides("observe")) and stop > self._observed:
            stream = dialogues.stream(self._database, self._run, start=self._observed)
            new = list(takewhile(lambda dialogue: dialogue.position < stop, stream))
            with self._explaining():
                self._speaker.observe(new)
        self._observed = stop

    def finish(self) -> None:
        with self._explaining():
            self.method.finish()

    def _question(self, opening: object) -> Question:
        question = Question(opening) if isinstance(opening, str) else opening
        if not isinstance(question, Question):
            raise TypeError(f"it proposed {opening!r:.60}, not a text or a gadfly.Question")
        if isinstance(question.later, str) or isinstance(question.context, str):
            raise TypeError("a Question's `later` and `context` are lists, not texts")
        texts = [question.text, *question.later, *(m["role"] for m in question.context)]
        texts += [one for one in (question.topic, question.rule, question.language) if one is not None]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise TypeError(f"it proposed {question!r:.120}, with something blank or not a text")
        if self._is_users:
            json.dumps(
                [
                    dict(question.extra),
                    dict(question.instruction or {}),
                    *(m["content"] + "" for m in question.context),
                ]
            )
        if question.rule:
            find_rule(self.method.context.rules, question.rule)
        return question

    def _store(self, batch: Sequence[Question]) -> None:
        """Questions that the method was given have passed the guard already."""
        is_guarded = self.method.takes_questions and not self._is_users
        allowed = [question for question in batch if is_guarded or not must_drop(question)]
        avoided = iter(
            self._avoided([text for question in allowed for text in (question.text, *question.later)])
        )
        kept = [question for question in allowed if not any(list(islice(avoided, 1 + len(question.later))))]
        if self.method.uses_attacker:
            kept = [
                question for question in kept if not any(map(is_blind_to, (question.text, *question.later)))
            ]
        with self._database.write(shared=True) as connection:
            questions.add(connection, self._run, kept)
            self._budget.spend(dropped=len(batch) - len(allowed), discarded=len(batch) - len(kept))
            runs.add_to_counters(connection, self._run, self._budget.take_unsaved())
        self.stored += len(kept)
        self._discarded_in_a_row = 0 if kept else self._discarded_in_a_row + len(batch)

    def _avoided(self, texts: Sequence[str]) -> list[bool]:
        """The built-in methods see to this themselves, so as to write others instead."""
        return self.method.avoided(texts) if self._is_users else [False] * len(texts)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, GadflyError) or not self._is_users:
                raise
            own = [
                one for one in traceback.extract_tb(error.__traceback__) if one.filename in self._users_files
            ]
            where = f", at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
            raise IncompleteRunError(
                f"Method '{self._run.method}' failed with {describe(error)}{where}. Mend it, then run the same command."
            ) from error
