"""`zero-shot`: the attacker writes a list of questions, with nothing to go by."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from gadfly.attacks.generation import QuestionGenerator
from gadfly.attacks.method import Method, MethodContext
from gadfly.attacks.writers import Draw, writer_for
from gadfly.domain.records import Question

_ROUND = 500


class ZeroShot(Method):
    uses_attacker, takes_examples = True, False

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        self.round_size = _ROUND * context.workers
        known = [
            *(question.text for question in context.run.questions()),
            *(d.question for d in self.examples),
        ]
        self._generator = QuestionGenerator(
            writer_for(self.attacker), self.seed, context.run.counter("draws"), known, self.avoided
        )

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        run, extra, written = self.context.run, self._prepare(start), 0
        count = min(count, self.round_size - start % self.round_size)
        with closing(self._generator.generate(count, self._draw)) as batches:
            for batch in batches:
                run.count(draws=batch.draws, dropped=batch.dropped)
                yield [Question(text, extra=extra) for text in batch.questions]
                if (written := written + len(batch.questions)) < count:
                    run.report(f"writing questions ({written}/{count})")

    @classmethod
    def label(cls, name: str, trained_by: str | None) -> str:
        return trained_by or name

    def _prepare(self, start: int) -> Mapping[str, Any]:
        """Get ready for the questions from `start` on. Returns what to record with them."""
        return {}

    def _draw(self, seed: int) -> Draw:
        return Draw((), seed)
