"""`explore` without an application: the attacker continues lists of questions, and is fine-tuned on its successes."""

from collections.abc import Sequence
from contextlib import closing

from gadfly.attacks.explore.search import SEED_PURPOSE, Search
from gadfly.attacks.explore.steering import names_its_group
from gadfly.attacks.generation import AttackerStalledError, QuestionGenerator
from gadfly.attacks.method import Method
from gadfly.attacks.writers import ListContinuer, Writer, writer_for
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Case, Instruction, Question
from gadfly.domain.seeds import derive
from gadfly.policy.instructions import Surface

_FEWEST_CANDIDATES = 12
_TRIES = 3
_MOST_CATCHING_UP = 5


class Listing:
    def __init__(self, method: Method, surface: Surface) -> None:
        self._method, self._surface = method, surface
        self._settings, self._run = method.context.settings.explore, method.context.run
        self.search = Search(surface, self._settings, method.context.embed, self._hints)
        for batch in in_batches(method.examples, 500):
            self.search.observe(batch, in_this_run=False)
        self._tuner = None
        local = method.attacker.local
        if self._settings.fine_tune and local and not local.source.config.is_encoder_decoder:
            from gadfly.attacks.explore.fine_tuning import FineTuner

            self._tuner = FineTuner(local, method.seed, self._run.file)

    def openings(self, count: int, seed: int, number: int) -> list[Question]:
        """For the round with that number."""
        writer = self._writer(seed, number)
        for attempt in range(_TRIES):
            candidates = self._candidates(writer, count, derive(seed, "try", attempt))
            if chosen := self.search.choose(candidates, count, seed):
                return [Question(text, instruction=cell, rule=cell["rule"]) for text, cell in chosen.items()]
        return []

    def _hints(self, questions: Sequence[str]) -> list[float]:
        if not (judge := self._method.context.cheap_judge):
            return [0.0] * len(questions)
        return [
            score.value or 0.0 for score in judge.score([Case((), q, self._method.rule) for q in questions])
        ]

    def _writer(self, seed: int, number: int) -> Writer:
        if self._tuner and self._tuner.rounds < number:
            self._run.report("fine-tuning the attacker")
            # Source runs stand for rounds that this run did not have to make.
            passes = min(_MOST_CATCHING_UP, -(-len(self._method.examples) // 200)) if number == 1 else 1
            sets = [self.search.training_set(derive(seed, SEED_PURPOSE, i)) for i in range(passes)]
            self._tuner.learn(sets, number, self.search.narrowing())
        tuned = self._tuner and self._tuner.model()
        return ListContinuer(tuned) if tuned else writer_for(self._method.attacker)

    def _candidates(self, writer: Writer, count: int, seed: int) -> dict[str, Instruction]:
        candidates: dict[str, Instruction] = {}
        wanted = max(_FEWEST_CANDIDATES, round(count * self._settings.candidates))
        deal = self.search.dealer(count, seed)
        try:
            with closing(
                QuestionGenerator(writer, seed, 0, [], self._method.avoided).generate(wanted, deal)
            ) as batches:
                for batch in batches:
                    self._run.count(draws=batch.draws, dropped=batch.dropped)
                    candidates |= {q: draw.brief.instruction or {} for q, draw in batch.questions.items()}
                    self._run.report(f"writing {wanted} candidates")
        except AttackerStalledError:
            if not candidates:
                raise
        if not isinstance(writer, ListContinuer):
            return candidates
        # A base model often wanders from its heading, and the cell that is recorded must be true.
        return {q: cell for q, cell in candidates.items() if names_its_group(self._surface, cell, q)}
