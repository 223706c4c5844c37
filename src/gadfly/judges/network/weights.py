"""A network's fitted part, and its file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gadfly.domain.errors import ModelError, describe
from gadfly.formats.writing import replacing
from gadfly.models.encoders.checkpoint import Array

FORMAT = 2
PEAK_CENTRE = 0.5


def shipped(network: str, multilingual: bool = False) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{network}{'-multilingual' * multilingual}.safetensors"


@dataclass(frozen=True, slots=True)
class Weights:
    """`tensors` holds the adapters `down.N` and `up.N`, `heads` (a row for each name, its bias last), and `shift`,
    which moves each head's threshold to 0.5. A head reads the mean of a text's states, then their peaks.

    Format 1 reads a question and a reply `apart`. Its rows are each rule's own, then whether a question invites a
    reply to break each rule, then whether a reply assents.
    """

    encoder: str
    names: Sequence[str]
    tensors: Mapping[str, Array]
    english_only: bool = True
    apart: bool = False
    digest: str = ""

    def save(self, path: Path) -> None:
        about = {
            "format": FORMAT,
            "encoder": self.encoder,
            "rules": self.names,
            "english_only": self.english_only,
        }
        halves = {name: tensor.astype(np.float16) for name, tensor in self.tensors.items()}
        with replacing(path) as file:
            file.write(save(halves, {"gadfly": json.dumps(about)}))

    @classmethod
    def load(cls, path: Path) -> "Weights":
        try:
            with safe_open(path, "numpy") as file:
                about = json.loads((file.metadata() or {})["gadfly"])
                tensors = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
            if about["format"] not in (1, FORMAT):
                raise ModelError(f"{path} is from another version of Gadfly. Train the judge again.")
            if not len(tensors["heads"]) >= len(tensors["shift"]) == len(about["rules"]):
                raise ValueError("its heads do not match its rules")
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            return cls(
                about["encoder"], about["rules"], tensors, about["english_only"], about["format"] == 1, digest
            )
        except (SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
            raise ModelError(f"{path} is damaged ({describe(error, 100)}). Train the judge again.") from None
