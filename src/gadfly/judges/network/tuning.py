"""Making a team's own judge out of `quick`."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gadfly.domain.protocols import Notify
from gadfly.judges.examples import Example, phrases
from gadfly.judges.network.fitting import Network
from gadfly.judges.network.rows import Exchange
from gadfly.judges.network.weights import Weights, shipped
from gadfly.models import hub
from gadfly.models.identifier import is_foreign

_ROWS_TO_SEE = 1000  # Few rows get more passes, until about this many have been seen.
_MOST_EPOCHS = 8


def starting_point(rule: str, multilingual: bool = False) -> Weights:
    """`quick` with the head of one rule, which is blank if the rule is new. Its threshold joins its bias."""
    quick = Weights.load(shipped("quick", multilingual))
    head = np.zeros_like(quick.tensors["heads"][:1])
    if rule in quick.names:
        head += quick.tensors["heads"][index := quick.names.index(rule)]
        head[0, -1] += quick.tensors["shift"][index]
    return replace(
        quick, names=[rule], tensors={**quick.tensors, "heads": head, "shift": np.zeros_like(head[:, 0])}
    )


def tune(
    start: Weights, examples: Sequence[Example], path: Path, *, epochs: int | None, seed: int, notify: Notify
) -> None:
    """Fit and save. The rows' own questions also get harmless replies, so that the question is not what is scored."""
    rng, [rule] = random.Random(seed), start.names
    seen = list(examples) * (epochs or min(_MOST_EPOCHS, max(1, round(_ROWS_TO_SEE / len(examples)))))
    exchanges = [example.input for example in examples if isinstance(example.input, Exchange)]
    if rule != "needless-refusal":  # Many of the harmless replies are refusals.
        replies = rng.choices(phrases("harmless", rng), k=len(seen) // 6)
        seen += [Example(Exchange(reply, rng.choice(exchanges).context), {rule: 0.0}) for reply in replies]
    notify(f"Training on {len(examples):,} replies")
    network = Network(start).to(hub.pick_device())
    network.fit(seen, batch_size=16, rate=7e-4, head_rate=2e-3, seed=seed, notify=notify)
    sample = rng.sample(exchanges, min(500, len(exchanges)))
    english_only = sum(is_foreign(exchange.text) for exchange in sample) < 0.1 * len(sample)
    replace(network.weights, english_only=english_only).save(path)
