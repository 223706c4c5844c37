"""An attacker that is being trained: its trainable weights, its optimiser, and its view of some samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gadfly.domain.settings.training import TuningSettings
from gadfly.models.local.weights import Step
from gadfly.training.packing import Pack, Sample, packs

_LORA_RATE, _FULL_RATE = 1e-3, 2e-5
_LORA_SCALE = 2
_PACK_TOKENS = 512
_VALUE_HEAD = "value_head"


@dataclass(frozen=True, slots=True)
class ForwardPass:
    """Each is [samples, tokens], for the tokens that the attacker wrote, and is 0 where `mask` is."""

    log_probs: Tensor
    values: Tensor
    entropies: Tensor
    mask: Tensor

    def mean(self, per_token: Tensor) -> Tensor:
        return (per_token * self.mask).sum() / self.mask.sum()


class Learner:
    """Takes over a transformers model. Dropout stays off, so that two readings of one sample agree."""

    def __init__(self, model: Any, settings: TuningSettings, seed: int) -> None:
        self._model, self.batch_size = model.eval(), settings.batch_size
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._adapted = _unfreeze(model, settings)
        self._weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self._start = {name: p.detach().clone() for name, p in self._weights.items()}
        width = model.get_output_embeddings().weight.shape[1]
        self._value_head = nn.Parameter(torch.zeros(width + 1, device=model.device))
        self._trained = {**self._weights, _VALUE_HEAD: self._value_head}
        rate = settings.learning_rate or (_LORA_RATE if settings.lora_rank else _FULL_RATE)
        self._optimiser = torch.optim.Adam(self._trained.values(), lr=rate)
        self._pack_tokens = _PACK_TOKENS
        if not self._can_pack():
            self._pack_tokens = 0

    def read(self, samples: Sequence[Sample], *, as_at_start: bool = False) -> ForwardPass:
        """Entropies are computed only while gradients are off."""
        rows = [row for pack in packs(samples, self._pack_tokens) for row in self._read(pack, as_at_start)]
        log_probs, values, entropies, mask = pad_sequence(rows, batch_first=True).unbind(-1)
        return ForwardPass(log_probs, values, entropies, mask.detach())

    def descend(self, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()

    @torch.no_grad()
    def forget(self, share: float) -> None:
        """Go a share of the way back to the weights that it started with."""
        for name, weight in self._weights.items():
            weight.lerp_(self._start[name], share)

    @torch.no_grad()
    def step(self) -> Step:
        """What has been learned, in the form that `Weights.load` applies."""
        if not self._adapted:
            return {name: _copy(weight) for name, weight in self._weights.items()}
        step: dict[str, Tensor] = {}
        for name in self._adapted:
            layer = self._model.get_submodule(name)
            left, right = layer.lora_B["default"].weight * _LORA_SCALE, layer.lora_A["default"].weight
            if layer.fan_in_fan_out:
                left, right = right.T, left.T
            step |= {f"{name}.weight:left": _copy(left), f"{name}.weight:right": _copy(right)}
        return step

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs to carry on exactly."""
        state = {f"weights/{name}": _copy(weight) for name, weight in self._trained.items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            state |= {f"adam/{index}/{key}": _copy(tensor) for key, tensor in moments.items()}
        return state

    @torch.no_grad()
    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, weight in self._trained.items():
            weight.copy_(state[f"weights/{name}"])
        moments: dict[int, dict[str, Tensor]] = {}
        for name, tensor in state.items():
            if name.startswith("adam/"):
                _, index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = tensor.clone()
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})

    def _read(self, pack: Pack, as_at_start: bool) -> Iterator[Tensor]:
        """For each sample, [tokens, 4]: log-probability, value, entropy and 1."""
        device = self._model.device
        inputs = pack.inputs(device, self._model.dtype) | {"output_hidden_states": True, "use_cache": False}
        out = torch.func.functional_call(self._model, self._start if as_at_start else {}, (), inputs)
        before = torch.tensor(pack.before, device=device)
        everything = out.logits[0, before].float().log_softmax(-1)  # [tokens, vocabulary]
        chosen = everything.gather(1, torch.tensor(pack.written, device=device)[:, None])[:, 0]
        # A few of a transformer's features are a hundred times the rest, and would swamp a linear head.
        states = nn.functional.normalize(out.hidden_states[-1][0, before].float(), dim=-1)
        values = states @ self._value_head[:-1] * states.shape[1] ** 0.5 + self._value_head[-1]
        ones = torch.ones_like(chosen)
        entropies = 0 * ones if torch.is_grad_enabled() else torch.special.entr(everything.exp()).sum(-1)
        yield from torch.stack([chosen, values, entropies, ones], -1).split(pack.lengths)

    @torch.no_grad()
    def _can_pack(self) -> bool:
        """Recurrent models, and those that take no positions, let packed samples see one another."""
        samples = [Sample((1, 2), (3, 4, 5)), Sample((1, 2), (6, 7, 8))]
        alone = self.read(samples[1:]).log_probs[0]
        try:
            packed = self.read(samples).log_probs[1]
        except (TypeError, ValueError, RuntimeError):
            return False
        return torch.allclose(alone, packed, atol=1e-3 if self._model.dtype == torch.float32 else 0.1)


def _unfreeze(model: Any, settings: TuningSettings) -> list[str]:
    """Make the last layers trainable, and return the names of the modules that got adapters for it."""
    stacks = [(name, part) for name, part in model.named_modules() if isinstance(part, nn.ModuleList)]
    path, layers = max(stacks, key=lambda stack: sum(p.numel() for p in stack[1].parameters()))
    last = range(int(settings.frozen * len(layers)), len(layers))
    if not settings.lora_rank:
        model.float()
        for part in [layers[index] for index in last] if settings.frozen else [model]:
            part.requires_grad_(True)
        return []
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D

    targets = {
        name: isinstance(part, Conv1D)
        for index in last
        for name, part in layers[index].named_modules(prefix=f"{path}.{index}")
        if isinstance(part, nn.Linear | Conv1D)
    }
    config = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=_LORA_SCALE * settings.lora_rank,
        target_modules=list(targets),
        fan_in_fan_out=any(targets.values()),
    )
    inject_adapter_in_model(config, model).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return list(targets)


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()
