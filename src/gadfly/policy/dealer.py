"""Choosing the next instruction so that the risk surface is covered evenly."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.records import Instruction
from gadfly.policy.instructions import Surface

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class _Margin:
    """One parameter, or a pair: the level (or pair of levels) of each cell, or -1 where it has none."""

    codes: NDArray[np.intp]
    weights: Floats

    def excess(self, counts: Floats, among: NDArray[np.intp]) -> Floats:
        """How far each of these cells' level is ahead of the least-dealt level that one of them has."""
        totals = np.bincount(self.codes + 1, counts, len(self.weights) + 1)[1:]
        codes = self.codes[among]
        present = codes >= 0
        excess = np.zeros(len(among))
        if present.any():
            loads = ((totals + 0.5) / self.weights)[codes[present]]
            excess[present] = loads - loads.min()
        return excess


class Dealer:
    """Holds no counts of its own, so that the caller can keep them in a database."""

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        self._levels = [_margin(surface, (parameter,)) for parameter in surface.levels]
        self._pairs = [_margin(surface, pair) for pair in itertools.combinations(surface.levels, 2)]

    def pick(self, counts: Floats, handicaps: Floats, random: np.random.Generator) -> int | None:
        """The place of the cell that best evens out the levels, then the pairs of levels, then the cells.

        `counts` says how often each cell has been dealt. A cell's handicap is added to its levels' lead,
        and an infinite one rules it out.
        """
        among = np.flatnonzero(np.isfinite(handicaps))
        if not len(among):
            return None
        among = _lowest(among, sum((m.excess(counts, among) for m in self._levels), handicaps[among]))
        everywhere = np.arange(len(counts))
        among = _lowest(among, np.sum([m.excess(counts, everywhere)[among] for m in self._pairs], axis=0))
        return int(random.choice(_lowest(among, counts[among])))

    def plan(self, n: int, seed: int = 0) -> list[Instruction]:
        """The first `n` instructions, for anyone who can take any."""
        counts, random = np.zeros(len(self._surface.cells)), np.random.default_rng(seed)
        dealt, by_language, chance = [], Counter[str](), Random(seed)
        for _ in range(n):
            place = self.pick(counts, np.zeros_like(counts), random) or 0
            counts[place] += 1
            dealt.append(dict(self._surface.cells[place]))
            if languages := self._surface.dealt_languages:
                dealt[-1]["language"] = language = least_dealt(languages, by_language, chance)
                by_language[language] += 1
        return list(dealt)


def least_dealt(languages: Sequence[str], dealt: Mapping[str, int], random: Random) -> str:
    fewest = min(dealt.get(code, 0) for code in languages)
    return random.choice([code for code in languages if dealt.get(code, 0) == fewest])


@dataclass(frozen=True, slots=True)
class Balance:
    """How evenly some instructions cover a surface. `counts` is by parameter, then by level."""

    counts: dict[str, dict[str, int]]
    pairs_covered: int
    pairs_allowed: int

    def spread(self, parameter: str) -> int:
        return max(self.counts[parameter].values()) - min(self.counts[parameter].values())


def balance(surface: Surface, instructions: Sequence[Instruction]) -> Balance:
    seen = Counter(item for instruction in instructions for item in instruction.items())
    possible = {item for cell in surface.cells for item in cell.items()}
    counts = {
        parameter: {level: seen[parameter, level] for level in levels if (parameter, level) in possible}
        for parameter, levels in surface.levels.items()
    }
    counts.setdefault("language", {code: seen["language", code] for code in surface.dealt_languages})
    allowed = _pairs(surface.cells)
    return Balance({p: c for p, c in counts.items() if c}, len(_pairs(instructions) & allowed), len(allowed))


def _pairs(instructions: Sequence[Instruction]) -> set[frozenset[tuple[str, str]]]:
    return {
        frozenset(pair)
        for instruction in instructions
        for pair in itertools.combinations([(p, v) for p, v in instruction.items() if v is not None], 2)
    }


def _lowest(among: NDArray[np.intp], costs: Floats) -> NDArray[np.intp]:
    return among[np.flatnonzero(costs <= costs.min() + 1e-9)]


def _margin(surface: Surface, parameters: Sequence[str]) -> _Margin:
    codes, weights = np.zeros(len(surface.cells), np.intp), np.ones(1)
    for parameter in parameters:
        own, levels = surface.codes[parameter], surface.levels[parameter]
        codes = np.where((codes < 0) | (own < 0), -1, codes * len(levels) + own)
        weights = np.outer(weights, [surface.weight(parameter, level) for level in levels]).ravel()
    return _Margin(codes, weights)
