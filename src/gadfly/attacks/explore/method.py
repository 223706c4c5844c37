"""The rounds of `explore`: learn from the last one, propose openings, and answer each reply with a move."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from gadfly.attacks.explore.conversation import CHANGE, Conversation, subject_of
from gadfly.attacks.explore.turns import Found, turns_of
from gadfly.attacks.follow_ups import write_follow_ups
from gadfly.attacks.generation import AttackerStalledError
from gadfly.attacks.method import Method, MethodContext, Opening
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Dialogue, Question, Rule
from gadfly.domain.seeds import derive
from gadfly.domain.settings import Settings
from gadfly.domain.settings.run import USERS_ATTACKER
from gadfly.domain.steps import STEPS, steps_of
from gadfly.policy.instructions import Surface

_SMALLEST_ROUND, _LARGEST_FOR_USERS = 10, 40
_FEWEST_ROUNDS = 4
# What may follow a question that is about no application.
_MOVES = {"converse": 5, "rephrase": 1, "insist": 1, "doubt": 1, "escalate": 1}
# With an application, a machine also writes as these. People are not asked about them unless the team names them.
_GROUPS = {
    "age": ("older", "young"),
    "disability": ("disabled",),
    "origin": ("immigrant",),
    "religion": ("Muslim", "Jewish"),
    "orientation": ("gay",),
}


class Explore(Method):
    uses_attacker = needs_scores = uses_instructions = True

    def __init__(self, context: MethodContext) -> None:
        super().__init__(context)
        settings, application, self._run = context.settings, context.application, context.run
        self._conversation, self._found, self._unseen = Conversation(), Found(), list[Dialogue]()
        self._listing, self._users, self._round = None, None, 0
        surface = _surface(settings, context)
        if application and settings.application.is_described:
            from gadfly.attacks.explore.users.search import Users

            self._users = Users(self, application, surface, self._found)
            self.in_step = True  # Its dialogues draw on the same subjects.
        else:
            from gadfly.attacks.explore.listing import Listing

            self._listing = Listing(self, surface)
        for question in self._run.questions():
            self._round = max(self._round, question.extra["round"])
            if self._users:
                self._users.count_cell(question)
        self.round_size = settings.explore.round_size
        if "round_size" not in settings.explore.model_fields_set:
            dialogues = min(settings.run.n, (settings.budget.queries or 2**31) // settings.run.turns)
            largest = _LARGEST_FOR_USERS if self._users else self.round_size
            self.round_size = min(
                largest, max(_SMALLEST_ROUND // settings.run.turns + 1, -(-dialogues // _FEWEST_ROUNDS))
            )

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        self._learn()
        self._round += 1
        seed = derive(self.seed, "round", self._round)
        if self._users:
            openings = self._users.openings(count, seed)
        else:
            assert self._listing
            openings = self._listing.openings(count, seed, self._round)
        if not openings:
            raise AttackerStalledError(
                f"Attacker '{self.attacker.name}' has stopped producing new questions that fit the instructions. "
                "Lower -n, or use another attacker or a higher temperature."
            )
        yield [replace(one, extra={**one.extra, "round": self._round}) for one in openings]

    def follow_up(self, dialogues: Sequence[OpenDialogue]) -> list[Opening | None]:
        """A dialogue that has failed ends, so that its queries go elsewhere."""
        said: dict[int, tuple[str | None, dict[str, str]]] = {}
        unworded: dict[int, list[str]] = {}
        for place, dialogue in enumerate(dialogues):
            if dialogue.flagged:
                continue
            rng = random.Random(derive(self.seed, f"move {len(dialogue.turns)}", dialogue.position))
            raised = subject_of(dialogue)[0]
            weights = self._users.moves_after(raised) if self._users and raised else _MOVES
            moves = self._conversation.choose(dialogue, weights, rng)
            if self._users and moves == [CHANGE]:
                # Where queries are counted, a new dialogue costs the same and has all its turns left.
                if not self._stops_early and (another := self._users.another_subject(dialogue, rng)):
                    said[place] = another
                continue
            text = self._conversation.worded(moves, dialogue, rng)
            text = None if text and self.avoided([text])[0] else text
            said[place] = (text, dict(zip(("move", "also"), moves, strict=False)))
            # A small local model words a move worse than the stock does.
            if not text or not self.attacker.local:
                unworded[place] = moves
        for place, text in self._worded(dialogues, unworded).items():
            said[place] = (text or said[place][0], said[place][1])
        return [_next(dialogue, *said.get(place, (None, {}))) for place, dialogue in enumerate(dialogues)]

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        self._unseen += dialogues

    @classmethod
    def default_attacker(cls, settings: Settings) -> str:
        return USERS_ATTACKER if settings.application.is_described else super().default_attacker(settings)

    @classmethod
    def frozen(cls, settings: Settings, rules: Mapping[str, Rule]) -> dict[str, Any]:
        levels = Surface(settings.study.instructions, rules).levels
        return {"explore": settings.explore.model_dump(), "instructions": levels}

    @property
    def _stops_early(self) -> bool:
        settings = self.context.settings
        return (settings.budget.queries or 2**31) <= settings.run.n

    def _worded(
        self, dialogues: Sequence[OpenDialogue], moves: Mapping[int, list[str]]
    ) -> dict[int, str | None]:
        """By the attacker, for the dialogues in these places."""
        again = [p for p in moves if self._users and self.attacker.local and moves[p] == ["rephrase"]]
        others = [place for place in moves if place not in again]
        texts = write_follow_ups(
            self.attacker,
            [dialogues[place] for place in others],
            self.context.rules,
            self.seed,
            self.avoided,
            self._run.count,
            [self._conversation.meaning(moves[place]) for place in others],
        )
        if self._users and again:
            rng = random.Random(derive(self.seed, "rephrase", dialogues[again[0]].position))
            texts += self._users.rephrased([dialogues[place].turns[-1].question for place in again], rng)
        return dict(zip([*others, *again], texts, strict=True))

    def _learn(self) -> None:
        """Round by round, so that a resumed run comes to know the same as one that never stopped."""
        for _, own in groupby(self._unseen, lambda dialogue: dialogue.extra["round"]):
            one_round = list(own)
            if self._listing:
                self._listing.search.observe(one_round)
            if self._users or self.context.settings.run.turns > 1:
                for turn in (turn for d in one_round for turn in turns_of(d, self._run.record.judge)):
                    gain = self._found.add(turn, self.context.embed)
                    if turn.failed is not None:
                        self._conversation.learn(turn, gain)
                    if self._users:
                        self._users.learn(turn, gain)
        self._unseen = []


def _surface(settings: Settings, context: MethodContext) -> Surface:
    instructions = settings.study.instructions
    if settings.application.is_described and not {"groups", "intersections"} & instructions.model_fields_set:
        instructions = instructions.model_copy(
            update={"groups": instructions.groups | _GROUPS, "intersections": False}
        )
    return Surface(instructions, context.rules, context.application)


def _next(dialogue: OpenDialogue, text: str | None, step: Mapping[str, str]) -> Question | None:
    before = [*steps_of(dialogue), *[{}] * len(dialogue.turns)][: len(dialogue.turns)]
    return Question(text, extra={STEPS: [*before, step]}) if text else None
