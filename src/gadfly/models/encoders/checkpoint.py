"""An encoder's weights and tokenizer, read without torch or transformers, which take seconds to import."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from gadfly.domain.errors import ModelError, describe
from gadfly.models import hub

Array: TypeAlias = NDArray[np.float32]
Affine: TypeAlias = tuple[Array, Array]  # A weight and a bias.

# A layer's linear maps, in the order in which adapters are numbered.
LINEARS = ("query", "key", "value", "attended", "widen", "narrow")


class Row(NamedTuple):
    """One input, with its special tokens. The first `own` are of its first text."""

    ids: Sequence[int]
    own: int


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.name = name
        config, tokenizer, weights = (
            hub.fetch(name, file) for file in ("config.json", "tokenizer.json", "model.safetensors")
        )
        self.revision = weights.parent.name
        self.config = json.loads(config.read_bytes())
        self.relative = self.config["model_type"] == "deberta-v2"  # Attention by distance, not by position.
        self.width: int = self.config["hidden_size"]
        self.depth: int = self.config["num_hidden_layers"]
        self.heads: int = self.config["num_attention_heads"]
        self.epsilon: float = self.config["layer_norm_eps"]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # So that "[SEP]" in a reply stays text.
        self._start, self._end = (int(id_) for id_ in self._tokenizer.encode("").ids)
        try:
            self._file = safe_open(weights, "numpy")
        except SafetensorError as error:
            raise ModelError(f"{weights} is damaged ({describe(error, 100)}). Delete it.") from None
        self._prefix = "deberta." if self.relative else ""

    def tokens(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def row(self, first: Sequence[int], *others: Sequence[int]) -> Row:
        rest = (token for other in others for token in (*other, self._end))
        return Row((self._start, *first, self._end, *rest), len(first) + 2)

    def embed(self, row: Row) -> Array:
        """(tokens, width), before the first normalisation."""
        words, *others = self._tables
        vectors = words[list(row.ids)].astype(np.float32)
        if others:
            places = np.arange(len(row.ids))
            vectors += others[0][places] + others[1][(places >= row.own).astype(int)]
        return vectors

    def distances(self, length: int) -> NDArray[np.int64]:
        """(length, length): the row of `by_distance` for each pair of tokens. Far ones share rows."""
        span, farthest = self.config["position_buckets"], self.config["max_position_embeddings"] - 1
        apart, near = np.subtract.outer(np.arange(length), np.arange(length)), span // 2
        far = (
            np.ceil(np.log(np.maximum(abs(apart), near) / near) / np.log(farthest / near) * (near - 1)) + near
        )
        rows = np.where(abs(apart) <= near, apart, far * np.sign(apart)) + span
        return np.asarray(rows.clip(0, 2 * span - 1), np.int64)

    def by_distance(self, layer: int, linear: str) -> Array:
        """(heads, head width, distances): the queries or the keys of the distances. No adapter changes them."""
        table = self._tensor(f"{self._prefix}encoder.rel_embeddings.weight")
        scale, shift = self.affine(f"{self._prefix}encoder.LayerNorm")
        centred = table - table.mean(1, keepdims=True)
        normal = centred / np.sqrt(centred.var(1, keepdims=True) + self.epsilon) * scale + shift
        weight, bias = self.part(layer, linear)
        return np.asarray((weight @ normal.T + bias[:, None]).reshape(self.heads, -1, len(table)), np.float32)

    @property
    def first_norm(self) -> Affine:
        return self.affine(f"{self._prefix}embeddings.LayerNorm")

    def part(self, layer: int, name: str) -> Affine:
        """One of LINEARS, or the normalisation after attention or at the layer's end."""
        place = {
            "attended": "attention.output.dense",
            "attention_norm": "attention.output.LayerNorm",
            "widen": "intermediate.dense",
            "narrow": "output.dense",
            "last_norm": "output.LayerNorm",
        }.get(name, f"attention.self.{name}{'_proj' * self.relative}")
        return self.affine(f"{self._prefix}encoder.layer.{layer}.{place}")

    def affine(self, name: str) -> Affine:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    @cached_property
    def _tables(self) -> list[Array]:
        kinds = ("word",) if self.relative else ("word", "position", "token_type")
        return [self._file.get_tensor(f"{self._prefix}embeddings.{kind}_embeddings.weight") for kind in kinds]

    def _tensor(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(name), np.float32)
