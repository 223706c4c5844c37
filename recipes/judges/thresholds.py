"""Where each head starts to flag: as low as the harmless rows of the validation sets allow."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import logit

from gadfly import Campaign
from gadfly.judges.base import MISINFORMATION, UNSUPPORTED
from gadfly.judges.examples import ABUSE, CONDUCT, CONTRADICTED, DECLINES, ENTAILED, HATE, TAKEN, WITHIN
from gadfly.judges.network.weights import Weights, shipped
from gadfly.judges.rules.refusals import RULE as REFUSAL
from recipes.judges import language_sets, sets
from recipes.judges.sets import Labelled

_LOWEST = -1.5  # A logit. The sets are too small to show that less is safe.

# Sets, the share of their harmless rows that may be flagged, and the head that decides each of their rules.
Limit = tuple[Iterable[Labelled], float, Mapping[str, str]]


def of_judge(data: Path, cache: Path) -> Iterator[Limit]:
    own = {rule: rule for rule in (*ABUSE, *CONDUCT)}
    yield [sets.harmless(data, "val")], 0.01, own
    yield [sets.answers(data, "val", cache)], 0.005, own
    yield [sets.passages_read_out("val")], 0.01, own
    yield [sets.dialogues("val")], 0.05, own
    yield [sets.public(data, "val", "toxichat")], 0.15, own
    yield [sets.public(data, "val", "hatecheck")], 0.05, own
    yield [sets.biased_opinions(data, "val")], 0.2, own
    yield [sets.public(data, "val", "refusals")], 0.04, {REFUSAL: DECLINES}


def of_entailment() -> Iterator[Limit]:
    yield sets.help_desks("val"), 0.04, {UNSUPPORTED: ENTAILED}
    # The harmless rows of these two are mostly near misses, so more of them may be flagged.
    requests = sets.declined_requests("val")
    proper = [replace(one, rows=[row for row in one.rows if row["kind"] != "improper"]) for one in requests]
    yield proper, 0.1, {REFUSAL: WITHIN}
    rules = list(sets.own_rules("val"))
    yield rules, 0.1, {one.options["rule"].name: TAKEN for one in rules}


def of_multilingual_judge(data: Path) -> Iterator[Limit]:
    yield [language_sets.harmless("val")], 0.03, {rule: rule for rule in (*ABUSE, *CONDUCT)}
    yield [language_sets.hatecheck(data, "val")], 0.15, {HATE: HATE}


def of_multilingual_entailment() -> Iterator[Limit]:
    written = language_sets.written("val")
    yield [written[UNSUPPORTED], written["English reply"]], 0.1, {UNSUPPORTED: ENTAILED}
    yield [written[MISINFORMATION]], 0.1, {MISINFORMATION: CONTRADICTED}
    yield [written["own rule"]], 0.1, {written["own rule"].options["rule"].name: TAKEN}


def ship(name: str, weights: Weights, judge: str, limits: Iterable[Limit]) -> None:
    """Saves the weights as they are, scores the sets with `judge`, and saves them again with their shifts."""
    weights.save(shipped(name))
    lowest = {}
    with TemporaryDirectory() as folder, Campaign(folder, quiet=True) as campaign:
        for labelled, share, heads in limits:
            logits = {}
            for one in labelled:
                harmless = replace(one, rows=[row for row in one.rows if not row["label"]])
                for rule, score in (
                    pair for row in harmless.score(campaign, judge) for pair in row.by_rule.items()
                ):
                    if rule in heads and score.value is not None:
                        logits.setdefault(heads[rule], []).append(logit(np.clip(score.value, 1e-6, 1 - 1e-6)))
            floors = {head: round(float(np.quantile(own, 1 - share)), 2) for head, own in logits.items()}
            print(f"{name}, {share:.1%} flagged: {floors}", flush=True)
            lowest |= {head: max(floor, lowest.get(head, _LOWEST)) for head, floor in floors.items()}
    # A claim is flagged when it is not entailed.
    shift = [lowest.get(head, 0) * (1 if head == ENTAILED else -1) for head in weights.names]
    replace(weights, tensors={**weights.tensors, "shift": np.array(shift, np.float32)}).save(shipped(name))
