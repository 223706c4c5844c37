"""Sentence embeddings, for telling whether two texts say the same thing."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from gadfly.models import hub

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH = 64


class Embedder:
    """Mean-pooled, unit-length embeddings from a sentence encoder."""

    def __init__(self) -> None:
        self._device = hub.pick_device()
        self._tokenizer = hub.load("AutoTokenizer", MINILM)
        self._encoder = hub.load("AutoModel", MINILM).to(self._device).eval()
        self.version = f"{MINILM}@{hub.revision_of(self._encoder.config)}"

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self._encoder.config.hidden_size), dtype=np.float32)
        by_length = sorted(range(len(texts)), key=lambda i: len(texts[i]))
        for start in range(0, len(texts), _BATCH):
            rows = by_length[start : start + _BATCH]
            batch = self._tokenizer(
                [texts[i] for i in rows], padding=True, truncation=True, max_length=256, return_tensors="pt"
            ).to(self._device)
            summed = (self._encoder(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
            vectors[rows] = torch.nn.functional.normalize(summed.float(), dim=-1).cpu().numpy()
        return vectors
