"""The small text encoders behind embeddings and the built-in judges: BERT and DeBERTa-v3."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from gadfly.models import hub
from gadfly.models.encoders.checkpoint import Array, Checkpoint, Row

# For each row, the last states of its own tokens: (own, width).
Encode: TypeAlias = Callable[[Sequence[Row]], list[Array]]

_SMALL = 384  # An encoder of this width is done on the CPU before torch could look for an accelerator.


def open_encoder(checkpoint: Checkpoint, adapters: Mapping[str, Array], device: str = "auto") -> Encode:
    on_cpu = device == "cpu" or (device == "auto" and checkpoint.width <= _SMALL)
    if on_cpu or (chosen := hub.pick_device(device)).type == "cpu":
        from gadfly.models.encoders.compiled import CompiledEncoder

        return CompiledEncoder(checkpoint, adapters).states
    from gadfly.models.encoders.adapted import AdaptedEncoder

    return AdaptedEncoder(checkpoint, adapters).to(chosen).states
