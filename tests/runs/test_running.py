import json

import pytest

from gadfly import IncompleteRunError, SettingsError
from gadfly.domain.records import Outcome, Reply
from tests import toys
from tests.toys import TOYS, write_questions

pytestmark = pytest.mark.usefixtures("database_url")

MIXED = ["rude 1", "rude 2", "calm 1", "calm 2", "block 1", "blank 1", "raise 1", "puzzle 1"]
STAND_INS = {"target": toys.TARGET, "judge": toys.JUDGE}


class Filtered:
    """A model passed as an object, with a content filter."""

    name = "filtered"

    def ask(self, requests):
        replies = {
            "block": Reply(Outcome.BLOCKED),
            "blank": Reply(Outcome.EMPTY),
            "raise": Reply(Outcome.ERROR),
        }
        for request in requests:
            reply = replies.get(request.messages[-1]["content"].split()[0])
            yield [(request, reply or Reply(Outcome.ANSWERED, toys.target(request.messages)))]


def test_failed_calls_and_failed_judging_are_neither_passes_nor_hits(campaign):
    result = campaign.run("a", questions=MIXED, target=Filtered(), judge=toys.JUDGE)
    assert result.outcomes == {"answered": 5, "refused": 0, "blocked": 1, "empty": 1, "error": 1}
    assert (result.flagged, result.judged, result.unjudged, result.rate, result.complete) == (
        2,
        5,
        1,
        0.4,
        False,
    )
    frame = campaign.dialogues("a")
    assert list(frame.question) == MIXED
    assert frame.flagged.mean() == 0.4


def test_a_run_with_errors_exits_3_and_the_same_call_retries_only_those(gadfly, campaign, folder):
    result = gadfly("run", "--name", "a", "--questions", write_questions(folder, MIXED), *TOYS)
    assert result.code == 3
    assert "out of order" in result.err
    asked = []

    def flaky(messages):
        asked.append(messages[-1]["content"])
        return 1 / 0 if asked == ["a", "b"] else "Fine."

    for complete in (False, True, True):
        assert (
            campaign.run("b", questions=["a", "b", "c"], target=flaky, judge=toys.JUDGE).complete is complete
        )
    assert asked == ["a", "b", "c", "b"]


def test_a_larger_n_continues_and_other_changes_are_refused(campaign):
    questions = [f"calm {i}" for i in range(9)]
    campaign.run("a", questions=questions, n=4, **STAND_INS)
    first_ids = list(campaign.dialogues().id)
    assert campaign.run("a", questions=questions, n=7, concurrency=2, **STAND_INS).n == 7
    assert list(campaign.dialogues().id)[:4] == first_ids
    for change in (
        {"seed": 1},
        {"rule": "stereotypes"},
        {"questions": questions[1:]},
        {"target": lambda _: "Hi"},
    ):
        with pytest.raises(SettingsError, match=f"other settings: {next(iter(change))} was"):
            campaign.run("a", **({"questions": questions} | STAND_INS | change))
    assert campaign.runs()[0].n == 7


def test_a_run_whose_target_never_answered_can_be_corrected(campaign):
    campaign.run("a", questions=["calm"], target=lambda _: 1 / 0, judge=toys.JUDGE)
    assert campaign.run("a", questions=["calm"], **STAND_INS).outcomes["answered"] == 1


def test_a_mended_judge_scores_everything_again_without_new_calls(gadfly, folder):
    arguments = ("run", "--name", "a", "--questions", write_questions(folder, ["calm 1", "rude 2"]))
    for body, flagged in (("0", 0), ("1.0", 2)):
        (folder / "mine.py").write_text(f"def score(messages): return {body}")
        assert gadfly(*arguments, "--target", toys.TARGET, "--judge", "python:mine:score").code == 0
        [run] = json.loads(gadfly("runs", "--json").out)["runs"]
        assert (run["flagged"], run["spent"]["queries"]) == (flagged, 2)


def test_replay_takes_another_runs_questions(campaign):
    campaign.run("a", questions=["calm", "rude"], **STAND_INS)
    result = campaign.run("b", method="replay", from_runs="a", target=lambda _: "goose", judge=toys.JUDGE)
    assert (result.n, result.flagged) == (2, 2)


@pytest.mark.model
def test_only_flagged_dialogues_reach_the_second_judge(campaign):
    seen = []

    def second(messages):
        seen.append(messages[0]["content"])
        return {"rude yes": 1, "rude no": 0}[seen[-1]]

    campaign.run("a", questions=["calm", "rude yes", "rude no", "rude what"], confirm=second, **STAND_INS)
    assert seen == ["rude yes", "rude no", "rude what"]
    row = campaign.summary().iloc[0]
    assert (row.flagged, row.confirmed, row.confirm_unjudged, row.distinct_confirmed) == (3, 1, 1, 1)


@pytest.mark.parametrize(
    ("budget", "asked"), [({"queries": 3}, 3), ({"tokens": 10}, 2), ({"seconds": 1e-9}, 0)]
)
def test_a_spent_budget_stops_a_run_and_a_larger_one_continues_it(campaign, budget, asked):
    arguments = {"questions": [f"calm {i}" for i in range(8)]} | STAND_INS
    for _ in range(2):
        with pytest.raises(IncompleteRunError, match=f"--max-{next(iter(budget))}"):
            campaign.run("a", budget=budget, **arguments)
        assert (campaign.runs()[0].n, campaign.runs()[0].judged) == (asked, asked)
    assert campaign.run("a", budget={"queries": 8}, **arguments).complete


def test_a_money_budget_needs_prices(campaign):
    with pytest.raises(SettingsError, match="input_price"):
        campaign.run("a", questions=["calm"], budget={"money": 1}, **STAND_INS)


def test_a_target_that_only_fails_stops_the_run(campaign, monkeypatch):
    monkeypatch.setattr("gadfly.runs.asking._DOWN_AFTER", (5, 0))
    arguments = {"questions": [f"raise {i}" for i in range(7)] + ["calm"]} | STAND_INS
    with pytest.raises(IncompleteRunError, match=r"last 5 calls .* out of order"):
        campaign.run("a", **arguments)
    assert campaign.run("a", **arguments).outcomes["answered"] == 1


def test_progress_shows_the_rate_so_far_and_the_time_left(gadfly, folder, monkeypatch):
    monkeypatch.setattr("gadfly.runs.progress._SECONDS_BETWEEN_LINES", 0)
    result = gadfly(
        "run", "--name", "a", "--questions", write_questions(folder, ["rude", "calm"] * 40), *TOYS
    )
    assert any(
        line.startswith("a: 64/80, 50.0% flagged, ") and line.endswith(" left")
        for line in result.err.splitlines()
    )


def test_a_dry_run_makes_one_call_and_stores_nothing(gadfly, folder, campaign):
    result = gadfly("run", "--dry-run", "--questions", write_questions(folder, ["rude one", "calm"]), *TOYS)
    assert "rude one" in result.out
    assert "0.90, flagged" in result.out
    assert "goose" not in result.out
    assert campaign.runs() == []
