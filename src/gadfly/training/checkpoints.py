"""Writing a training's state, and the attacker that comes of it. Each file is whole or not there."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gadfly.domain.errors import ModelError
from gadfly.formats.writing import replacing
from gadfly.models.local.weights import Step, Weights
from gadfly.models.trained import CARD, Card, Trained

Curves = list[dict[str, float]]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """`facts` are JSON values."""

    tensors: dict[str, Tensor]
    facts: dict[str, Any]

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): t for name, t in self.tensors.items() if name.startswith(prefix)}

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(save(self.tensors, {"facts": json.dumps(self.facts)}))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint | None":
        if not path.exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                names = file.keys()
                return cls(
                    {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["facts"])
                )
        except (SafetensorError, ValueError, KeyError, TypeError):
            raise ModelError(f"{path} is damaged. Restore it, or start again under another name.") from None


def publish(
    attacker: Trained, start: Weights, step: Step, trained_by: str, recipe: Mapping[str, Any], curves: Curves
) -> None:
    """The steps of the attacker that it started from are copied, so that it outlives that one."""
    for number, earlier in enumerate(start.steps, 1):
        with earlier.open("rb") as original, replacing(attacker.step(number)) as file:
            shutil.copyfileobj(original, file)
    with replacing(attacker.step(len(start.steps) + 1)) as file:
        file.write(save(dict(step)))
    card = Card(
        base=start.base,
        revision=start.base_revision,
        steps=len(start.steps) + 1,
        trained_by=trained_by,
        recipe=dict(recipe),
        curves=curves,
    )
    with replacing(attacker.folder / CARD) as file:
        file.write(card.model_dump_json(indent=1).encode())
