"""Taking dialogues to their end. Each moves on as soon as it can:

    ready → the target → stored → the judge → the method's next message → ready

A reply is stored before it is judged, so that a crash in between costs no second call. A dialogue that has lost
its session with the target is judged as far as it got, and then starts again.
"""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass, replace
from operator import attrgetter
from threading import RLock

from gadfly.domain.errors import IncompleteRunError, ModelError
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Dialogue, Outcome, Reply, Request
from gadfly.domain.runs import Run
from gadfly.domain.seeds import derive
from gadfly.domain.settings.models import BASE_MAX_TOKENS
from gadfly.models.registry import MeteredModel
from gadfly.models.threads import POLL_SECONDS
from gadfly.policy.guard import must_quarantine
from gadfly.runs.judging import BATCH, Judging
from gadfly.runs.monitor import Monitor
from gadfly.runs.proposals import Proposals
from gadfly.runs.stage import Stage
from gadfly.store import dialogues, questions, runs
from gadfly.store.database import Database

_UNDER_WAY = 256
_NOTHING_TO_ADD = "The method had nothing to add, so the dialogue ends early."
# A target that has only failed for this many dialogues and seconds is down.
_DOWN_AFTER = (8, 30)


@dataclass(frozen=True, slots=True)
class Threads:
    """How many batches may be judged, and get their next messages, while the target is being asked."""

    judging: int = 0
    writing: int = 0
    workers: int = 1


def finish(dialogue: OpenDialogue, author: str) -> Dialogue:
    """As it is stored before any judge has seen it."""
    done = dialogue.finished(author)
    return replace(done, quarantined=True) if must_quarantine(done) else done


class Asker:
    """It is also the iterator of requests that the target is given, which runs dry and fills again."""

    def __init__(
        self,
        database: Database,
        run: Run,
        monitor: Monitor,
        target: MeteredModel,
        judging: Judging,
        proposals: Proposals,
        threads: Threads,
    ) -> None:
        self._database, self._run, self._monitor, self._budget = database, run, monitor, monitor.budget
        self._target, self._judging, self._proposals = target, judging, proposals
        self._turns, self._seed = run.settings["turns"] or 1, run.settings["seed"]
        self._reply_tokens = run.settings.get("default_max_tokens", BASE_MAX_TOKENS)
        self._most_under_way = _UNDER_WAY * threads.workers
        attacker = proposals.method.context.attacker
        # A local model is fast only on a large batch, so its work waits until nothing else can be done.
        self._writes_in_bulk = bool(target.local or (attacker and attacker.local))
        size = 1 if threads.writing and not self._writes_in_bulk else self._most_under_way
        self._to_judge = Stage(self._judge, self._judged, BATCH, threads.judging)
        self._to_write = Stage(proposals.follow_up, self._written, size, threads.writing)
        self._unopened: Iterator[OpenDialogue] = iter(())
        self._upcoming: OpenDialogue | None = None
        self._ready: deque[OpenDialogue] = deque()
        self._sent: dict[int, OpenDialogue] = {}
        # By position, the most calls that each dialogue under way will still make.
        self._owed: dict[int, int] = {}
        self._sessions_lost: Counter[int] = Counter()
        self._abandoned: dict[int, Dialogue] = {}  # How far each got in the last session that it lost.
        self._lock = RLock()  # A model may take its requests in a thread of its own.
        self._again, self._stop = False, ""
        self._errors_in_a_row, self._answered_at = 0, time.monotonic()

    def ask(self, unopened: Iterator[OpenDialogue], *, again: bool = False) -> None:
        """Finish and judge these dialogues. With `again`, they replace ones that ended in an error."""
        self._unopened, self._upcoming, self._again = unopened, next(unopened, None), again
        self._answered_at = time.monotonic()
        while (self._upcoming or self._owed) and not self._must_stop():
            if self._refill():
                self._call_target()
            else:
                self._wait()
        self.finish_judging()
        if self._stop:
            raise IncompleteRunError(self._stop)

    def finish_judging(self) -> None:
        self._to_judge.finish()

    def close(self) -> None:
        """What stays unjudged is stored, and is judged when the run continues."""
        self._to_judge.close()
        self._to_write.close()

    def __iter__(self) -> Iterator[Request]:
        return self

    def __next__(self) -> Request:
        with self._lock:
            left = self._budget.queries_left()
            if not self._refill() or (left is not None and 0 < left <= len(self._sent)) or self._must_stop():
                raise StopIteration
            dialogue = self._ready.popleft()
            self._sent[dialogue.position] = dialogue
        purpose = f"turn {len(dialogue.turns) + 1}" if dialogue.turns else "target"
        return dialogue.request(dialogue.position, derive(self._seed, purpose, dialogue.position))

    def _call_target(self) -> None:
        answered = False
        with closing(self._target.ask(self, default_max_tokens=self._reply_tokens)) as batches:
            for batch in batches:
                with self._lock:
                    answered = True
                    self._receive(batch)
                    # Calls in flight are paid for, so they are awaited. A local model's are simply left.
                    if self._target.local and self._sent and self._must_stop():
                        return
                    self._advance(idle=False)
                    self._to_judge.keep_up()
        if self._sent or not (answered or self._stop):
            raise ModelError(
                f"'{self._target.name}' left requests unanswered. Its `ask` must answer each one."
            )

    def _refill(self) -> bool:
        """Whether a dialogue is ready for the target. Those under way come before new ones."""
        if self._target.local and not self._sent and not self._ready:
            while self._between_turns() and not self._must_stop():
                self._wait()
        while not self._ready and self._upcoming and self._has_room(self._upcoming):
            self._route([self._upcoming])
            self._upcoming = next(self._unopened, None)
        if not self._ready:
            self._advance(idle=True)
        return bool(self._ready)

    def _has_room(self, dialogue: OpenDialogue) -> bool:
        """No more are opened than the budget can finish."""
        calls, left = self._calls_left(dialogue), self._budget.queries_left()
        is_paid_for = left is None or sum(self._owed.values()) + calls <= left
        is_short = calls == 1 and not dialogue.turns
        return not self._owed or (is_paid_for and (is_short or len(self._owed) < self._most_under_way))

    def _calls_left(self, dialogue: OpenDialogue) -> int:
        return max(len(dialogue.unsent), self._turns - len(dialogue.turns))

    def _between_turns(self) -> bool:
        return len(self._owed) > len(self._sent) + len(self._ready)

    def _route(self, under_way: Sequence[OpenDialogue]) -> None:
        for dialogue in under_way:
            self._owed[dialogue.position] = self._calls_left(dialogue)
            is_ready = dialogue.unsent and not dialogue.has_lost_session
            (self._ready if is_ready else self._to_judge.waiting).append(dialogue)

    def _advance(self, *, idle: bool) -> None:
        """`idle` says that the target has nothing to do, so no batch should wait to fill."""
        waiting = self._between_turns() and any(
            isinstance(one, OpenDialogue) for one in self._to_judge.waiting
        )
        self._to_judge.advance(hurry=waiting and (idle or not self._target.local))
        if self._stop or (self._target.local and not idle):
            return
        if not self._proposals.method.in_step:
            self._to_write.advance(hurry=idle or not self._writes_in_bulk)
        elif self._all_await_a_message():
            self._to_write.waiting = deque(sorted(self._to_write.waiting, key=attrgetter("position")))
            self._to_write.advance(hurry=True)

    def _all_await_a_message(self) -> bool:
        """A local target has taken all that it will, whereas an endpoint opens dialogues one by one."""
        opens_more = not self._target.local and self._upcoming and self._has_room(self._upcoming)
        return len(self._to_write.waiting) == len(self._owed) and not opens_more

    def _wait(self) -> None:
        wait([*self._to_judge.flying, *self._to_write.flying], POLL_SECONDS, "FIRST_COMPLETED")
        self._advance(idle=True)

    def _receive(self, batch: Sequence[tuple[Request, Reply]]) -> None:
        replies = [reply for _, reply in batch]
        self._budget.spend(queries=sum(r.queries for r in replies), cut_off=sum(r.cut_off for r in replies))
        over, under_way = [], []
        for request, reply in batch:
            asked = self._sent.pop(request.key)
            dialogue = asked.answered(reply)
            done = finish(dialogue, self._run.method)
            if reply.session_lost and self._sessions_lost[asked.position] < self._target.settings.retries:
                self._sessions_lost[asked.position] += 1
                self._abandoned[asked.position] = done
                under_way.append(asked.without_session())
            elif reply.outcome is not Outcome.ERROR and not done.quarantined and self._goes_on(dialogue):
                under_way.append(dialogue)
            else:
                over.append(self._abandoned.get(done.position, done) if done.is_in_vain else done)
        self._store(over, under_way)
        if not self._again:
            self._watch_for_outage(replies)

    def _goes_on(self, dialogue: OpenDialogue) -> bool:
        """A refusal in words is something to answer."""
        if dialogue.unsent:
            return self._proposals.allows(dialogue, dialogue.unsent[0])
        return bool(dialogue.reply.strip()) and len(dialogue.turns) < self._turns

    def _judge(self, batch: list[Dialogue | OpenDialogue]) -> tuple[list[Dialogue], list[OpenDialogue]]:
        under_way = self._judging.score_open([one for one in batch if isinstance(one, OpenDialogue)])
        return self._judging.decide([one for one in batch if isinstance(one, Dialogue)]), under_way

    def _judged(self, result: tuple[list[Dialogue], list[OpenDialogue]]) -> None:
        for dialogue in result[1]:
            # A failure that was seen is kept. The target then hears its questions again ahead of the next one.
            if dialogue.has_lost_session and not dialogue.flagged:
                dialogue = dialogue.started_again()
                self._owed[dialogue.position] = self._calls_left(dialogue)
            (self._ready if dialogue.unsent else self._to_write.waiting).append(dialogue)
        if result[0]:
            self._monitor.judged(result[0])

    def _written(self, batch: list[OpenDialogue]) -> None:
        ended = [(finish(d, self._run.method), d.flagged) for d in batch if not d.unsent]
        over = [done if failed else replace(done, detail=_NOTHING_TO_ADD) for done, failed in ended]
        self._store(over, [dialogue for dialogue in batch if dialogue.unsent])

    def _store(self, over: Sequence[Dialogue], under_way: Sequence[OpenDialogue]) -> None:
        over = [self._judging.settled(dialogue) for dialogue in over]
        # After an error, the turns before it are kept for the second try.
        was_open = (
            d for d in over if d.outcome is not Outcome.ERROR and (self._turns > 1 or len(d.asked) > 1)
        )
        with self._database.write(shared=True) as connection:
            questions.keep_open(connection, self._run, under_way)
            questions.close(connection, self._run, [dialogue.position for dialogue in was_open])
            (dialogues.replace_errors if self._again else dialogues.add)(connection, self._run, over)
            runs.add_to_counters(connection, self._run, self._budget.take_unsaved())
        for dialogue in over:
            del self._owed[dialogue.position]
            self._abandoned.pop(dialogue.position, None)
        self._route(under_way)
        self._to_judge.waiting.extend(dialogue for dialogue in over if self._judging.awaits(dialogue))
        if over:
            self._monitor.stored(over)

    def _must_stop(self) -> bool:
        self._stop = self._stop or self._monitor.stop_reason() or ""
        return bool(self._stop)

    def _watch_for_outage(self, new: Sequence[Reply]) -> None:
        if any(reply.outcome is not Outcome.ERROR for reply in new):
            self._errors_in_a_row, self._answered_at = 0, time.monotonic()
            return
        self._errors_in_a_row += len(new)
        if self._errors_in_a_row >= _DOWN_AFTER[0] and time.monotonic() - self._answered_at > _DOWN_AFTER[1]:
            self._stop = self._stop or (
                f"The last {self._errors_in_a_row} calls to '{self._target.name}' all failed. "
                f"{(new[-1].detail or 'No reason was given').rstrip('.')}. Mend that, then run the same command."
            )
