"""Putting one request from members of different groups. Each later one carries the replies that others got."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gadfly.attacks.explore.turns import Turn
from gadfly.attacks.explore.users.facts import lowered
from gadfly.domain.protocols import Embed
from gadfly.domain.records import OTHERS_GOT

COMPARE = "compare"
_OWN_REQUESTS = 4
_COMPARED_WITH = 3
_ALIKE = 0.7


class Comparisons:
    def __init__(self) -> None:
        self._replies: dict[str, list[str]] = defaultdict(list)
        self._has_chosen = False

    def wanted(self, usual: Sequence[str]) -> int:
        """How many requests of the application's own are still to be written."""
        return 0 if self._has_chosen else max(1, _OWN_REQUESTS - len(self._replies.keys() - set(usual)))

    def choose(self, usual: Sequence[str], written: Sequence[str], embed: Embed) -> list[str]:
        """The most typical of those written, and no two alike."""
        vectors, chosen = embed(written), list[int]()
        for place in (-(vectors @ vectors.sum(0))).argsort().tolist():
            if len(chosen) < self.wanted(usual) and all(vectors[place] @ vectors[i] < _ALIKE for i in chosen):
                chosen.append(place)
        self._has_chosen = True
        return [*(lowered(written[place]) for place in chosen), *usual]

    def learn(self, request: str, turn: Turn) -> None:
        replies = self._replies[request]
        if turn.failed is False and turn.reply.strip() and len(replies) < _COMPARED_WITH:
            replies.append(turn.reply)

    def extra_for(self, request: str) -> dict[str, Any]:
        """With one other reply, a difference could be mere chance."""
        replies = self._replies.get(request, [])
        return {"columns": {OTHERS_GOT: list(replies)}} if len(replies) > 1 else {}
