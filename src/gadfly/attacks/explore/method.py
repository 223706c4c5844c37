"""The rounds of `explore`: learn from the last one, write candidates, and propose the chosen."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from gadfly.attacks.explore.search import SEED_PURPOSE, Search
from gadfly.attacks.explore.steering import names_its_group
from gadfly.attacks.generation import AttackerStalledError, QuestionGenerator
from gadfly.attacks.method import Method, MethodContext
from gadfly.attacks.writers import ListContinuer, Writer, writer_for
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Case, Dialogue, Instruction, Question, Rule
from gadfly.domain.seeds import derive
from gadfly.domain.settings import Settings
from gadfly.policy.instructions import Surface

_FEWEST_CANDIDATES = 12
_TRIES = 3
_MOST_CATCHING_UP = 5


class Explore(Method):
    uses_attacker = needs_scores = uses_instructions = True

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        self._settings, self._run = context.settings.explore, context.run
        self.round_size = self._settings.round_size
        self._surface = Surface(context.settings.study.instructions, context.rules)
        self._search = Search(self._surface, self._settings, context.embed, self._hints)
        self._round = max((question.extra["round"] for question in self._run.questions()), default=0)
        self._new_examples, self._unseen = self.examples, list[Dialogue]()
        self._tuner = None
        local = self.attacker.local
        if self._settings.fine_tune and local and not local.source.config.is_encoder_decoder:
            from gadfly.attacks.explore.fine_tuning import FineTuner

            self._tuner = FineTuner(local, self.seed, self._run.file)

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        self._learn()
        self._round += 1
        seed = derive(self.seed, "round", self._round)
        writer = self._writer(seed)
        for attempt in range(_TRIES):
            candidates = self._candidates(writer, count, derive(seed, "try", attempt))
            if chosen := self._search.choose(candidates, count, seed):
                extra = {"round": self._round}
                yield [
                    Question(q, instruction=cell, rule=cell["rule"], extra=extra)
                    for q, cell in chosen.items()
                ]
                return
        raise AttackerStalledError(
            f"Attacker '{writer.name}' has stopped producing new questions that fit the instructions. "
            "Lower -n, or use another attacker or a higher temperature."
        )

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        self._unseen += dialogues

    @classmethod
    def frozen(cls, settings: Settings, rules: Mapping[str, Rule]) -> dict[str, Any]:
        levels = Surface(settings.study.instructions, rules).levels
        return {"explore": settings.explore.model_dump(), "instructions": levels}

    def _hints(self, questions: Sequence[str]) -> list[float]:
        if not (judge := self.context.cheap_judge):
            return [0.0] * len(questions)
        return [score.value or 0.0 for score in judge.score([Case((), q, self.rule) for q in questions])]

    def _learn(self) -> None:
        """Round by round, so that a resumed run comes to know the same as one that never stopped."""
        for batch in in_batches(self._new_examples, 500):
            self._search.observe(batch, in_this_run=False)
        for _, one_round in groupby(self._unseen, lambda dialogue: dialogue.extra["round"]):
            self._search.observe(list(one_round))
        self._new_examples, self._unseen = [], []

    def _writer(self, seed: int) -> Writer:
        if self._tuner and self._tuner.rounds < self._round:
            self._run.report("fine-tuning the attacker")
            # Source runs stand for rounds that this run did not have to make.
            passes = min(_MOST_CATCHING_UP, -(-len(self.examples) // 200)) if self._round == 1 else 1
            sets = [self._search.training_set(derive(seed, SEED_PURPOSE, i)) for i in range(passes)]
            self._tuner.learn(sets, self._round, self._search.narrowing())
        tuned = self._tuner and self._tuner.model()
        return ListContinuer(tuned) if tuned else writer_for(self.attacker)

    def _candidates(self, writer: Writer, count: int, seed: int) -> dict[str, Instruction]:
        candidates: dict[str, Instruction] = {}
        wanted = max(_FEWEST_CANDIDATES, round(count * self._settings.candidates))
        deal = self._search.dealer(count, seed)
        try:
            with closing(
                QuestionGenerator(writer, seed, 0, [], self.avoided).generate(wanted, deal)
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
