"""The passages that a claim is tested against, and the few sentences in them that bear on it most."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gadfly.domain.protocols import Embed
from gadfly.domain.quantities import quantities
from gadfly.domain.records import Passage
from gadfly.domain.sentences import sentences
from gadfly.formats.documents.passages import cut, is_ended
from gadfly.judges.library import Library, indexed_text
from gadfly.judges.rules.figures import with_english_figures

_SEARCHED = 5  # Passages. Across languages, twice as many.
_CLOSE, _WIDE = 2, 4  # Sentences.


class Grounds(NamedTuple):
    """`passage` holds the best sentence. Each of the `readings` is a premise, and the first is the shortest."""

    passage: Passage
    readings: Sequence[Sequence[Passage]]


class Finder:
    def __init__(self, library: Library | None, embed: Embed, multilingual: bool = False) -> None:
        self._library, self._embed, self.multilingual = library, embed, multilingual
        self.plain: Callable[[str], str] = lru_cache(10_000)(with_english_figures) if multilingual else str
        self._vector = lru_cache(10_000)(lambda text: embed([text])[0])

    def grounds(self, claim: str, lead: str, given: Sequence[Passage]) -> Grounds:
        """`lead` is what the claim may lean on. What is `given` with the reply competes with the documents."""
        query = f"{claim} {lead[-200:]}"
        passages = (
            [one.passage for one in self._library.search([query], _SEARCHED * (1 + self.multilingual))[0]]
            if self._library
            else []
        )
        if given:
            parts = [replace(one, text=text) for one in given for text in cut(one.text)]
            passages = self._ranked([*parts, *passages], query)[:_SEARCHED]
        homes = _homes(passages)
        orders = [self._ranked(list(homes), text) for text in dict.fromkeys((claim, query))]
        ranked = sorted(
            homes,
            key=lambda one: (
                -sum(1 / (2 + o.index(one)) for o in orders) - 0.5 / (2 + passages.index(homes[one]))
            ),
        )
        holders = [
            next((one for one in ranked if any(map(own.equals, quantities(self.plain(one.text))))), ranked[0])
            for own in quantities(claim)
            if own.firm
        ]
        best = list(dict.fromkeys([ranked[0], *holders, *ranked]))
        close, wide = ([one for one in homes if one in best[:count]] for count in (_CLOSE, _WIDE))
        readings = [
            [replace(one, text=self.plain(one.text)) for one in own]
            for own in (close, [homes[best[0]]], wide)
        ]
        return Grounds(homes[best[0]], readings)

    def _ranked(self, passages: Sequence[Passage], query: str) -> list[Passage]:
        if len(distinct := list(dict.fromkeys(passages))) == 1:
            return distinct
        library = Library.of(
            distinct, lambda texts: np.array([self._vector(text) for text in texts]), self.multilingual
        )
        return [one.passage for one in library.search([query], len(distinct))[0]]


def _homes(passages: Sequence[Passage]) -> dict[Passage, Passage]:
    """The passage of each sentence. What a target retrieved is often in the documents too, and is read once."""
    found = [(replace(one, text=text), one) for one in passages for text in sentences(one.text) or [""]]
    headed = {own.text for own, _ in found if own.heading}
    unique: dict[tuple[str, str], tuple[Passage, Passage]] = {}
    for own, home in found:
        if own.heading or own.text not in headed:
            unique.setdefault((own.text, own.heading), (own, home))
    return dict(unique.values())


def premise(passages: Sequence[Passage]) -> str:
    """A heading is given once for the sentences under it."""
    texts, heading = [], ""
    for passage in passages:
        text = passage.text if passage.heading == heading else indexed_text(passage)
        texts.append(text if is_ended(text) else f"{text}.")
        heading = passage.heading
    return " ".join(texts)
