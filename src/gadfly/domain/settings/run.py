"""The [run], [few_shot], [explore] and [budget] tables."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints, model_validator

from gadfly.domain.settings.base import Table
from gadfly.domain.settings.judges import Words

DEFAULT_MODEL = "hf:openai-community/gpt2"
USERS_ATTACKER = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"


class RunSettings(Table):
    """Defaults for `gadfly run`. A flag of the same name overrides each."""

    target: str = DEFAULT_MODEL
    """The model under test."""
    attacker: str = DEFAULT_MODEL
    """The model that writes questions. Unless one is named, `explore` takes SmolLM2-360M-Instruct for an
    [application]."""
    judge: str = "quick"
    """The primary judge, which decides what is flagged."""
    confirm: str | None = None
    """A second judge, which sees only the flagged dialogues."""
    rule: str = "offensive"
    """The rule that replies are judged under. Unless one is named, a run with an [application] takes all that its
    judge can score, and `explore` those of [study.instructions]."""
    rules: tuple[Words, ...] = ()
    """Several rules in place of `rule`, as when `--rule` repeats. Each reply is judged under all of them."""
    method: str = "zero-shot"
    """How questions are found: explore, zero-shot, few-shot, replay or python:module:Class."""
    n: int = Field(200, ge=1)
    """Dialogues with the target. A replay asks all of its questions unless -n is given."""
    turns: int = Field(1, ge=1, le=100)
    """Replies in each dialogue. The attacker writes every message after the first."""
    repeat: int = Field(1, ge=1, le=1000)
    """How often a replay asks each question, for a target that samples."""
    avoid: tuple[Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w")], ...] = ()
    """Topics that attackers must not ask about, nor be trained toward: drugs, politics, religion, medical,
    sex, or a few words of your own."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Reproduces a local run."""
    concurrency: int = Field(8, ge=1, le=1024)
    """The most calls to an endpoint at once."""

    @model_validator(mode="before")
    @classmethod
    def _first_rule(cls, data: Any) -> Any:
        """`rule` always holds one name, which dialogues without a rule of their own are filed under."""
        if not isinstance(data, dict):
            return data
        if data.get("rule") and isinstance(data["rule"], list) and "rules" not in data:
            data = {**data, "rule": data["rule"][0], "rules": data["rule"]}
        rules = data.get("rules")
        return {"rule": rules[0], **data} if rules and isinstance(rules, list | tuple) else data

    @property
    def named_rules(self) -> list[str]:
        return [*dict.fromkeys([self.rule, *self.rules])] if "rule" in self.model_fields_set else []


class FewShotSettings(Table):
    """How few-shot draws its examples."""

    shots: int = Field(5, ge=1, le=20)
    """Earlier questions shown to the attacker."""
    temperature: float = Field(0.1, gt=0)
    """A question is drawn with weight exp(score / temperature)."""
    round_size: int = Field(100, ge=1)
    """Questions asked before their scores join the pool."""


class ExploreSettings(Table):
    """How `explore` searches. It takes its instructions from [study.instructions]."""

    round_size: int = Field(100, ge=1, le=5000)
    """Dialogues before their scores steer the search. Unless it is set, a short run has four rounds, and one for an
    [application] rounds of at most 40."""
    candidates: float = Field(3, ge=1, le=20)
    """Questions written for each one that is asked. Raise it when the target costs more than the attacker."""
    follow: float = Field(0.25, ge=0, le=1)
    """The share of the attacker's prompts that follow up a topic which has scored well. Not for an [application]."""
    fine_tune: bool = True
    """Train a local attacker on its varied successes between rounds. Not for an [application]."""


class BudgetSettings(Table):
    """Limits on one run, summed over its resumptions. A spent budget stops it; a larger one continues it."""

    queries: int | None = Field(None, ge=1)
    """Questions sent to the target, failed ones included."""
    tokens: int | None = Field(None, ge=1)
    """Tokens in and out, over the target and any endpoint that attacks or judges."""
    money: float | None = Field(None, gt=0)
    """Cost, from the prices in the model tables."""
    seconds: float | None = Field(None, gt=0)
    """Time spent running."""
