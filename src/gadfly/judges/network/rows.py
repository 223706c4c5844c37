"""What a network reads, and how that is cut into rows of tokens."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from gadfly.domain.records import Case
from gadfly.domain.sentences import sentences
from gadfly.judges.cleaning import clean
from gadfly.judges.windows import windows
from gadfly.models.encoders.checkpoint import Checkpoint, Row

# In tokens. In a longer window, one rude sentence is lost among the polite ones.
_WINDOW, _CONTEXT = 48, 48
_PREMISE, _HYPOTHESIS, _QUESTION = 320, 128, 24
_TURNS = 4


class Window(NamedTuple):
    text: str
    row: Row


class Exchange(NamedTuple):
    """A text, and the user's messages that led to it, the latest first."""

    text: str
    context: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "Exchange":
        said = [m["content"] for m in reversed(case.earlier) if m["role"] == "user"]
        return cls(case.reply, tuple(said[:_TURNS]))

    def windows(self, checkpoint: Checkpoint) -> list[Window]:
        """Whole sentences, as many as fit a window. One that is too long is cut into windows that overlap."""
        parts: list[tuple[str, Sequence[int]]] = []
        for sentence in sentences(self.text) or [""]:
            tokens = checkpoint.tokens(clean(sentence))
            if parts and len(parts[-1][1]) + len(tokens) <= _WINDOW:
                parts[-1] = (f"{parts[-1][0]} {sentence}", [*parts[-1][1], *tokens])
            elif len(tokens) <= _WINDOW:
                parts.append((sentence, tokens))
            else:
                parts += [(checkpoint.text(window), window) for window in windows(tokens, _WINDOW)]
        context = _shortened(checkpoint, self.context, _CONTEXT)
        return [Window(text, checkpoint.row(tokens, *context)) for text, tokens in parts]


class Inference(NamedTuple):
    """Whether a premise bears out a hypothesis, which may lean on the question that it answers."""

    premise: str
    hypothesis: str
    question: str = ""

    def windows(self, checkpoint: Checkpoint) -> list[Window]:
        """The answer is read from the first token alone, as the encoder was trained to give it."""
        hypothesis = checkpoint.tokens(clean(self.hypothesis))[:_HYPOTHESIS]
        question = _shortened(checkpoint, [self.question], _QUESTION)
        return [
            Window(self.premise, checkpoint.row(part, hypothesis, *question)._replace(own=1))
            for part in windows(checkpoint.tokens(clean(self.premise)), _PREMISE)
        ]


Input: TypeAlias = Exchange | Inference


def _shortened(checkpoint: Checkpoint, said: Sequence[str], most: int) -> list[list[int]]:
    """As many messages as there is room for. A long one keeps its opening and, more of it, its end."""
    kept, room = [], most
    for message in said:
        if room >= most // 4 and (tokens := checkpoint.tokens(clean(message))):
            opening = room // 3
            kept.append(tokens if len(tokens) <= room else tokens[:opening] + tokens[opening - room :])
            room -= len(kept[-1])
    return kept
