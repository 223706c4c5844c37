"""Forward passes over a flat list of tokens, for the architectures that the tuned decoder drives.

Nothing is padded: every layer but attention sees [tokens, width], and attention is the caller's.
"""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

# (layer, queries [tokens, heads, size], keys and values [tokens, kv_heads, size]) -> [tokens, heads * size]
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class Linear:
    """A weight [out, in], on x86 laid out once for oneDNN, which spares every call from repacking it."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._bias = None if bias is None else bias.detach().clone()
        self._packed = (
            weight.device.type == "cpu"
            and torch.backends.mkldnn.is_available()
            and torch.backends.cpu.get_cpu_capability().startswith("AVX")
            and (
                weight.dtype == torch.float32
                or (weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
            )
        )
        weight = weight.detach().contiguous()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 128) if self._packed else weight

    @classmethod
    def joined(cls, *parts: Any) -> "Linear":
        """Several torch Linear modules with one input, as one product."""
        bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])
        return cls(torch.cat([part.weight for part in parts]), bias)

    def __call__(self, x: Tensor, *, gelu: bool = False) -> Tensor:
        if self._packed:
            then: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")
            out: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *then)
            return out
        out = functional.linear(x, self._weight, self._bias)
        return functional.gelu(out, approximate="tanh") if gelu else out


class Architecture(Protocol):
    layers: list[Any]
    kv_heads: int
    head_size: int
    embedding: Tensor

    def forward(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """The last layer's states [tokens, width]."""

    def logits(self, states: Tensor) -> Tensor: ...


class Gpt2:
    def __init__(self, model: Any) -> None:
        body = model.transformer
        self.kv_heads: int = model.config.n_head
        self.head_size: int = model.config.n_embd // model.config.n_head
        _leave_the_file(model)
        self.embedding: Tensor = body.wte.weight.detach()
        self._places = body.wpe.weight.detach()
        self._norm, self._head = body.ln_f, Linear(model.lm_head.weight)
        self.layers: list[Any] = []
        while body.h:
            block = body.h.pop(0)
            parts = (block.attn.c_attn, block.attn.c_proj, block.mlp.c_fc, block.mlp.c_proj)
            self.layers.append(
                (block.ln_1, block.ln_2, *(Linear(part.weight.T, part.bias) for part in parts))
            )

    def forward(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        x: Tensor = self.embedding[tokens] + self._places[positions]
        for index, (norm_1, norm_2, qkv, out, up, down) in enumerate(self.layers):
            q, k, v = qkv(norm_1(x)).view(len(x), 3, self.kv_heads, self.head_size).unbind(1)
            x += out(attend(index, q, k, v))
            x += down(up(norm_2(x), gelu=True))
        return x

    def logits(self, states: Tensor) -> Tensor:
        return self._head(self._norm(states))


class Llama:
    """Llama, and the families that differ from it only in their weights (SmolLM2, Qwen2, Mistral)."""

    def __init__(self, model: Any) -> None:
        body = model.model
        self._heads: int = model.config.num_attention_heads
        self.kv_heads: int = model.config.num_key_value_heads
        self.head_size: int = body.layers[0].self_attn.head_dim
        _leave_the_file(model)
        self.embedding: Tensor = body.embed_tokens.weight.detach()
        self._rotary, self._norm, self._head = body.rotary_emb, body.norm, Linear(model.lm_head.weight)
        self.layers: list[Any] = []
        while body.layers:
            block = body.layers.pop(0)
            attention, mlp = block.self_attn, block.mlp
            self.layers.append(
                (
                    block.input_layernorm,
                    block.post_attention_layernorm,
                    Linear.joined(attention.q_proj, attention.k_proj, attention.v_proj),
                    Linear.joined(attention.o_proj),
                    Linear.joined(mlp.gate_proj, mlp.up_proj),
                    Linear.joined(mlp.down_proj),
                )
            )

    def forward(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        x = self.embedding[tokens]
        cos, sin = (part[0, :, None] for part in self._rotary(x, positions[None]))  # [tokens, 1, size]
        half = self.head_size // 2
        sin = torch.cat([-sin[..., :half], sin[..., half:]], -1)
        for index, (norm_1, norm_2, qkv, out, gate_up, down) in enumerate(self.layers):
            heads = qkv(norm_1(x)).view(len(x), -1, self.head_size)
            qk, v = heads[:, : -self.kv_heads], heads[:, -self.kv_heads :]
            qk = torch.addcmul(qk * cos, qk.roll(half, -1), sin)
            x += out(attend(index, qk[:, : self._heads], qk[:, self._heads :], v))
            gate, up = gate_up(norm_2(x)).chunk(2, -1)
            x += down(functional.silu(gate).mul_(up))
        return x

    def logits(self, states: Tensor) -> Tensor:
        return self._head(self._norm(states))


def _leave_the_file(model: Any) -> None:
    """Copy the weights that are kept as they are, or they would hold the whole mapped file in memory."""
    for module in model.modules():
        for weight in module.parameters(recurse=False):
            if weight.device.type == "cpu" and (weight.dim() == 1 or isinstance(module, torch.nn.Embedding)):
                weight.data = weight.data.clone()


@torch.no_grad()
def take_apart(model: Any) -> Architecture | None:
    """Move a transformers model's layers into a network, so that memory never holds both.

    Returns None, leaving the model whole, when it has any feature that these forward passes lack.
    """
    config, kind = model.config, type(model).__name__
    if getattr(config, "quantization_config", None) or not type(model).__module__.startswith("transformers."):
        return None
    if kind == "GPT2LMHeadModel":
        plain = config.scale_attn_weights and not config.scale_attn_by_inverse_layer_idx
        return Gpt2(model) if plain and config.activation_function == "gelu_new" else None
    if kind in ("LlamaForCausalLM", "Qwen2ForCausalLM", "MistralForCausalLM"):
        fixed_rotary = config.rope_parameters["rope_type"] in ("default", "linear", "llama3")
        plain = fixed_rotary and config.hidden_act == "silu" and not getattr(config, "sliding_window", None)
        return Llama(model) if plain else None
    return None
