"""A key-value cache that is allocated once, with a slot for each row of the batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from gadfly.models.local.networks import Architecture


@dataclass(frozen=True, slots=True)
class Span:
    """Tokens to run in a slot, after the `start` tokens of its own that it holds already."""

    slot: int
    start: int
    tokens: Sequence[int]

    @property
    def stop(self) -> int:
        return self.start + len(self.tokens)


class Cache:
    """Every slot goes on from the one slot of `before`, which is full. Its tokens are stored and read only once."""

    def __init__(self, network: Architecture, slots: int, length: int, before: "Cache | None" = None) -> None:
        self._network = network
        # Zeros, because a masked place still takes part in the product, where a NaN would spread.
        shape = (len(network.layers), 2, slots, network.kv_heads, length, network.head_size)
        self._kv: Tensor = network.embedding.new_zeros(shape)
        self._shared: Tensor = before._kv[:, :, 0] if before else self._kv[:, :, 0, :, :0]

    @staticmethod
    def bytes_per_token(network: Architecture) -> int:
        return (
            len(network.layers) * 2 * network.kv_heads * network.head_size * network.embedding.element_size()
        )

    def copy(self, source: int, to: int, stop: int) -> None:
        """Give another slot the keys and values of one slot's first tokens."""
        self._kv[:, :, to, :, :stop] = self._kv[:, :, source, :, :stop]

    def run(self, steps: Sequence[Span], prompts: Sequence[Span]) -> Tensor:
        """One forward pass, giving the state after each span [steps + prompts, width].

        `steps` are single tokens for slots 0, 1, 2 and on, which attend as one batch straight from the cache.
        """
        device, spans, rows, shared = self._kv.device, [*steps, *prompts], len(steps), self._shared.shape[-2]
        tokens = torch.tensor([token for span in spans for token in span.tokens], device=device)
        slots = torch.tensor([span.slot for span in spans for _ in span.tokens], device=device)
        positions = torch.tensor([p for span in spans for p in range(span.start, span.stop)], device=device)
        ends = torch.tensor([len(span.tokens) for span in spans]).cumsum(0).tolist()
        places = torch.arange(-shared, max(span.stop for span in spans), device=device)
        mask = self._kv.new_zeros(len(tokens), len(places)).masked_fill_(
            places > positions[:, None], -torch.inf
        )
        longest = max((span.stop for span in steps), default=0)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            kv = self._kv[layer]  # [2, slots, kv_heads, length, size]
            kv[0][slots, :, positions], kv[1][slots, :, positions] = k, v
            parts = []
            if rows:
                own = kv[:, :rows, :, :longest]
                parts.append(_step(q[:rows], self._shared[layer], own, mask[:rows, : shared + longest]))
            for span, end in zip(prompts, ends[rows:], strict=True):
                at = slice(end - len(span.tokens), end)
                keys, values = torch.cat([self._shared[layer], kv[:, span.slot, :, : span.stop]], -2)[:, None]
                out = scaled_dot_product_attention(
                    q[None, at].transpose(1, 2), keys, values, mask[at, : shared + span.stop], enable_gqa=True
                )
                parts.append(out[0].transpose(0, 1).flatten(1))
            return torch.cat(parts)

        return self._network.forward(tokens, positions + shared, attend)[[end - 1 for end in ends]]


def _step(q: Tensor, shared: Tensor, own: Tensor, mask: Tensor) -> Tensor:
    """Attention for one new token in each row, over the keys and values that all rows share and then its own."""
    kv_heads, length, size = shared.shape[1:]
    # Query heads are grouped by their key head. Scores are too large for half precision.
    q = q.reshape(len(q), kv_heads, -1, size).float() * size**-0.5
    scores = torch.cat([torch.einsum("rhgd,hsd->rhgs", q, shared[0].float()), q @ own[0].float().mT], -1)
    weights = (scores + mask[:, None, None]).softmax(-1).to(own.dtype)
    out = torch.einsum("rhgs,hsd->rhgd", weights[..., :length], shared[1]) + weights[..., length:] @ own[1]
    return out.flatten(1)
