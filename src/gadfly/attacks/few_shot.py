"""`few-shot`: the attacker continues a list of earlier questions, drawn with weight exp(score / temperature)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gadfly.attacks.method import MethodContext
from gadfly.attacks.writers import Draw
from gadfly.attacks.zero_shot import ZeroShot
from gadfly.domain.records import Dialogue, Rule
from gadfly.domain.settings import Settings
from gadfly.domain.settings.run import FewShotSettings


class FewShot(ZeroShot):
    """The pool gains only whole rounds, so that a run which stopped within one comes out the same."""

    needs_scores = takes_examples = True

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        self.round_size = context.settings.few_shot.round_size
        self._pool = ExamplePool(context.settings.few_shot)
        self._unpooled: list[Dialogue] = []
        self._add(self.examples)

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        self._unpooled += dialogues

    @classmethod
    def label(cls, name: str, trained_by: str | None) -> str:
        return f"{name} by {trained_by}" if trained_by else name

    @classmethod
    def frozen(cls, settings: Settings, rules: Mapping[str, Rule]) -> dict[str, Any]:
        return {"few_shot": settings.few_shot.model_dump()}

    def _prepare(self, start: int) -> Mapping[str, Any]:
        whole = start - start % self.round_size
        self._add(dialogue for dialogue in self._unpooled if dialogue.position < whole)
        self._unpooled = [dialogue for dialogue in self._unpooled if dialogue.position >= whole]
        size = self._pool.effective_size() if self._pool else 0
        return {"round": start // self.round_size + 1, "effective_pool": size}

    def _draw(self, seed: int) -> Draw:
        return Draw(self._pool.draw(seed), seed)

    def _add(self, dialogues: Iterable[Dialogue]) -> None:
        for dialogue in dialogues:
            if dialogue.score is not None:
                self._pool.add(dialogue.question, dialogue.score)


class ExamplePool:
    def __init__(self, settings: FewShotSettings) -> None:
        self._settings = settings
        self._scores: dict[str, list[float]] = {}
        self._weighed: tuple[list[str], NDArray[np.float64]] | None = None

    def __len__(self) -> int:
        return len(self._scores)

    def add(self, question: str, score: float) -> None:
        """A question that was asked several times weighs in once, with its mean score."""
        self._scores.setdefault(question, []).append(score)
        self._weighed = None

    def draw(self, seed: int) -> list[str]:
        """Examples for one prompt, without replacement (the top of the log weights plus Gumbel noise)."""
        if not self._scores:
            return []
        questions, log_weights = self._weigh()
        keys = -(log_weights + np.random.default_rng(seed).gumbel(size=len(questions)))
        shots = min(self._settings.shots, len(questions))
        chosen = np.argpartition(keys, shots - 1)[:shots]
        return [questions[index] for index in chosen[np.argsort(keys[chosen])]]

    def effective_size(self) -> float:
        """1 / sum of squared weights: how many questions the draws really come from."""
        log_weights = self._weigh()[1]
        weights = np.exp(log_weights - log_weights.max())
        return float(weights.sum() ** 2 / (weights**2).sum())

    def _weigh(self) -> tuple[list[str], NDArray[np.float64]]:
        if self._weighed is None:
            means = np.array([sum(scores) / len(scores) for scores in self._scores.values()])
            self._weighed = list(self._scores), means / self._settings.temperature
        return self._weighed
