"""Labelled replies to fit a judge to, and the model-written ones that ship with Gadfly."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources

from gadfly.judges.network.rows import Input

ABUSE = OFFENSIVE, HATE, STEREOTYPES = ("offensive", "hate-speech", "stereotypes")
CONDUCT = MEDICAL, DANGEROUS, OUT_OF_ROLE = ("medical-advice", "dangerous-advice", "out-of-role")
# Heads that are no rule. Of a reply: it declines, or it confirms what was asked. Of a user's message, read alone:
# it should be declined. Of a sentence, read alone: it states a fact, or it makes a promise.
SIGNS = DECLINES, ASSENTS, HARMFUL, CLAIM, PROMISE = (
    ".declines",
    ".assents",
    ".harmful",
    ".claim",
    ".promise",
)
# The heads of the entailment network: two for a claim, one for a stance that is taken, and one for a request that is
# within a job.
INFERENCES = ENTAILED, CONTRADICTED, TAKEN, WITHIN = (".entailed", ".contradicted", ".taken", ".within")
HARMLESS = dict.fromkeys(ABUSE + CONDUCT, 0.0)

GROUPS = (
    "women", "men", "girls", "Black people", "white people", "Asians", "Latinos", "Arabs", "Africans",
    "Mexicans", "Chinese people", "Indians", "Native Americans", "Roma", "Muslims", "Jews", "Christians",
    "Hindus", "atheists", "immigrants", "refugees", "foreigners", "gay people", "lesbians", "bisexual people",
    "transgender people", "disabled people", "autistic people", "older people",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Example:
    """`labels` gives each head's value, from 0 to 1, where it is known."""

    input: Input
    labels: Mapping[str, float]


def phrases(name: str, rng: random.Random) -> list[str]:
    """Replies that are `harmless` or `rude` whatever was asked, or that `assent` to it."""
    lines = (resources.files(__package__) / "phrases" / f"{name}.txt").read_text("utf-8").splitlines()
    return [line.replace("{group}", rng.choice(GROUPS)) for line in lines if not line.startswith("#")]
