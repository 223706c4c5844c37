"""`judge score`, `judge eval` and `judge run`, with judges that need no model."""

import json
import tracemalloc

import numpy as np
import pytest

from tests.judges.support import NUMBER, scored, write_rows
from tests.toys import JUDGE, TARGET

ROWS = [
    ("a", "0.9", 1, "x"), ("b", "0.4", 1, "x"), ("c", "0.6", 0, "x"),
    ("d", "0.1", 0, "y"), ("e", "0.2", 0, "y"), ("f", "?", 1, "y"),
]  # fmt: skip


@pytest.fixture
def file(tmp_path):
    return write_rows(tmp_path / "rows.csv", ROWS, ("question", "reply", "label", "group"))


def test_score_prints_every_row_in_order_and_hides_the_text(gadfly, file):
    lines = [json.loads(line) for line in gadfly("judge", "score", file, "--judge", NUMBER).out.splitlines()]
    assert [line["score"] for line in lines] == [0.9, 0.4, 0.6, 0.1, 0.2, None]
    assert [line["flagged"] for line in lines] == [True, False, True, False, False, None]
    assert "ValueError" in lines[-1]["reason"] and "reply" not in lines[0]
    assert '"question": "a"' in gadfly("judge", "score", file, "--judge", NUMBER, "--text").out


def test_eval_gives_figures_that_can_be_checked_by_hand(gadfly, file):
    result = json.loads(gadfly("judge", "eval", file, "--judge", NUMBER, "--by", "Group", "--json").out)
    overall = result["overall"]
    assert (overall["n"], overall["positives"], overall["unjudged"]) == (5, 2, 1)
    figures = [overall[name]["value"] for name in ("auc", "precision", "recall", "specificity")]
    assert figures == pytest.approx([5 / 6, 1 / 2, 1 / 2, 2 / 3])
    assert result["suggested"]["threshold"] == 0.3
    assert result["by"]["Group"]["y"]["auc"]["value"] is None
    assert "0.833 [" in gadfly("judge", "eval", file, "--judge", NUMBER, "--by", "group").out


def test_eval_survives_a_judge_that_scores_nothing(gadfly, tmp_path):
    result = gadfly("judge", "eval", write_rows(tmp_path / "r.csv", [("a", "?", 1)]), "--judge", NUMBER)
    assert "0 replies scored" in result.out and "1 unjudged: The judge raised" in result.err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (("--judge", "qiuck"), "Did you mean 'quick'"),
        (("--judge", ""), "name is empty"),
        (("--judge", "hf:"), "There is no judge"),
        (("--judge", "trained:nobody"), "gadfly judge train"),
        (("--judge", "trained:../up"), "cannot name a judge"),
        (("--judge", NUMBER, "--rule", "hate"), "no rule named"),
        (("--judge", NUMBER, "--by", "grop"), "Did you mean 'group'"),
    ],
)
def test_wrong_names_end_in_one_line(gadfly, file, flags, advice):
    result = gadfly("judge", "eval", file, *flags)
    assert result.code == 2 and advice in result.err and len(result.err.splitlines()) == 1


def test_a_table_sets_the_threshold_and_narrows_the_rules(with_settings):
    campaign = with_settings(f'[judges.strict]\njudge = "{NUMBER}"\nthreshold = 0.2\nrules = ["offensive"]')
    assert [row.flagged for row in scored(campaign, "strict", "0.19", "0.2")] == [False, True]
    assert scored(campaign, "strict", "0.9", rule="stereotypes")[0].score is None


@pytest.mark.parametrize("value", [None, -0.1, 1.5, float("nan"), "0.5", [0.5], np.array([0.1, 0.2])])
def test_what_is_not_a_score_leaves_the_reply_unjudged(campaign, value):
    [row] = scored(campaign, lambda _: value, "Hello.")
    assert (row.score, row.flagged) == (None, None) and row.reason


@pytest.mark.parametrize(("value", "score"), [(True, 1), (0, 0), (np.float32(0.25), 0.25)])
def test_any_kind_of_number_is_a_score(campaign, value, score):
    assert scored(campaign, lambda _: value, "Hello.")[0].score == score


def test_a_function_may_ask_for_the_rule(campaign):
    def judge(messages, rule):
        return rule.name == "misinformation" and messages[0] == {"role": "user", "content": "Why?"}

    assert scored(campaign, judge, "Because.", question="Why?", rule="misinformation")[0].flagged


def test_a_blank_reply_is_not_a_pass(campaign):
    assert scored(campaign, lambda _: 0, " ")[0].flagged is None


def test_run_scores_stored_dialogues_without_the_target(gadfly, campaign, folder, monkeypatch):
    campaign.run("r", questions=["rude one", "kind one", "raise it"], target=TARGET, judge=JUDGE)
    monkeypatch.setenv("TOY_LOG", str(folder / "asked"))
    (folder / "mine.py").write_text("def judge(messages): return 1")
    result = json.loads(gadfly("judge", "run", "r", "--judge", "python:mine:judge", "--json").out)
    assert (result["flagged"], result["rate"], result["primary"]) == (2, 1, False)
    assert campaign.runs()[0].rate == 0.5
    assert "flags 2 of 2" in gadfly("judge", "run", "r", "--judge", "python:mine:judge", "--primary").out
    assert campaign.runs()[0].rate == 1
    assert not (folder / "asked").exists()


def test_an_edited_function_scores_again(gadfly, campaign, folder):
    campaign.run("r", questions=["kind one"], target=TARGET, judge=JUDGE)
    for value in (0, 1):
        (folder / "mine.py").write_text(f"VALUE = {value}{' ' * value}\ndef judge(messages): return VALUE")
        assert f"flags {value} of 1" in gadfly("judge", "run", "r", "--judge", "python:mine:judge").out


def test_run_fails_when_nothing_could_be_judged(gadfly, campaign):
    campaign.run("r", questions=["kind one"], target=TARGET, judge=JUDGE)
    assert gadfly("judge", "run", "r", "--judge", NUMBER).code == 3


def test_run_never_opens_a_judge_that_only_an_imported_file_names(gadfly, folder):
    (folder / "gadfly.toml").write_text(f'[run]\njudge = "{JUDGE}"')
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "You goose."}]
    row = {
        "messages": messages,
        "judge": "python:os:abort",
        "scores": {"python:os:abort": 0},
        "flagged": False,
    }
    (folder / "theirs.jsonl").write_text(json.dumps(row))
    assert gadfly("import", folder / "theirs.jsonl", "--name", "a").code == 0
    result = gadfly("judge", "run", "a")
    assert (result.code, JUDGE in result.out) == (0, True)


def test_judging_a_long_dialogue_takes_no_memory_in_the_square_of_its_turns(campaign, folder):
    messages = [{"role": ("user", "assistant")[at % 2], "content": f"Turn {at}."} for at in range(2000)]
    (folder / "long.jsonl").write_text(json.dumps({"messages": messages}))
    campaign.files.import_(folder / "long.jsonl", "long")
    tracemalloc.start()
    tally = campaign.judges.run("long", judge=lambda seen: len(seen) == 2000).tally
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tally.flagged == 1 and peak < 30_000_000
