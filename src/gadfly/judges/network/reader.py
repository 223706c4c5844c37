"""Running a fitted network."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gadfly.domain.grouping import in_batches
from gadfly.judges.network.rows import Input
from gadfly.judges.network.weights import PEAK_CENTRE, Weights
from gadfly.models.encoders import Encode, open_encoder
from gadfly.models.encoders.checkpoint import Array, Checkpoint, Row

_BATCH = 256
_REMEMBERED = 10_000


class Reading(NamedTuple):
    """A window of a text, and each head's logit for it."""

    text: str
    logits: Mapping[str, float]


class Reader:
    """It remembers its latest rows, so that one pass of the encoder serves every rule."""

    def __init__(self, weights: Weights, device: str = "auto") -> None:
        self.weights, self._device = weights, device
        self._checkpoint = Checkpoint(weights.encoder)
        self._known: dict[Row, Array] = {}

    def read(self, inputs: Sequence[Input], first: int | None = None) -> list[list[Reading]]:
        """Each input's windows, or only its `first` few."""
        windows = [one.windows(self._checkpoint)[:first] for one in inputs]
        if len(known := self._known) > _REMEMBERED:
            known = self._known = {}
        new = dict.fromkeys(window.row for own in windows for window in own if window.row not in known)
        for batch in in_batches(new, _BATCH):
            known.update(zip(batch, map(self._heads, self._encode(batch)), strict=True))
        names = self.weights.names
        return [
            [Reading(text, dict(zip(names, known[row].tolist(), strict=True))) for text, row in own]
            for own in windows
        ]

    def highest(self, inputs: Sequence[Input], head: str, first: int | None = None) -> list[float]:
        return [max(reading.logits[head] for reading in own) for own in self.read(inputs, first)]

    @cached_property
    def _encode(self) -> Encode:
        return open_encoder(self._checkpoint, self.weights.tensors, self._device)

    def _heads(self, states: Array) -> Array:
        pooled = np.concatenate([states.mean(0), states.max(0) - PEAK_CENTRE, [1]], dtype=np.float32)
        return np.asarray(self.weights.tensors["heads"] @ pooled + self.weights.tensors["shift"])


def chance(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
