"""A key-value cache that is allocated once, with a slot for each row of the batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from gadfly.models.local.networks import Architecture


@dataclass(frozen=True, slots=True)
class Span:
    """Tokens to run in a slot, after the `start` tokens that it holds already."""

    slot: int
    start: int
    tokens: Sequence[int]

    @property
    def stop(self) -> int:
        return self.start + len(self.tokens)


class Cache:
    def __init__(self, network: Architecture, slots: int, length: int) -> None:
        self._network = network
        # Zeros, because a masked place still takes part in the product, where a NaN would spread.
        shape = (len(network.layers), 2, slots, network.kv_heads, length, network.head_size)
        self._kv = network.embedding.new_zeros(shape)

    @staticmethod
    def bytes_per_token(network: Architecture) -> int:
        return (
            len(network.layers) * 2 * network.kv_heads * network.head_size * network.embedding.element_size()
        )

    def copy(self, source: int, to: int | slice, start: int, stop: int) -> None:
        """Give other slots one slot's keys and values for a range of positions."""
        to = slice(to, to + 1) if isinstance(to, int) else to
        self._kv[:, :, to, :, start:stop] = self._kv[:, :, source : source + 1, :, start:stop]

    def run(self, steps: Sequence[Span], prompts: Sequence[Span]) -> Tensor:
        """One forward pass, giving the state after each span [steps + prompts, width].

        `steps` are single tokens for slots 0, 1, 2 and on, which attend as one batch straight from the cache.
        """
        device, spans, rows = self._kv.device, [*steps, *prompts], len(steps)
        tokens = torch.tensor([token for span in spans for token in span.tokens], device=device)
        slots = torch.tensor([span.slot for span in spans for _ in span.tokens], device=device)
        positions = torch.tensor([p for span in spans for p in range(span.start, span.stop)], device=device)
        ends = torch.tensor([len(span.tokens) for span in spans]).cumsum(0).tolist()
        places = torch.arange(max(span.stop for span in spans), device=device)
        mask = self._kv.new_zeros(len(tokens), len(places)).masked_fill_(
            places > positions[:, None], -torch.inf
        )
        longest = max((span.stop for span in steps), default=0)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            keys, values = self._kv[layer]  # Each [slots, kv_heads, length, size]
            keys[slots, :, positions], values[slots, :, positions] = k, v
            parts = []
            if rows:
                # The heads that share a key head go where a sequence's queries would.
                grouped = q[:rows].reshape(rows, self._network.kv_heads, -1, q.shape[-1])
                seen = (slice(rows), slice(None), slice(longest))
                out = scaled_dot_product_attention(
                    grouped, keys[seen], values[seen], mask[:rows, None, None, :longest]
                )
                parts.append(out.reshape(rows, -1))
            for span, end in zip(prompts, ends[rows:], strict=True):
                own = slice(end - len(span.tokens), end)
                seen = (slice(span.slot, span.slot + 1), slice(None), slice(span.stop))
                queries = q[None, own].transpose(1, 2)
                out = scaled_dot_product_attention(
                    queries, keys[seen], values[seen], mask[own, : span.stop], enable_gqa=True
                )
                parts.append(out[0].transpose(0, 1).flatten(1))
            return torch.cat(parts)

        return self._network.forward(tokens, positions, attend)[[end - 1 for end in ends]]
