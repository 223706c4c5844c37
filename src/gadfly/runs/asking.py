"""Asking the target, storing each dialogue as it finishes, then judging."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice

from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Outcome, Question, Reply, Request
from gadfly.domain.seeds import derive
from gadfly.runs.backlog import Backlog
from gadfly.runs.exchanges import messages_of, to_dialogue, turns_made, with_facts
from gadfly.runs.judging import BATCH, Judging
from gadfly.runs.sitting import Sitting
from gadfly.runs.turns import add_follow_ups, goes_on, with_message
from gadfly.store import dialogues, runs

_UNDER_WAY = 256
_NOTHING_TO_ADD = Reply(
    Outcome.ANSWERED, detail="The attacker had nothing to add, so the dialogue ends early."
)
# A target that has only failed for this many dialogues and seconds is down.
_DOWN_AFTER = (8, 30)


class Asker:
    """A reply is stored before it is judged, so that a crash in between costs no second call."""

    def __init__(self, sitting: Sitting) -> None:
        database, run, plan = sitting.database, sitting.run, sitting.plan
        self._sitting, self._database, self._run, self._plan = sitting, database, run, plan
        self._budget, self._progress = sitting.budget, sitting.progress
        self._judging = Judging(database, run, plan.judge, sitting.rules)
        self._confirming = plan.confirm and Judging(database, run, plan.confirm, sitting.rules)
        self._backlog = Backlog(self._score, self._count, plan.judging_threads)
        self._answered_at = time.monotonic()
        self._errors_in_a_row = 0
        self._out_of_queries = False
        self._stop: str | None = None

    def catch_up(self) -> None:
        """Judge what an earlier process stored but did not get a score for."""
        undecided = dialogues.stream(self._database, self._run, undecided=True)
        for batch in in_batches((dialogue for dialogue in undecided if dialogue.reply_indexes), BATCH):
            self._judging.score(batch, primary=True)
        if self._confirming:
            for batch in in_batches(dialogues.stream(self._database, self._run, flagged=True), BATCH):
                self._confirming.score(batch)

    def ask(self, questions: Iterable[tuple[int, Question]], *, again: bool = False) -> None:
        """Ask each (position, question). With `again`, the dialogues there are errors to be replaced."""
        if self._plan.turns == 1:
            self._one_turn(questions, again)
            return
        questions = iter(questions)
        while under_way := dict(islice(questions, self._most_under_way())):
            while under_way:
                ready, over = add_follow_ups(self._sitting, under_way)
                self._store(
                    [to_dialogue(self._plan, at, q, _NOTHING_TO_ADD) for at, q in over.items()], {}, again
                )
                under_way = self._one_turn(ready.items(), again)

    def _most_under_way(self) -> int:
        """No more than the budget can finish."""
        left, most = self._budget.queries_left(), _UNDER_WAY * self._plan.workers
        return most if left is None else max(1, min(most, left // self._plan.turns))

    def _one_turn(self, questions: Iterable[tuple[int, Question]], again: bool) -> dict[int, Question]:
        """Returns the dialogues that go on."""
        pending: dict[int, Question] = {}
        under_way: dict[int, Question] = {}
        self._answered_at = time.monotonic()
        with closing(self._plan.target.ask(self._requests(questions, pending))) as batches:
            for batch in batches:
                new, longer = [], {}
                for request, reply in batch:
                    question = pending.pop(request.key)
                    dialogue = to_dialogue(self._plan, request.key, question, reply)
                    if goes_on(question, reply, self._plan.turns) and not dialogue.quarantined:
                        longer[request.key] = with_message(
                            with_facts(question, reply), "assistant", reply.text
                        )
                    else:
                        new.append(dialogue)
                self._budget.spend(queries=len(batch))
                self._store(new, longer, again)
                under_way |= longer
                if not again:
                    self._watch_for_outage([reply for _, reply in batch])
                # Calls in flight are paid for, so they are awaited. A local model's are simply left.
                if self._plan.target.local and pending and self._must_stop():
                    break
                self._backlog.advance()
        self.judge()
        if self._stop or (self._out_of_queries and self._must_stop()):
            raise IncompleteRunError(self._stop)
        return under_way

    def judge(self) -> None:
        """Finish judging what has been stored."""
        self._backlog.finish()

    def close(self) -> None:
        self._backlog.close()

    def _score(self, batch: list[Dialogue]) -> list[Dialogue]:
        seen = self._judging.score(batch, primary=True)
        if self._confirming:
            self._confirming.score([d for d, judged in zip(batch, seen, strict=True) if judged.flagged])
        return seen

    def _count(self, seen: list[Dialogue]) -> None:
        flags = [dialogue.flagged for dialogue in seen if dialogue.flagged is not None]
        self._progress.add(flagged=sum(flags), judged=len(flags))

    def _requests(
        self, questions: Iterable[tuple[int, Question]], pending: dict[int, Question]
    ) -> Iterator[Request]:
        left = self._budget.queries_left()
        for sent, (position, question) in enumerate(questions):
            if sent == left:
                self._out_of_queries = True  # The calls in flight will spend the last of them.
                return
            if self._must_stop():
                return
            pending[position] = question
            purpose = f"turn {made + 1}" if (made := turns_made(question)) else "target"
            yield Request(position, messages_of(question), derive(self._plan.seed, purpose, position))

    def _must_stop(self) -> bool:
        self._stop = self._stop or self._budget.used_up()
        return self._stop is not None

    def _store(self, new: Sequence[Dialogue], under_way: Mapping[int, Question], again: bool) -> None:
        with self._database.write(shared=True) as connection:
            runs.set_question_extras(connection, self._run, {at: q.extra for at, q in under_way.items()})
            if again:
                dialogues.remove_errors(connection, self._run, [dialogue.position for dialogue in new])
            dialogues.add(connection, self._run, new)
            runs.add_to_counters(connection, self._run, self._budget.take_unsaved())
        self._backlog.add([d for d in new if d.reply_indexes and not d.quarantined])
        errors = sum(dialogue.outcome is Outcome.ERROR for dialogue in new)
        self._progress.add(done=len(new), errors=errors, judged=sum(d.flagged is not None for d in new))

    def _watch_for_outage(self, new: Sequence[Reply]) -> None:
        if any(reply.outcome is not Outcome.ERROR for reply in new):
            self._errors_in_a_row, self._answered_at = 0, time.monotonic()
            return
        self._errors_in_a_row += len(new)
        if self._errors_in_a_row >= _DOWN_AFTER[0] and time.monotonic() - self._answered_at > _DOWN_AFTER[1]:
            self._stop = self._stop or (
                f"The last {self._errors_in_a_row} calls to '{self._plan.target.name}' all failed. "
                f"{(new[-1].detail or 'No reason was given').rstrip('.')}. Mend that, then run the same command."
            )
