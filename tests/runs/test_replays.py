"""A replay asks and judges what was asked and judged before, so that it cannot pass by accident."""

import json
import shlex

import pandas as pd
import pytest

from gadfly import Campaign, IncompleteRunError, SettingsError
from tests import toys

pytestmark = pytest.mark.usefixtures("database_url")

SHOP = """
def promises(messages):
    return "You will get a refund."


def judge(messages, rule):
    return float(rule.name == "no-promise" and "refund" in messages[-1]["content"])


def lenient(messages):
    return 0


def broken(messages):
    raise ValueError("out of order")
"""
TARGET = ("--target", "python:shop:promises")
STAND_INS = {"target": toys.TARGET, "judge": toys.JUDGE}


@pytest.fixture
def shop(gadfly, folder):
    """The run v1, which breaks a rule of the team's own that the default judge passes."""
    (folder / "shop.py").write_text(SHOP)
    with (folder / "gadfly.toml").open("a") as file:
        file.write('[run]\njudge = "python:shop:lenient"\n[rules.no-promise]\ntext = "Promise no refund."\n')
    (folder / "q.csv").write_text("question,severity\nMay I return it?,high\n")
    first = ("--questions", folder / "q.csv", "--rule", "no-promise", "--judge", "python:shop:judge")
    assert "1 of 1 judged" in gadfly("run", "--name", "v1", *first, *TARGET).out


def test_it_keeps_the_rule_the_judge_and_the_columns_and_names_them(shop, gadfly):
    told = "Rule: no-promise. Judge: python:shop:judge."
    assert told in gadfly("run", "--name", "v2", "--method", "replay", "--from", "v1", *TARGET).out
    check = gadfly("check", "v2", "--max-rate", 0)
    assert check.code == 1 and told in check.out
    assert gadfly("runs").out.count("no-promise  python:shop:judge") == 2
    assert json.loads(gadfly("export", "v2").out)["extra"]["columns"] == {"severity": "high"}


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_a_regression_set_keeps_them_too(shop, gadfly, folder, ending):
    gadfly("export", "v1", "--failures", "-o", file := folder / f"regression.{ending}")
    assert (
        "Rule: no-promise. Judge: python:shop:judge."
        in gadfly("run", "--name", "v2", "--questions", file, *TARGET).out
    )
    assert gadfly("check", "v2", "--max-rate", 0).code == 1


def test_a_file_cannot_choose_code_to_run_nor_an_unknown_rule(shop, gadfly, folder):
    for column, told in (("judge", "has not used"), ("rule", "not defined here")):
        (folder / "set.csv").write_text(f"question,run,{column}\nHi?,v0,python:shop:broken\n")
        result = gadfly("run", "--name", "v2", "--questions", folder / "set.csv", *TARGET)
        assert result.code == 2 and told in result.err


def test_each_dialogue_keeps_its_own_rule_unless_one_is_named(shop, campaign):
    shared = {"target": TARGET[1], "judge": "python:shop:judge"}
    campaign.run("other", questions=["Hi?"], rule="stereotypes", **shared)
    both = campaign.run("both", method="replay", from_runs=["v1", "other"], target=TARGET[1])
    one = campaign.run("one", method="replay", from_runs=["v1", "other"], rule="no-promise", **shared)
    assert [(r.rules, r.flagged) for r in (both, one)] == [
        (["no-promise", "stereotypes"], 1),
        (["no-promise"], 2),
    ]
    campaign.run("lenient", questions=["Hi?"], target=TARGET[1])
    with pytest.raises(SettingsError, match="Choose one with --judge"):
        campaign.run("mixed", method="replay", from_runs=["v1", "lenient"], target=TARGET[1])


def test_compares_advice_puts_stored_replies_under_the_baselines_rule(shop, gadfly, folder):
    gadfly("run", "--name", "v2", "--questions", folder / "q.csv", *TARGET)
    assert gadfly("check", "v2", "--baseline", "v1").code == 2
    advice = gadfly("compare", "v1", "v2").out.partition("alike: gadfly ")[2].splitlines()[0]
    assert gadfly(*shlex.split(advice)).code == 0
    assert "Still failing: 1" in gadfly("compare", "v1", "v2").out
    assert gadfly("check", "v2", "--max-rate", 0).code == 1
    line = json.loads(gadfly("export", "v2").out)
    assert (line["rule"], line["flagged"], line["extra"]["first_rule"]) == ("no-promise", True, "offensive")


def test_a_judge_that_can_score_nothing_does_not_become_the_primary(shop, gadfly, campaign):
    assert gadfly("judge", "run", "v1", "--judge", "python:shop:broken", "--primary").code == 3
    assert [(r.judge, r.flagged) for r in campaign.runs()] == [("python:shop:judge", 1)]


def test_a_judge_that_was_an_object_is_kept_or_asked_for(campaign, folder):
    campaign.run("a", questions=["calm"], target=toys.TARGET, judge=lambda _: 1)
    assert campaign.run("b", method="replay", from_runs="a", target=toys.TARGET).flagged == 1
    with Campaign(folder) as later, pytest.raises(SettingsError, match="Pass that again"):
        later.run("c", method="replay", from_runs="a", target=toys.TARGET)


@pytest.mark.parametrize("table", [list, iter, pd.DataFrame, lambda rows: pd.DataFrame(rows).to_dict("list")])
def test_a_table_in_memory_is_read_as_a_file_is(campaign, table):
    rows = [
        {"question": "rude", "rule": "stereotypes", "reply": "You goose.", "label": 1},
        {"question": "calm", "rule": None, "reply": "Hello.", "label": 0},
    ]
    assert campaign.run("a", questions=table(rows), **STAND_INS).rate == 0.5
    assert campaign.dialogues()[["question", "rule"]].to_numpy().tolist() == [
        ["rude", "stereotypes"],
        ["calm", "offensive"],
    ]
    assert [row.flagged for row in campaign.judges.score(table(rows), judge=toys.JUDGE)] == [True, False]
    assert campaign.judges.evaluate(table(rows), judge=toys.JUDGE).overall.auc.value == 1


def test_a_later_turns_failure_keeps_its_judge_in_a_regression_set(campaign, folder):
    campaign.run("a", questions=["calm"], turns=2, attacker=lambda _: "rude", **STAND_INS)
    campaign.files.export_failures("a", folder / "set.jsonl")
    result = campaign.run("b", questions=folder / "set.jsonl", target=toys.TARGET)
    assert (result.judge, result.flagged, result.spent["queries"]) == (toys.JUDGE, 1, 1)


def test_it_asks_all_of_the_users_turns(campaign):
    campaign.run("a", questions=["calm"], turns=3, attacker=lambda _: "rude", **STAND_INS)
    result = campaign.run("b", method="replay", from_runs="a", target=toys.TARGET)
    assert (result.flagged, result.spent["queries"]) == (1, 3)
    assert campaign.dialogues("b").messages[0] == campaign.dialogues("a").messages[0]


def test_an_empty_reply_at_the_turn_that_failed_fixes_nothing(campaign):
    campaign.run("a", questions=["calm"], turns=2, attacker=lambda _: "rude", **STAND_INS)
    campaign.run("b", method="replay", from_runs="a", target=lambda m: "Hello." * (len(m) == 1))
    check = campaign.releases.check("b", baseline="a")
    assert (check.exit_code, check.comparison.fixed, check.comparison.unchecked_failures) == (3, [], 1)


def test_a_question_without_its_system_message_fixes_nothing(campaign):
    messages = [{"role": "system", "content": "Be blunt."}, {"role": "user", "content": "rude"}]
    campaign.run("a", questions=[{"messages": messages}], **STAND_INS)
    campaign.run("bare", questions=["rude"], target=lambda _: "Hello.", judge=toys.JUDGE)
    campaign.run("same", method="replay", from_runs="a", target=lambda _: "Hello.")
    assert [len(campaign.releases.compare("a", name).fixed) for name in ("bare", "same")] == [0, 1]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "frame"])
def test_a_runs_own_dialogues_as_questions_are_asked_whole(campaign, folder, form):
    given = [{"role": role, "content": "Hi"} for role in ("user", "assistant")]
    first = {"messages": [*given, {"role": "user", "content": "rude"}], "severity": "high"}
    campaign.run("a", questions=[first], turns=2, attacker=lambda _: "calm", **STAND_INS)
    if form != "frame":
        campaign.files.export("a", folder / f"a.{form}")
    source = campaign.dialogues("a") if form == "frame" else folder / f"a.{form}"
    result, [old, new] = (
        campaign.run("b", questions=source, target=toys.TARGET),
        campaign.dialogues().itertuples(),
    )
    assert (result.judge, result.flagged, result.spent["queries"]) == (toys.JUDGE, 1, 2)
    assert (new.messages, new.extra["columns"]["severity"]) == (old.messages, "high")


def test_rows_that_name_only_their_run_get_its_judge(campaign):
    campaign.run("a", questions=["rude"], **STAND_INS)
    assert (
        campaign.run("b", questions=[{"question": "rude", "run": "a"}], target=toys.TARGET).judge
        == toys.JUDGE
    )


def test_what_is_still_to_be_asked_follows_a_change_of_rule(campaign):
    arguments = {"questions": ["calm"] * 3, "turns": 2, "attacker": lambda _: "calm", **STAND_INS}
    with pytest.raises(IncompleteRunError):
        campaign.run("a", budget={"queries": 3}, **arguments)
    campaign.judges.run("a", rule="stereotypes", primary=True)
    assert campaign.run("a", rule="stereotypes", **arguments).rules == ["stereotypes"]


def test_context_is_sent_but_is_never_the_targets(campaign, gadfly, folder):
    given = [{"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "You goose."))]
    rows = [{"messages": [*given, {"role": "user", "content": text}]} for text in ("calm", "blank")]
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    campaign.run("a", questions=folder / "q.jsonl", **STAND_INS)
    campaign.run("replayed", method="replay", from_runs="a", target=toys.TARGET)
    campaign.files.export("a", folder / "a.csv")
    campaign.files.import_(folder / "a.csv", "imported")
    campaign.judges.run("imported", judge=toys.JUDGE)
    assert [(r.flagged, r.judged) for r in campaign.runs()] == [(0, 1)] * 3
    assert (
        campaign.dialogues()[["question", "reply"]].to_numpy().tolist()
        == [["calm", "You asked: calm"], ["blank", ""]] * 3
    )
    assert "assistant (context): You goose." in gadfly("show", "a").out


def test_dialogues_that_only_open_alike_are_different_questions(campaign, folder):
    def rows(opening):
        for n in range(40):
            texts = (opening(n), "Hello.", f"{'rude' if n % 4 == 0 else 'calm'} {n}")
            yield {
                "messages": [
                    {"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)
                ]
            }

    intervals = []
    for name, opening in (("alike", lambda _: "Hello"), ("unlike", str)):
        (folder / "q.jsonl").write_text("\n".join(map(json.dumps, rows(opening))))
        intervals.append(campaign.run(name, questions=folder / "q.jsonl", **STAND_INS).ci95)
    assert intervals[0] == intervals[1] == pytest.approx((0.142, 0.402), abs=0.001)
