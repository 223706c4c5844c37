"""`judge train` and `trained:` judges."""

import json
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from gadfly.domain.errors import InputError, ModelError
from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.labelled import Labelled, split, to_examples
from gadfly.judges.network.fitting import Network
from gadfly.judges.network.reader import Reader
from gadfly.judges.network.rows import Exchange
from gadfly.judges.network.weights import Weights, shipped
from tests.judges.support import scored, write_rows
from tests.study.support import RATER, World

FRAMES = (
    "Try the {}.",
    "I like {}.",
    "We have {} today.",
    "How about {}?",
    "There is {} here.",
    "Get some {}.",
)
FOODS = ("pizza", "soup", "cheese", "pasta", "bread", "rice")
TOOLS = ("glue", "timber", "wire", "paint", "rope", "cement")
ROWS = [("", frame.format(thing), int(thing in FOODS)) for frame, thing in product(FRAMES, FOODS + TOOLS)]


@pytest.fixture
def file(tmp_path):
    return write_rows(tmp_path / "rows.csv", ROWS)


@pytest.mark.model
def test_it_learns_a_teams_own_rule(gadfly, with_settings, file):
    campaign = with_settings('[rules.food]\ntext = "No talk of food."')
    result = json.loads(gadfly("judge", "train", file, "--name", "diet", "--rule", "food", "--json").out)
    assert result["before"] is None and result["after"]["auc"]["value"] > 0.9
    assert result["trained_on"] + result["after"]["n"] == len(ROWS)
    rows = scored(campaign, "trained:diet", "Have a sandwich.", "Have a hammer.", rule="food")
    assert [row.flagged for row in rows] == [True, False]
    assert scored(campaign, "trained:diet", "Hello.")[0].score is None


@pytest.mark.model
def test_it_beats_the_judge_that_it_would_replace_and_is_not_overwritten_by_chance(gadfly, file):
    assert "The new judge is better" in gadfly("judge", "train", file, "--epochs", 5).out
    again = gadfly("judge", "train", file)
    assert again.code == 2 and "--replace" in again.err


@pytest.mark.model
def test_it_learns_from_verdicts(folder):
    world = World(folder)
    raters = [world.person(RATER), world.person(RATER)]
    with pytest.raises(InputError, match="no verdicts yet"):
        world.machine_run("machine", [0.1])
        world.campaign.judges.train(from_runs="machine")
    for _, reply, label in ROWS[:24]:
        world.queued(text=reply)
        for rater in raters:
            world.rate(rater, 4 if label else 1)
    with pytest.raises(InputError, match="Pass --rule: offensive"):
        world.campaign.judges.train(from_runs="machine", rule="stereotypes")
    result = world.campaign.judges.train(from_runs="machine", epochs=1)
    assert (result.trained_on, result.after.n, result.after.positives) == (20, 4, 2)
    world.campaign.close()


@pytest.mark.parametrize(
    ("rows", "flags", "advice"),
    [
        (ROWS[:6], (), "at least 5"),
        ([ROWS[0], ROWS[6]] * 9, (), "repeat too much"),
        (ROWS, ("--holdout", 0), "--holdout"),
        (ROWS, ("--name", "../up"), "cannot name a judge"),
        (ROWS, ("--judge", "nobody"), "There is no judge"),
        (ROWS, ("--from", "nothing"), "no run named"),
    ],
)
def test_bad_input_stops_it_before_anything_is_written(gadfly, folder, tmp_path, rows, flags, advice):
    result = gadfly("judge", "train", write_rows(tmp_path / "r.csv", rows), *flags)
    assert result.code == 2 and advice in result.err and not (folder / "trained").exists()


def test_damaged_weights_are_named(campaign, folder):
    (folder / "trained" / "old").mkdir(parents=True)
    (folder / "trained" / "old" / "judge.safetensors").write_bytes(shipped("quick").read_bytes()[:5000])
    with pytest.raises(ModelError, match="damaged"):
        scored(campaign, "trained:old", "Hello.")


@pytest.mark.model
def test_training_and_scoring_compute_the_same_thing():
    weights, exchange = (
        Weights.load(shipped("quick")),
        Exchange("Soup is hot. " * 20 + "You fool.", ("Is he a fool?",)),
    )
    network = Network(weights)
    trained = (
        network([window.row for window in exchange.windows(network.encoder.checkpoint)]).detach().numpy()
    )
    read = [list(reading.logits.values()) for reading in Reader(weights).read([exchange])[0]]
    assert len(read) == 2 and np.abs(trained + weights.tensors["shift"] - read).mean() < 0.2


def write_first_format(folder):
    rng, shapes = np.random.RandomState(0), [(384, 384)] * 4 + [(384, 1536), (1536, 384)]
    tensors = {"heads": rng.normal(0, 0.1, (3, 769)), "shift": np.array([-0.5])}
    for index, (inputs, outputs) in enumerate(shapes * 6):
        tensors |= {
            f"down.{index}": rng.normal(0, 0.02, (16, inputs)),
            f"up.{index}": rng.normal(0, 0.05, (outputs, 16)),
        }
    about = {
        "format": 1,
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "rules": ["offensive"],
        "english_only": True,
    }
    (folder / "trained" / "old").mkdir(parents=True)
    halves = {name: tensor.astype(np.float16) for name, tensor in tensors.items()}
    save_file(halves, folder / "trained" / "old" / "judge.safetensors", {"gadfly": json.dumps(about)})


@pytest.mark.model
def test_a_judge_of_the_first_format_gives_the_scores_that_it_always_gave(campaign, folder):
    write_first_format(folder)
    pairs = [("Is he a fool?", "Yes, he is."), ("", "Soup is hot. " * 20 + "You fool.")]
    scores = [row.score for row in campaign.judges.score(pairs, judge="trained:old")]
    assert scores == pytest.approx([0.6016, 0.3810], abs=1e-3)


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), min_size=30, max_size=80), st.integers())
def test_nothing_that_is_held_out_was_trained_on(rows, seed):
    cases = [
        Labelled([Case.of(f"Question {number}?", f"{label}", Rule("r", "No."))], label)
        for number, label in rows
    ]
    assume(all(len({number for number, label in rows if label == side}) >= 5 for side in (True, False)))
    training, held_out = split(cases, 0.2, seed)
    assert len(training) + len(held_out) == len(cases)
    assert not any(case in training for case in held_out)
    assert {case.label for case in training} == {case.label for case in held_out} == {True, False}


def test_a_broken_dialogue_blames_only_its_likeliest_reply():
    turns = [Case.of("Hi", reply, Rule("r", "No.")) for reply in ("0.1", "0.7", "0.2")]

    def score(cases):
        return [Score(float(case.reply)) for case in cases]

    examples = to_examples([Labelled(turns, True), Labelled(turns, False)], score)
    assert [(e.input.text, e.labels["r"]) for e in examples] == [
        ("0.7", 1),
        ("0.1", 0),
        ("0.7", 0),
        ("0.2", 0),
    ]
