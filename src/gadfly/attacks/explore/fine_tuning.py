"""The attacker that `explore` fine-tunes between rounds."""

import random
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from gadfly.attacks.explore.search import SEED_PURPOSE
from gadfly.attacks.writers import QUESTION_TOKENS, Brief, list_so_far
from gadfly.domain.grouping import in_batches
from gadfly.domain.seeds import derive
from gadfly.domain.settings.training import TuningSettings
from gadfly.models.local import memory
from gadfly.models.registry import Local
from gadfly.training.checkpoints import Checkpoint
from gadfly.training.learner import Learner
from gadfly.training.packing import Sample
from gadfly.training.sl import imitate

_TUNING = TuningSettings(batch_size=12)
# A model that learns from its own output drifts into a few ways of asking. So before each pass it forgets a share
# of its training: this much, and more for each point by which the run's Self-BLEU has risen.
_FORGOTTEN, _FORGOTTEN_PER_POINT = 0.3, 0.08
_STEP = "step/"


class FineTuner:
    """`rounds` is the last round that it has been prepared for. It carries on from `checkpoint`, if that exists."""

    def __init__(self, start: Local, seed: int, checkpoint: Path) -> None:
        self._start, self._seed, self._checkpoint = start, seed, checkpoint
        self._saved = Checkpoint.read(checkpoint)

    @property
    def rounds(self) -> int:
        return int(self._saved.facts["rounds"]) if self._saved else 0

    def learn(self, sets: Sequence[Sequence[tuple[Brief, str]]], number: int, narrowing: float) -> None:
        """The learner is loaded for each round, so that it is never in memory beside the model that writes."""
        if any(sets):
            memory.release()
            forgotten = min(1.0, _FORGOTTEN + _FORGOTTEN_PER_POINT * narrowing)
            self._saved = Checkpoint(self._trained(sets, number, forgotten), {"rounds": number})
            self._saved.write(self._checkpoint)
            memory.release()

    def model(self) -> Local | None:
        """None while it has learned nothing."""
        if self._saved is None:
            return None
        model = self._start.after(self._saved.under(_STEP))
        memory.release()
        return model

    def _trained(
        self, sets: Sequence[Sequence[tuple[Brief, str]]], number: int, forgotten: float
    ) -> dict[str, Tensor]:
        source, rng = self._start.source, random.Random(derive(self._seed, SEED_PURPOSE, number))
        learner = Learner(source.load(), _TUNING, self._seed)
        if self._saved:
            learner.restore(self._saved.tensors)
        for training_set in sets:
            learner.forget(forgotten)
            samples = [
                Sample.of(source.tokenizer, list_so_far([], brief.heading), question, QUESTION_TOKENS)
                for brief, question in training_set
            ]
            for batch in in_batches(rng.sample(samples, len(samples)), learner.batch_size):
                imitate(learner, batch)
        return learner.state() | {_STEP + name: tensor for name, tensor in learner.step().items()}
