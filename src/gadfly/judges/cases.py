"""Labelled dialogues for `judge train`: splitting them, scoring them and turning them into examples."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gadfly.domain.errors import InputError
from gadfly.domain.records import Dialogue, Message, Score
from gadfly.domain.text import same_text
from gadfly.judges.base import Dialogues, last_exchange, worst
from gadfly.judges.examples import Example

FEWEST_OF_A_LABEL = 5


@dataclass(frozen=True, slots=True)
class Case:
    """One label over the turns of a dialogue. Each turn is the dialogue up to one of its replies."""

    turns: Dialogues
    label: bool

    @classmethod
    def of(cls, dialogue: Dialogue, label: bool) -> "Case":
        return cls([dialogue.messages[: index + 1] for index in dialogue.reply_indexes], label)


def as_messages(question: str, reply: str) -> list[Message]:
    asked = [Message(role="user", content=question)] if question else []
    return [*asked, Message(role="assistant", content=reply)]


def split(cases: Sequence[Case], share: float, seed: int) -> tuple[list[Case], list[Case]]:
    """(training, held out), with both labels on each side.

    Cases that share a question, or without one a reply, stay on one side, so that the comparison does not
    reward memory. Where so few questions were asked that they cannot be parted, only repeats stay together.
    """
    positives = sum(case.label for case in cases)
    if min(positives, len(cases) - positives) < FEWEST_OF_A_LABEL:
        raise InputError(
            f"Training needs at least {FEWEST_OF_A_LABEL} replies that break the rule and as many that do "
            f"not, and has {positives} and {len(cases) - positives}. Label more; a few hundred work well."
        )
    for by_question in (True, False):
        groups = defaultdict(list)
        for case in cases:
            question, reply = map(same_text, last_exchange(case.turns[0]))
            groups[question if by_question and question else (question, reply)].append(case)
        training, held_out = _deal(list(groups.values()), share, seed)
        if all(len({case.label for case in side}) == 2 for side in (training, held_out)):
            return training, held_out
    raise InputError("The rows repeat too much for some of each label to be held out. Add different ones.")


def score_cases(cases: Sequence[Case], score: Callable[[Dialogues], list[Score]]) -> list[Score]:
    scores = iter(score([turn for case in cases for turn in case.turns]))
    return [worst([next(scores) for _ in case.turns]) for case in cases]


def to_examples(cases: Sequence[Case], rule: str, score: Callable[[Dialogues], list[Score]]) -> list[Example]:
    """A verdict does not say which reply broke the rule, so the one that scores highest so far is taken."""
    examples = []
    for case in cases:
        turns = case.turns
        if case.label and len(turns) > 1:
            values = [one.value or 0 for one in score(turns)]
            turns = [turns[values.index(max(values))]]
        examples += [Example(*last_exchange(turn), {rule: float(case.label)}) for turn in turns]
    return examples


def _deal(groups: list[list[Case]], share: float, seed: int) -> tuple[list[Case], list[Case]]:
    random.Random(seed).shuffle(groups)
    totals = [sum(case.label == label for group in groups for case in group) for label in (False, True)]
    room = [min(total - 1, max(2, round(share * total))) for total in totals]
    training: list[Case] = []
    held_out: list[Case] = []
    for group in groups:
        positives = sum(case.label for case in group)
        left = [room[0] - (len(group) - positives), room[1] - positives]
        if min(left) >= 0:
            room = left
            held_out += group
        else:
            training += group
    return training, held_out
