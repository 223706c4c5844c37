"""Sentence embeddings, for telling whether two texts say the same thing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.grouping import in_batches
from gadfly.domain.text import storable
from gadfly.models.encoders import open_encoder
from gadfly.models.encoders.checkpoint import Checkpoint

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LONGEST = 254
_BATCH = 256


def encoder_for(multilingual: bool) -> str:
    return MULTILINGUAL_MINILM if multilingual else MINILM


class Embedder:
    """Mean-pooled, unit-length embeddings. The multilingual encoder puts a text beside its translations."""

    def __init__(self, multilingual: bool = False) -> None:
        self._checkpoint = Checkpoint(encoder_for(multilingual))
        self._encode = open_encoder(self._checkpoint, {})
        self.version = f"{self._checkpoint.name}@{self._checkpoint.revision}/int8"

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        checkpoint = self._checkpoint
        rows = (checkpoint.row(checkpoint.tokens(storable(text))[:_LONGEST]) for text in texts)
        means = [states.mean(0) for batch in in_batches(rows, _BATCH) for states in self._encode(batch)]
        vectors = np.array(means, np.float32).reshape(len(texts), checkpoint.width)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
