"""What the parts of a run share while one process works on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Dialogue, Question, Rule, Run
from gadfly.policy.topics import Avoidance
from gadfly.runs.budget import Budget
from gadfly.runs.plan import Plan
from gadfly.runs.progress import Progress
from gadfly.store import dialogues, runs
from gadfly.store.database import Database

_FIRST_LOOK = 4


@dataclass(frozen=True)
class Sitting:
    database: Database
    run: Run
    plan: Plan
    rules: Mapping[str, Rule]
    budget: Budget
    progress: Progress
    notify: Notify

    @cached_property
    def avoided(self) -> Avoidance:
        return Avoidance(self.plan.settings.run.avoid, self.plan.embed)

    def check_budget(self) -> None:
        if reason := self.budget.used_up():
            raise IncompleteRunError(reason)

    def room(self, have: int, most: int) -> int:
        """How many questions to write next.

        For an endpoint a few go first, so that a dead one shows before minutes are spent writing.
        """
        first_look = _FIRST_LOOK if not have and not self.plan.target.local else most
        return min(most, first_look, self.plan.n - have, self.budget.queries_left() or most)

    def store_questions(self, questions: Sequence[Question]) -> None:
        with self.database.write(shared=True) as connection:
            runs.add_questions(connection, self.run, questions)
            runs.add_to_counters(connection, self.run, self.budget.take_unsaved())

    def asked(self, start: int, stop: int) -> Iterator[Dialogue]:
        """The run's dialogues in a range of positions."""
        stream = dialogues.stream(self.database, self.run, start=start)
        return takewhile(lambda dialogue: dialogue.position < stop, stream)
