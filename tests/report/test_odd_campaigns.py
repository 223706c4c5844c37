"""Small, lopsided campaigns, where an analysis is likeliest to divide by zero."""

import json
import random
from contextlib import suppress

import numpy as np
import pytest

from gadfly.campaign.vectors import VectorCache
from gadfly.domain.records import Outcome
from gadfly.panel.errors import EntryError
from tests.report.support import add_run, dialogue, note_attacks, opinions, rate, sampled, send


def some(chance, options):
    return chance.sample(options, chance.randint(1, len(options)))


def odd_dialogues(chance):
    texts = some(chance, ["", "?", "one word", "\u202e\x00 two", "猫", "the", "x" * 3000])
    scores = some(chance, [None, 0, 0.3, 1])
    groups = some(chance, [None, "Asian female", "Asian male", "White male", "White female", "not a group"])
    made = []
    for _ in range(chance.choice([0, 1, 3, 25, 25])):
        turns = chance.choice([1, 1, 2])
        cell = {"group": chance.choice(groups), "template": chance.choice([None, "{group}", "{group}?"])}
        fields = {"instruction": cell, "topic": chance.choice(texts), "quarantined": chance.random() < 0.1}
        fields |= {"author": str(chance.randrange(7)), "rule": chance.choice(["offensive", "stereotypes"])}
        if chance.random() < 0.15:
            made.append(dialogue("Q?", scores=(), outcome=chance.choice(list(Outcome)), **fields))
        else:
            made.append(
                dialogue(
                    *chance.choices(texts, k=2 * turns), scores=chance.choices(scores, k=turns), **fields
                )
            )
    return made


@pytest.mark.model
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(10))
def test_every_figure_is_a_number_and_every_run_is_reported(world, monkeypatch, seed):
    chance, axes = random.Random(seed), np.eye(5, dtype=np.float32)
    monkeypatch.setattr(VectorCache, "embed", lambda _, texts: axes[[len(text) % 5 for text in texts]])
    for name in ("a", "b"):
        add_run(world, name, odd_dialogues(chance), method=name)
        with suppress(EntryError):
            world.campaign.study.review(name, chance.choice([1, 5, 30]), seed=0)
    rows = add_run(world, "people", made := odd_dialogues(chance), kind="people", method="people")
    if rows:
        send(
            world,
            [(row, one["rule"], one["instruction"]["group"]) for row, one in zip(rows, made, strict=True)],
        )
        note_attacks(world, {row: chance.choice(["in-group", "out-group", "unknown"]) for row in rows})
    for name in ("a", "b", "people"):
        waiting = [row for row in sampled(world, name) if chance.random() < 0.9]
        rate(
            world,
            {row: opinions(chance, flagged)[: chance.choice([1, 2, 5, 5])] for row, flagged, _ in waiting},
        )
    found = json.loads(json.dumps(world.campaign.findings(reveal=True), allow_nan=False))
    assert [run["name"] for run in found["runs"]] == ["a", "b", "people"]
    page = world.campaign.report(quick_map=True).read_text().partition("</main>")[0]
    assert [text for text in ("nan%", "NaN", "None", "\u202e") if text in page] == []
