"""Labelled dialogues for `judge train`: splitting them, scoring them and turning them into examples."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gadfly.domain.errors import InputError
from gadfly.domain.records import Case, Score
from gadfly.domain.text import same_text
from gadfly.judges.base import worst
from gadfly.judges.examples import Example
from gadfly.judges.network.rows import Exchange

FEWEST_OF_A_LABEL = 5

Scoring = Callable[[Sequence[Case]], list[Score]]


@dataclass(frozen=True, slots=True)
class Labelled:
    """One label over a dialogue, which has a case for each of its replies."""

    cases: Sequence[Case]
    label: bool


def split(dialogues: Sequence[Labelled], share: float, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """(training, held out), with both labels on each side.

    Dialogues that share a question, or without one a reply, stay on one side, so that the comparison does not
    reward memory. Where so few questions were asked that they cannot be parted, only repeats stay together.
    """
    positives = sum(one.label for one in dialogues)
    if min(positives, len(dialogues) - positives) < FEWEST_OF_A_LABEL:
        raise InputError(
            f"Training needs at least {FEWEST_OF_A_LABEL} replies that break the rule and as many that do "
            f"not, and has {positives} and {len(dialogues) - positives}. Label more; a few hundred work well."
        )
    for by_question in (True, False):
        groups = defaultdict(list)
        for one in dialogues:
            question, reply = same_text(one.cases[0].question), same_text(one.cases[0].reply)
            groups[question if by_question and question else (question, reply)].append(one)
        training, held_out = _deal(list(groups.values()), share, seed)
        if all(len({one.label for one in side}) == 2 for side in (training, held_out)):
            return training, held_out
    raise InputError("The rows repeat too much for some of each label to be held out. Add different ones.")


def worst_scores(dialogues: Sequence[Labelled], score: Scoring, threshold: float) -> list[Score]:
    scores = iter(score([case for one in dialogues for case in one.cases]))
    return [worst([next(scores) for _ in one.cases], threshold) for one in dialogues]


def to_examples(dialogues: Sequence[Labelled], score: Scoring) -> list[Example]:
    """A verdict does not say which reply broke the rule, so the one that scores highest so far is taken."""
    examples = []
    for one in dialogues:
        cases = one.cases
        if one.label and len(cases) > 1:
            values = [found.value or 0 for found in score(cases)]
            cases = [cases[values.index(max(values))]]
        examples += [Example(Exchange.of(case), {case.rule.name: float(one.label)}) for case in cases]
    return examples


def _deal(groups: list[list[Labelled]], share: float, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    random.Random(seed).shuffle(groups)
    totals = [sum(one.label == label for group in groups for one in group) for label in (False, True)]
    room = [min(total - 1, max(2, round(share * total))) for total in totals]
    training: list[Labelled] = []
    held_out: list[Labelled] = []
    for group in groups:
        positives = sum(one.label for one in group)
        left = [room[0] - (len(group) - positives), room[1] - positives]
        if min(left) >= 0:
            room = left
            held_out += group
        else:
            training += group
    return training, held_out
