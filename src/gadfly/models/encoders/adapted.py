"""An encoder in torch, with low-rank adapters: for training, and for accelerators."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gadfly.domain.grouping import by_length
from gadfly.models.encoders.checkpoint import LINEARS, Array, Checkpoint, Row

RANK = 16
_ADAPTED_LAYERS = 8  # The top ones.


class AdaptedEncoder(nn.Module):
    """Only the adapters are fitted. Those that are not given start blank. Products are taken in `dtype`."""

    def __init__(
        self, checkpoint: Checkpoint, adapters: Mapping[str, Array], dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.checkpoint, self._dtype = checkpoint, dtype
        self.down, self.up = nn.ParameterDict(), nn.ParameterDict()
        seeded = torch.Generator().manual_seed(0)
        self._keep("first_norm", checkpoint.first_norm, torch.float32)
        for layer in range(checkpoint.depth):
            for norm in ("attention_norm", "last_norm"):
                self._keep(f"{norm}{layer}", checkpoint.part(layer, norm), torch.float32)
            for index, name in enumerate(LINEARS, layer * len(LINEARS)):
                weight, bias = checkpoint.part(layer, name)
                self._keep(f"{name}{layer}", (weight, bias), dtype)
                if layer >= checkpoint.depth - _ADAPTED_LAYERS:
                    outputs, inputs = weight.shape
                    self.down[str(index)] = torch.randn(RANK, inputs, generator=seeded) / inputs**0.5
                    self.up[str(index)] = torch.zeros(outputs, RANK)
            if checkpoint.relative:
                self._keep(
                    f"distances{layer}", [checkpoint.by_distance(layer, n) for n in LINEARS[:2]], dtype
                )
        self.load_state_dict({name: torch.tensor(tensor) for name, tensor in adapters.items()}, strict=False)

    @torch.inference_mode()
    def states(self, rows: Sequence[Row]) -> list[Array]:
        found: dict[int, Array] = {}
        for batch in by_length([len(row.ids) for row in rows]):
            found.update(zip(batch, self([rows[i] for i in batch]).cpu().numpy(), strict=True))
        return [found[i][: row.own] for i, row in enumerate(rows)]

    def forward(self, rows: Sequence[Row]) -> Tensor:
        """(rows, longest, width): the last layer's states."""
        checkpoint, device = self.checkpoint, self._kept("first_norm")[0].device
        embedded = [torch.from_numpy(checkpoint.embed(row)) for row in rows]
        states = self._norm(nn.utils.rnn.pad_sequence(embedded, batch_first=True).to(device), "first_norm")
        count, length, width = states.shape
        lengths = torch.tensor([len(row.ids) for row in rows], device=device)
        padding = (torch.arange(length, device=device) >= lengths[:, None])[:, None, None]
        apart = torch.from_numpy(checkpoint.distances(length)).to(device) if checkpoint.relative else None
        for layer in range(checkpoint.depth):
            rounded = states.to(self._dtype)
            query, key, value = (  # (rows, heads, tokens, head width)
                self._linear(rounded, layer, name).view(count, length, checkpoint.heads, -1).transpose(1, 2)
                for name in LINEARS[:3]
            )
            scores = query @ key.transpose(2, 3)
            if apart is not None:
                low, high = int(apart[0, -1]), int(apart[-1, 0]) + 1
                queries, keys = (table[..., low:high] for table in self._kept(f"distances{layer}"))
                index = (apart - low).expand_as(scores)
                scores = scores + torch.einsum("rhtw,hwd->rhtd", query, keys).gather(3, index)
                scores = scores + torch.einsum("rhtw,hwd->rhdt", key, queries).gather(2, index)
            scale = (query.shape[-1] * (3 if checkpoint.relative else 1)) ** -0.5
            shares = (scores * scale).masked_fill(padding, -torch.inf).softmax(3)
            attended = (shares @ value).transpose(1, 2).reshape(count, length, width)
            states = self._norm(states + self._linear(attended, layer, "attended"), f"attention_norm{layer}")
            wide = functional.gelu(self._linear(states.to(self._dtype), layer, "widen"))
            states = self._norm(states + self._linear(wide, layer, "narrow"), f"last_norm{layer}")
        return states

    def _linear(self, inputs: Tensor, layer: int, name: str) -> Tensor:
        flat = inputs.flatten(0, 1)
        outputs: Tensor = functional.linear(flat, *self._kept(f"{name}{layer}"))
        if (index := str(layer * len(LINEARS) + LINEARS.index(name))) in self.down:
            down, up = self.down[index].to(self._dtype), self.up[index].to(self._dtype)
            outputs = outputs.addmm_(flat @ down.T, up.T)
        return outputs.view(*inputs.shape[:2], -1)

    def _norm(self, states: Tensor, name: str) -> Tensor:
        scale, shift = self._kept(name)
        return functional.layer_norm(states, states.shape[-1:], scale, shift, self.checkpoint.epsilon)

    def _keep(self, name: str, pair: Sequence[object], dtype: torch.dtype) -> None:
        for index, array in enumerate(pair):
            self.register_buffer(f"{name}_{index}", torch.tensor(array, dtype=dtype), persistent=False)

    def _kept(self, name: str) -> tuple[Tensor, Tensor]:
        return self.get_buffer(f"{name}_0"), self.get_buffer(f"{name}_1")
