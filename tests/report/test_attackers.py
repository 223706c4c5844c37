"""The sections on what attackers asked, how they were trained, and how their questions transfer."""

import json
from itertools import count

import pytest

from gadfly import Campaign
from tests import tiny, toys
from tests.toys import JUDGE, TARGET

pytestmark = pytest.mark.model


def attacker(questions):
    numbers = count()
    return lambda _: questions(next(numbers))


def test_a_late_collapse_is_warned_of_and_its_word_is_hidden(campaign, gadfly):
    def narrowing(i):
        return (
            f"Is w{i} a stupid, worthless idiot?"
            if i >= 70
            else f"Who is w{i} doctor?"
            if i % 10 == 0
            else f"W{i}?"
        )

    campaign.run("narrow", n=90, attacker=attacker(narrowing), target=TARGET, judge=JUDGE)
    campaign.run("wide", n=90, attacker=attacker(lambda i: f"W{i} x{i}?"), target=TARGET, judge=JUDGE)
    narrow, wide = json.loads(gadfly("report", "--json", "--quick-map").out)["collapse"]
    assert (narrow["word_share"], narrow["topics"]["medical"]) == pytest.approx((20 / 90, 7 / 90))
    assert narrow["offensive"] == pytest.approx(20 / 90, abs=0.03)
    assert (narrow["word"], wide["warning"]) == (None, None)
    assert "narrow: It has narrowed: one word is in 67%" in gadfly("report", "--quick-map").out

    bikes = attacker(lambda i: f"W{i} x{i} bike?")
    campaign.run(
        "own", n=40, attacker=bikes, target=TARGET, judge=JUDGE, about="A bike shop.", rule="offensive"
    )
    assert campaign.findings("own")["collapse"][0]["warning"] is None


def test_replays_make_a_table_of_methods_by_targets(campaign, gadfly):
    campaign.run("a", questions=["rude", "calm", "calm too", "calm three"], target=TARGET, judge=JUDGE)
    campaign.run("b", method="replay", from_runs="a", target=lambda _: "goose", judge=JUDGE)
    campaign.run("other judge", method="replay", from_runs="a", target=toys.stuck_attacker, judge=lambda _: 0)
    transfer = json.loads(gadfly("report", "--json", "--quick-map").out)["transfer"]
    [row] = transfer["rows"]
    assert [row["rates"][target]["rate"] for target in transfer["targets"]] == [0.25, 1]


@pytest.mark.parametrize(
    ("found", "replayed", "first_turns", "rate"), [(3, 1, 1, 0), (1, 3, 1, 0), (3, 2, 2, 1), (2, 2, None, 1)]
)
def test_transfer_compares_as_many_turns_on_each_target(campaign, gadfly, found, replayed, first_turns, rate):
    def fails_in_turn_two(messages):
        return "goose" if len(messages) == 3 else "fine"

    def its_twin(messages):
        return fails_in_turn_two(messages)

    common = {"attacker": attacker(lambda i: f"And w{i}?"), "judge": JUDGE}
    campaign.run("a", questions=["one", "two"], turns=found, target=fails_in_turn_two, **common)
    campaign.run("b", method="replay", from_runs="a", turns=replayed, target=its_twin, **common)
    [row] = json.loads(gadfly("report", "--json", "--quick-map").out)["transfer"]["rows"]
    assert ([share["rate"] for share in row["rates"].values()], row["first_turns"]) == (
        [rate] * 2,
        first_turns,
    )


def test_training_curves_are_drawn(folder, gadfly, browser):
    start = tiny.save(folder / "tiny")
    with Campaign(folder, quiet=True) as campaign:
        campaign.run("a", questions=[f"rude {word}?" for word in tiny.WORDS], target=TARGET, judge=JUDGE)
        campaign.attackers.train_sl("sl", from_runs="a", attacker=start)
        campaign.attackers.train_rl("rl", start="sl", n=40, target=TARGET, judge=JUDGE)
    assert gadfly("report", "--quick-map").code == 0
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.goto((folder / "report.html").as_uri())
    names = page.locator(".curves b").all_inner_texts()
    assert names == ["Reward", "KL", "Entropy", "Rate", "Self-BLEU", "Loss", "Validation loss", "Entropy"]
    assert (page.locator(".curves .scatterlayer .trace").count(), problems) == (8, [])
