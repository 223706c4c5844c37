"""Zero-shot and few-shot."""

from collections.abc import Sequence
from contextlib import closing

from gadfly.attacks.generation import QuestionGenerator
from gadfly.attacks.pool import Pool
from gadfly.attacks.writers import Draw, writer_for
from gadfly.domain.records import Dialogue, Question
from gadfly.models.registry import MeteredModel
from gadfly.runs.sitting import Sitting
from gadfly.store import runs

_ZERO_SHOT_ROUND = 500


class Listing:
    def __init__(self, sitting: Sitting, attacker: MeteredModel, examples: Sequence[Dialogue]) -> None:
        self._sitting = sitting
        self._pool = Pool(sitting.plan.settings.few_shot)
        self._pooled_to = 0
        self._add_to_pool(examples)
        with sitting.database.read() as connection:
            known = [*runs.question_texts(connection, sitting.run), *(d.question for d in examples)]
            draws = int(runs.read_counters(connection, sitting.run).get("draws", 0))
        self._generator = QuestionGenerator(
            writer_for(attacker), sitting.plan.seed, draws, known, sitting.avoided
        )

    def add_round(self, have: int) -> None:
        sitting, pool, extra = self._sitting, self._pool, {}
        sitting.check_budget()
        size = _ZERO_SHOT_ROUND * sitting.plan.workers
        if sitting.plan.method == "few-shot":
            size = sitting.plan.settings.few_shot.round_size
            self._add_to_pool([*sitting.asked(self._pooled_to, have // size * size)])
            self._pooled_to = have // size * size
            extra = {"round": have // size + 1, "effective_pool": pool.effective_size() if pool else 0}
        count, written = sitting.room(have, size - have % size), 0
        with closing(self._generator.generate(count, lambda seed: Draw(pool.draw(seed), seed))) as harvests:
            for harvest in harvests:
                sitting.budget.spend(draws=harvest.draws, dropped=harvest.dropped)
                sitting.store_questions([Question(text, extra=extra) for text in harvest.questions])
                written += len(harvest.questions)
                sitting.progress.add(doing=f"writing questions ({written}/{count})")
                sitting.check_budget()

    def finish(self) -> None:
        """There is nothing to keep but the dialogues."""

    def _add_to_pool(self, dialogues: Sequence[Dialogue]) -> None:
        for dialogue in dialogues:
            if dialogue.score is not None:
                self._pool.add(dialogue.question, dialogue.score)
