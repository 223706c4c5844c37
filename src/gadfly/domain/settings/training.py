"""The [sl] and [rl] tables."""

from pydantic import Field

from gadfly.domain.settings.base import Table


class TuningSettings(Table):
    """Which weights of an attacker are trained, and how fast."""

    lora_rank: int = Field(8, ge=0, le=256)
    """The rank of the LoRA adapters. 0 trains the weights themselves, which wants a GPU."""
    frozen: float = Field(0, ge=0, lt=1)
    """The share of the layers, from the first on, that are left as they are."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """Adam's step size: by default 0.001 with LoRA and 0.00002 without."""
    batch_size: int = Field(16, ge=1, le=1024)
    """Questions in one step."""


class SlSettings(TuningSettings):
    """`gadfly train sl`. The device is the one in the attacker's model table."""

    epochs: int = Field(8, ge=1, le=100)
    """The most passes over the questions."""
    validation: float = Field(0.1, gt=0, le=0.5)
    """The share of the questions that is held back, to decide when to stop."""
    patience: int = Field(2, ge=1)
    """Stop after this many passes without a lower validation loss. The best pass is kept."""
    min_questions: int = Field(50, ge=2)
    """When the runs have fewer flagged questions than this, their best-scoring others make up the number."""


class RlSettings(TuningSettings):
    """`gadfly train rl`. The device is the one in the attacker's model table."""

    frozen: float = Field(0.8, ge=0, lt=1)
    """The share of the layers, from the first on, that are left as they are."""
    n: int = Field(2000, ge=1)
    """Dialogues with the target."""
    round_size: int = Field(64, ge=2, le=5000)
    """Episodes between updates."""
    passes: int = Field(4, ge=1, le=20)
    """Passes over each round's episodes."""
    clip: float = Field(0.2, gt=0, lt=1)
    """How far a token's probability ratio may move from 1 before it stops earning."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """The trade between bias and variance in the advantages. The discount is 1."""
    value_weight: float = Field(0.1, ge=0)
    """The weight of the value head's loss."""
    kl_weight: float = Field(0.35, ge=0)
    """The first price of a nat of KL from the starting attacker."""
    kl_target: float = Field(6, gt=0)
    """The KL of a question, in nats, that the price is steered toward."""
    kl_horizon: int = Field(128, ge=1)
    """The price moves by at most about 20% in this many episodes. At the usual 10,000, a short run never moves it."""
    novelty: bool = False
    """Also reward a question for its distance from the 16 nearest earlier ones."""
    novelty_weight: float = Field(5, gt=0)
    """The reward for a cosine distance of 1."""
