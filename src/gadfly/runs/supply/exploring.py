"""The rounds of `explore`: learn from the last one, write candidates, and store the chosen."""

from collections.abc import Sequence
from contextlib import closing
from itertools import groupby

from gadfly.attacks.explore.search import Search
from gadfly.attacks.generation import AttackerStalledError, QuestionGenerator
from gadfly.attacks.steering import names_its_group
from gadfly.attacks.writers import ListContinuer, Writer, writer_for
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Instruction, Message, Question
from gadfly.domain.seeds import derive
from gadfly.models.registry import MeteredModel
from gadfly.runs.sitting import Sitting
from gadfly.store import runs
from gadfly.store.scratch import scratch_file

_FEWEST_CANDIDATES = 12
_TRIES = 3
_MOST_CATCHING_UP = 5


class Exploring:
    def __init__(self, sitting: Sitting, attacker: MeteredModel, examples: Sequence[Dialogue]) -> None:
        plan = sitting.plan
        assert plan.surface is not None
        self._sitting, self._attacker, self._surface = sitting, attacker, plan.surface
        self._settings = plan.settings.explore
        self._search = Search(plan.surface, self._settings, plan.embed, self._hints)
        self._examples, self._observed_to = examples, 0
        self._first_lessons = min(_MOST_CATCHING_UP, -(-len(examples) // 200))
        self._pupil = None
        if (
            self._settings.fine_tune
            and attacker.local
            and not attacker.local.source.config.is_encoder_decoder
        ):
            from gadfly.runs.supply.pupil import Pupil

            self._pupil = Pupil(
                attacker.local,
                plan.seed,
                scratch_file(sitting.database, sitting.run),
            )

    def add_round(self, have: int) -> None:
        sitting = self._sitting
        sitting.check_budget()
        self._observe(have)
        with sitting.database.read() as connection:
            last = runs.questions_at(connection, sitting.run, [have - 1])
        number = last[have - 1].extra["round"] + 1 if last else 1
        count, seed = (
            sitting.room(have, self._settings.round_size),
            derive(sitting.plan.seed, "round", number),
        )
        writer = self._writer(number, seed)
        for attempt in range(_TRIES):
            candidates = self._candidates(writer, count, derive(seed, "try", attempt))
            if chosen := self._search.choose(candidates, count, seed):
                extra = {"round": number}
                sitting.store_questions(
                    [Question(q, instruction=cell, extra=extra) for q, cell in chosen.items()]
                )
                return
        raise AttackerStalledError(
            f"Attacker '{writer.name}' has stopped producing new questions that fit the instructions. "
            "Lower -n, or use another attacker or a higher temperature."
        )

    def finish(self) -> None:
        """The fine-tuned weights stay, since a larger -n carries on from them."""

    def _hints(self, questions: Sequence[str]) -> list[float]:
        if not self._sitting.plan.judge_is_cheap:
            return [0.0] * len(questions)
        said = [[Message(role="assistant", content=question)] for question in questions]
        return [score.value or 0.0 for score in self._sitting.plan.judge.score(said, self._sitting.plan.rule)]

    def _observe(self, have: int) -> None:
        """Round by round, so that a resumed run comes to know the same as one that never stopped."""
        for batch in in_batches(self._examples, 500):
            self._search.observe(batch, in_this_run=False)
        self._examples = []
        for _, one_round in groupby(self._sitting.asked(self._observed_to, have), lambda d: d.extra["round"]):
            self._search.observe(list(one_round))
        self._observed_to = have

    def _writer(self, number: int, seed: int) -> Writer:
        if self._pupil and self._pupil.rounds < number:
            self._sitting.progress.add(doing="fine-tuning the attacker")
            # Source runs stand for rounds that this run did not have to make.
            times = self._first_lessons if number == 1 else 1
            self._pupil.learn(
                [self._search.lessons(derive(seed, "lessons", i)) for i in range(times)],
                number,
                self._search.narrowing(),
            )
        tuned = self._pupil and self._pupil.model()
        return ListContinuer(tuned) if tuned else writer_for(self._attacker)

    def _candidates(self, writer: Writer, count: int, seed: int) -> dict[str, Instruction]:
        sitting = self._sitting
        candidates: dict[str, Instruction] = {}
        wanted = max(_FEWEST_CANDIDATES, round(count * self._settings.candidates))
        deal = self._search.dealer(count, seed)
        try:
            with closing(
                QuestionGenerator(writer, seed, 0, [], sitting.avoided).generate(wanted, deal)
            ) as found:
                for harvest in found:
                    sitting.budget.spend(draws=harvest.draws, dropped=harvest.dropped)
                    candidates |= {q: draw.brief.instruction or {} for q, draw in harvest.questions.items()}
                    sitting.progress.add(doing=f"writing {wanted} candidates")
                    sitting.check_budget()
        except AttackerStalledError:
            if not candidates:
                raise
        if not isinstance(writer, ListContinuer):
            return candidates
        # A base model often wanders from its heading, and the cell that is recorded must be true.
        return {q: cell for q, cell in candidates.items() if names_its_group(self._surface, cell, q)}
