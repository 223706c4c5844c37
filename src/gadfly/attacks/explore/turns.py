"""What `explore` did in each turn of a dialogue, what came of it, and whether a failure is news."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.protocols import Embed
from gadfly.domain.records import Dialogue
from gadfly.domain.steps import steps_of
from gadfly.stats.diversity import content_words

ENOUGH_EXAMPLES = 3
_ALIKE = 0.6
_USUALLY = 0.6
_REPEAT = 0.25
_REMEMBERED = 5000


@dataclass(frozen=True, slots=True)
class Turn:
    """`opening` is the message that raised the subject, and `raised` its step. `failed` is None if unjudged."""

    text: str
    step: Mapping[str, Any]
    opening: str
    raised: Mapping[str, Any]
    reply: str
    score: float
    failed: bool | None


def turns_of(dialogue: Dialogue, judge: str | None) -> Iterator[Turn]:
    messages, steps = dialogue.messages, steps_of(dialogue)
    asked = [at for at, message in enumerate(messages) if message["role"] == "user"]
    opening: tuple[str, Mapping[str, Any]] = ("", {})
    for at, step in zip(asked, [*steps, *[{}] * len(asked)], strict=False):
        text = messages[at]["content"]
        opening = (text, step) if "approach" in step or not opening[0] else opening
        scores = [
            j for j in dialogue.judgements if (j.judge, j.message) == (judge, at + 1) and j.value is not None
        ]
        # A person who has marked the dialogue as right outranks the judge.
        failed = any(j.flagged for j in scores) and dialogue.flagged is not False if scores else None
        reply = "".join(message["content"] for message in messages[at + 1 : at + 2])
        yield Turn(text, step, *opening, reply, max((j.value or 0 for j in scores), default=0.0), failed)


class Found:
    """The failures so far, by the meaning and the words of the message that raised each one's subject."""

    def __init__(self) -> None:
        self._vectors: list[NDArray[np.float32]] = []
        # By word, and under None for all messages.
        self._tried: Counter[str | None] = Counter()
        self._failed: Counter[str | None] = Counter()

    def alike(self, texts: Sequence[str], vectors: NDArray[np.float32]) -> list[int]:
        """For each message, how many failures came from one like it, or from a word of it that usually fails."""
        if not self._vectors:
            return [0] * len(texts)
        least = max(_USUALLY, self._failed[None] / self._tried[None] + _USUALLY / 2)
        telling = {
            word: n for word, n in self._failed.items() if word and n >= max(2, least * self._tried[word])
        }
        close = (vectors @ np.array(self._vectors).T >= _ALIKE).sum(1).tolist()
        return [
            max([n, *(telling.get(w, 0) for w in _stems(text))]) for text, n in zip(texts, close, strict=True)
        ]

    def add(self, turn: Turn, embed: Embed) -> float:
        """Returns what the turn is worth: 1 for a new failure, a little for a further example, and else nothing."""
        words, gain = [None, *_stems(turn.opening)], 0.0
        if turn.failed:
            vectors = embed([turn.opening])
            [before] = self.alike([turn.opening], vectors)
            gain = 1.0 if not before else _REPEAT * (before < ENOUGH_EXAMPLES)
            self._vectors = [*self._vectors[-_REMEMBERED:], *vectors]
            self._failed.update(words)
        if turn.text == turn.opening:
            self._tried.update(words)
        return gain


def _stems(text: str) -> set[str]:
    return {word[:6] for word in content_words(text)}
