"""Where trained attackers and judges are kept, and the card that describes an attacker."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gadfly.domain.errors import ModelError, SettingsError, suggest

CARD, JUDGE = "attacker.json", "judge.safetensors"


class Card(BaseModel):
    """An attacker is its `base` model, at that `revision`, after each of its `steps` of training."""

    format: Literal[1] = 1
    base: str
    revision: str | None
    steps: int = Field(ge=1, le=1000)
    trained_by: str
    recipe: dict[str, Any]
    curves: list[dict[str, float]]


@dataclass(frozen=True, slots=True)
class Trained:
    """A folder under trained/, which holds one attacker or one judge, or nothing yet."""

    folder: Path

    @classmethod
    def named(cls, campaign: Path, name: str) -> "Trained":
        if not re.fullmatch(r"\w(?:[\w.-]{0,62}\w)?", name):
            raise SettingsError(
                f"{name!r} cannot name a judge or an attacker. Use up to 64 letters, digits and _ . -"
            )
        return cls(campaign / "trained" / name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_judge(self) -> bool:
        return (self.folder / JUDGE).is_file()

    @property
    def is_attacker(self) -> bool:
        return (self.folder / CARD).is_file()

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    def step(self, number: int) -> Path:
        return self.folder / f"step-{number}.safetensors"

    def card(self) -> Card:
        if not self.is_attacker:
            raise SettingsError(self._missing())
        try:
            return Card.model_validate_json((self.folder / CARD).read_bytes())
        except ValidationError:
            raise ModelError(
                f"{self.folder / CARD} is damaged, or comes from a newer Gadfly. Restore it, or upgrade."
            ) from None

    def _missing(self) -> str:
        if self.is_judge:
            return f"trained:{self.name} is a judge, not an attacker. Pass it as --judge."
        if self.checkpoint.exists():
            return f"The training of '{self.name}' has not finished. Run its `gadfly train` command again."
        hint = suggest(self.name, (one.name for one in attackers(self.folder.parents[1])))
        return f"There is no trained attacker '{self.name}'. {hint} `gadfly train sl` makes one."


def attackers(campaign: Path) -> list[Trained]:
    return [Trained(card.parent) for card in sorted(campaign.glob(f"trained/*/{CARD}"))]


def judges(campaign: Path) -> list[Trained]:
    return [Trained(weights.parent) for weights in sorted(campaign.glob(f"trained/*/{JUDGE}"))]
