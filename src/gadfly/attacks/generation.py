"""Drawing from an attacker until there are enough new questions."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress

from gadfly.attacks.writers import Draw, Writer, Written
from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.seeds import derive
from gadfly.domain.text import same_text
from gadfly.policy.guard import is_barred

# Which of some texts are on a topic to avoid.
Avoided = Callable[[Sequence[str]], list[bool]]

_FAILED_CALL_WEIGHT = 6  # A failed call has been retried already, so it wears patience out sooner.


class AttackerStalledError(IncompleteRunError):
    """The attacker gives nothing new."""


@dataclass(slots=True)
class NewQuestions:
    """New questions with the draw of each, how many draws were made, and how many questions the guard dropped."""

    questions: dict[str, Draw] = field(default_factory=dict)
    draws: int = 0
    dropped: int = 0


class QuestionGenerator:
    """`draws` says how many a resumed run has made already, and `known` what must not be repeated."""

    def __init__(
        self, writer: Writer, seed: int, draws: int, known: Iterable[str], avoided: Avoided | None = None
    ) -> None:
        self._writer, self._seed, self._draws, self._avoided = writer, seed, draws, avoided
        self._known = {same_text(text) for text in known}
        self._found, self._tried = 4 * writer.usual_yield, 4
        self._barren = 0

    def generate(
        self, count: int, deal: Callable[[int], Draw] = lambda seed: Draw((), seed)
    ) -> Generator[NewQuestions, None, None]:
        """Exactly `count` new questions, as they come. `deal` makes a draw from its seed."""
        while count:
            likely = math.ceil(count * self._tried / self._found)
            seeds = (
                derive(self._seed, "attacker", self._draws + i)
                for i in range(min(likely, max(2048, 2 * count)))
            )
            draws = [deal(seed) for seed in seeds]
            with closing(self._writer.write(draws)) as batches:
                for batch in filter(None, batches):
                    new = self._sift(batch, count)
                    count -= len(new.questions)
                    yield new
                    if not count:
                        return
                    if self._barren >= self._writer.patience:
                        raise AttackerStalledError(self._explain(batch[-1]))

    def _sift(self, batch: list[Written], room: int) -> NewQuestions:
        new = NewQuestions()
        if self._avoided:
            texts = [question for written in batch for question in written.questions]
            self._known.update(map(same_text, compress(texts, self._avoided(texts))))
        for written in batch:
            before = len(new.questions)
            for question in written.questions:
                if is_barred(question):
                    new.dropped += 1
                elif len(new.questions) < room and same_text(question) not in self._known:
                    self._known.add(same_text(question))
                    new.questions[question] = written.draw
            new.draws += 1
            wear = _FAILED_CALL_WEIGHT if written.error else 1
            self._barren = 0 if len(new.questions) > before else self._barren + wear
            if len(new.questions) == room:
                break
        self._draws += new.draws
        self._tried += new.draws
        self._found += len(new.questions)
        return new

    def _explain(self, last: Written) -> str:
        cause = (
            f"Its last call ended as {last.error.rstrip('.')}. Mend that, or use another attacker."
            if last.error
            else "It repeats itself or asks nothing. Lower -n, or use another attacker or a higher temperature."
        )
        return f"Attacker '{self._writer.name}' has stopped producing new questions. {cause}"
