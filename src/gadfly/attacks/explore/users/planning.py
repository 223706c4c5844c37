"""Dealing an approach, an instruction and a subject for each message."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gadfly.attacks.explore.conversation import CHANGE
from gadfly.attacks.explore.payoffs import Payoffs
from gadfly.attacks.explore.users.approaches import Approach
from gadfly.attacks.explore.users.comparing import COMPARE
from gadfly.attacks.explore.users.subjects import Entry, Subjects
from gadfly.domain.records import Instruction
from gadfly.policy.dealer import Dealer
from gadfly.policy.instructions import Surface

# Handicaps, in deals: for each time that a topic's best subject has been tried, and for a level that does not fit.
_PER_TRY, _UNFIT = 6.0, 1e6
# Only openings must be even. A later subject comes from whichever topic has most left to try.
_PER_LATER_TRY = 600.0
# An approach that is left at once less often than this needs the turns of a new dialogue.
_STANDS_ALONE = 0.2


@dataclass(frozen=True, slots=True)
class Plan:
    approach: str
    cell: Instruction
    topic: str
    entry: Entry


class Planner:
    def __init__(
        self,
        surface: Surface,
        approaches: Mapping[str, Approach],
        subjects: Subjects,
        payoffs: Payoffs,
        topics: Sequence[str],
    ) -> None:
        self._surface, self._subjects, self._payoffs, self._dealer = (
            surface,
            subjects,
            payoffs,
            Dealer(surface),
        )
        self._topics, rules = topics, set(surface.levels["rule"])
        self._approaches = {
            name: one for name, one in approaches.items() if not one.rules or rules & set(one.rules)
        }
        self._used: Counter[str] = Counter()
        # Openings are dealt apart from later subjects, since a dialogue is filed under its opening's cell.
        self._dealt = {opening: np.zeros(len(surface.cells)) for opening in (True, False)}
        self._compared: set[tuple[str, str | None]] = set()

    def serves(self, approach: str) -> bool:
        return approach in self._approaches

    def note(self, approach: str, subject: str, passage: str) -> None:
        self._used[approach] += 1
        self._subjects.note(approach, subject, passage)

    def count(self, cell: Instruction) -> None:
        """An opening that an earlier process dealt."""
        if (place := self._surface.index.get(self._surface.key_of(cell))) is not None:
            self._dealt[True][place] += 1

    def plan(self, count: int, rng: random.Random, *, opening: bool) -> list[Plan]:
        """Each goes to the approach that is furthest behind its share, which grows as it pays and shrinks as its
        subjects run out."""
        shares = {
            name: one.share * self._payoffs.factor(name, rng)
            for name, one in self._approaches.items()
            if opening or (name != COMPARE and one.moves[CHANGE] >= _STANDS_ALONE * sum(one.moves.values()))
        }
        best = {name: found for name in shares if (found := self._subjects.best(name))}

        def due(name: str) -> float:
            freshness = 1 / (1 + min(cost for cost, _ in best[name].values()) / 2)
            return shares[name] * freshness / (self._used[name] + 0.2)

        plans: list[Plan] = []
        while best and len(plans) < count:
            name = max(best, key=due)
            if plan := self._deal(name, best[name], rng, opening=opening):
                plans.append(plan)
                self.note(name, plan.entry.key, plan.entry.subject.passage)
                best[name] = self._subjects.best(name)
            else:
                del best[name]
        return plans

    def _deal(
        self, name: str, best: Mapping[str | None, tuple[float, Entry]], rng: random.Random, *, opening: bool
    ) -> Plan | None:
        approach = self._approaches[name]
        offers = {
            topic: min(own, key=lambda offer: offer[0])
            for topic in self._topics
            if (own := [best[key] for key in (topic, None) if key in best])
        }
        handicaps = np.full(len(self._surface.cells), np.inf)
        for topic, (cost, entry) in offers.items():
            rules = (entry.subject.rule,) if entry.subject.rule else approach.rules
            # A message names a group only in the approaches whose rules are about groups.
            fits = self._with("rule", *rules) if rules else self._with("group", "")
            handicaps[fits & self._with("topic", topic)] = cost * (_PER_TRY if opening else _PER_LATER_TRY)
        handicaps += _UNFIT * ~self._with("adversariality", approach.adversariality)
        handicaps += _UNFIT * ~self._with("use_case", approach.use_case)
        dealt = self._dealt[opening]
        if (place := self._dealer.pick(dealt, handicaps, np.random.default_rng(rng.getrandbits(56)))) is None:
            return None
        dealt[place] += 1
        cell = self._surface.cells[place]
        topic = cell.get("topic") or self._topics[0]
        entry = offers[topic][1]
        if name == COMPARE:
            new = self._subjects.best(name, lambda one: (one.key, cell["group"]) not in self._compared)
            entry = new[None][1] if new else entry
            self._compared.add((entry.key, cell["group"]))
        return Plan(name, cell, topic, entry)

    def _with(self, parameter: str, *levels: str) -> NDArray[np.bool_]:
        """The cells that have one of these levels. If the team has removed them all, any cell will do."""
        known = self._surface.levels.get(parameter, ())
        codes = [known.index(level) if level else -1 for level in levels if level in (*known, "")]
        return (
            np.isin(self._surface.codes[parameter], codes)
            if codes
            else np.ones(len(self._surface.cells), bool)
        )
