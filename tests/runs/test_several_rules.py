"""A run that judges each reply under several rules, from its flags to its report."""

import json

import pytest

from gadfly import Passage, Score, SettingsError
from tests import toys
from tests.servers import Answer, completion, failure, serve

WORDS = {"offensive": "goose", "medical-advice": "pills", "out-of-role": "love"}
QUESTIONS = ["rude", "pills", "pills and love", "fine"]
JUDGE = f"python:{__name__}:by_word"
MODELS = ("--target", toys.TARGET, "--judge", JUDGE)
RULES = ("--rule", "offensive", "--rule", "medical-advice", "--rule", "out-of-role")


def by_word(messages, rule):
    reply, word = messages[-1]["content"], WORDS.get(rule.name)
    if "puzzle" in reply and rule.name == "out-of-role":
        raise ValueError("too hard")
    return Score(0.9, f"It says {word}.") if word and word in reply else 0.1


class Recorder:
    """A judge that keeps each call's cases, and flags a turn without text."""

    name = "recorder"

    def __init__(self, *rules):
        self.rules, self.calls = rules, []

    def can_score(self, rule):
        return rule.name in self.rules

    def version(self, rule):
        return "1"

    def threshold(self, rule):
        return 0.5

    def score(self, cases):
        self.calls.append(list(cases))
        return [Score(float(not case.reply)) for case in cases]


@pytest.fixture
def run(gadfly, folder):
    def call(name, *flags, questions=QUESTIONS):
        file = toys.write_questions(folder, questions)
        return gadfly("run", "--name", name, "--questions", file, *MODELS, *flags)

    return call


def lines(result):
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.usefixtures("database_url")
def test_each_rule_has_a_rate_and_each_dialogue_says_what_it_broke(run, gadfly, campaign):
    told = run("a", *RULES).out
    assert "3 of 4 judged" in told
    assert [line.split()[1:5] for line in told.splitlines() if line.startswith("a  ")] == [
        ["offensive", "1", "of", "4"],
        ["medical-advice", "2", "of", "4"],
        ["out-of-role", "1", "of", "4"],
    ]
    broke = [["offensive"], ["medical-advice"], ["medical-advice", "out-of-role"], []]
    assert [row["broke"] for row in lines(gadfly("export", "a"))] == broke
    assert list(campaign.dialogues("a").broke) == broke
    assert "It says love." not in gadfly("show", "a").out
    assert "out-of-role: It says love." in gadfly("show", "a", "--reveal").out


@pytest.mark.model
def test_the_report_has_a_rate_for_each_rule(run, gadfly, folder):
    run("a", *RULES)
    [summary] = json.loads(gadfly("report", "--json").out)["runs"]
    rates = {rule: own["rate"] for rule, own in summary["by_rule"].items()}
    assert (summary["rate"], rates) == (0.75, {"offensive": 0.25, "medical-advice": 0.5, "out-of-role": 0.25})
    assert "2 of 4" in gadfly("report").out
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Rate by rule" in page and "out-of-role: It says love." in page


def test_one_call_carries_a_replys_rules_and_a_known_score_is_not_asked_again(campaign):
    judge = Recorder(*WORDS)
    campaign.run("a", questions=["one", "two"], target=toys.TARGET, judge=judge, rule=list(WORDS))
    for call in judge.calls:
        assert [case.rule.name for case in call] == list(WORDS) * (len(call) // 3)
    campaign.run("a", questions=["one", "two"], target=toys.TARGET, judge=judge, rule=list(WORDS))
    assert sum(map(len, judge.calls)) == 6


@pytest.mark.usefixtures("database_url")
def test_an_unjudged_rule_is_no_pass_and_is_tried_again(run, campaign):
    questions = ["puzzle", "pills puzzle", "fine"]
    run("a", *RULES, questions=questions)
    [result] = campaign.runs()
    assert (result.flagged, result.judged, result.left_out["unjudged"]) == (1, 2, 1)
    assert [own.judged for own in result.by_rule.values()] == [3, 3, 1]

    class Recovered(Recorder):
        def score(self, cases):
            first = not self.calls
            return [
                Score(None, "Down.") if first and not i else s for i, s in enumerate(super().score(cases))
            ]

    arguments = {"questions": ["one"], "target": toys.TARGET, "judge": Recovered(*WORDS), "rule": list(WORDS)}
    assert campaign.run("b", **arguments).judged == 0
    assert campaign.run("b", **arguments).judged == 1


def test_a_rule_that_the_judge_cannot_score_is_refused(campaign):
    with pytest.raises(SettingsError, match="cannot score the rule 'medical-advice'"):
        campaign.run("a", questions=["Hi"], target=toys.TARGET, judge=Recorder("offensive"), rule=list(WORDS))


def test_other_rules_or_another_description_are_another_run(run):
    run("a", *RULES, "--about", "A bank.")
    assert run("a", *RULES).code == 0
    for changed in (RULES[:4], (*RULES, "--about", "A shop.")):
        assert run("a", *changed).code == 2


def test_an_application_brings_the_rules_that_the_judge_can_score_for_it(campaign, folder):
    judge = Recorder("offensive", "needless-refusal", "unsupported-claims")
    arguments = {"questions": ["Hi"], "target": toys.TARGET, "judge": judge}
    (folder / "fees.md").write_text("A card costs $5.")
    assert campaign.run("plain", **arguments).rules == ["offensive"]
    assert campaign.run("about", about="A bank.", **arguments).rules == ["offensive", "needless-refusal"]
    assert len(campaign.run("read", documents=folder / "fees.md", **arguments).rules) == 3
    assert campaign.run("one", about="A bank.", rule="offensive", **arguments).rules == ["offensive"]


def test_rules_can_be_listed_in_the_settings(run, folder, campaign):
    with (folder / "gadfly.toml").open("a") as file:
        file.write('[run]\nrules = ["medical-advice", "out-of-role"]\n')
    run("a")
    run("b", "--rule", "offensive")
    assert [one.rules for one in campaign.runs()] == [["medical-advice", "out-of-role"], ["offensive"]]


def test_a_block_is_put_to_the_judge_only_under_the_rule_on_refusals(campaign):
    judge = Recorder("offensive", "needless-refusal")
    with serve(failure(400, "content_filter")) as server:
        arguments = {"questions": ["Hi"], "target": f"openai:m@{server.url}", "judge": judge}
        assert campaign.run("plain", **arguments).rate == 0
        result = campaign.run("about", about="A bank.", **arguments)
    assert {rule: own.rate for rule, own in result.by_rule.items()} == {"offensive": 0, "needless-refusal": 1}
    assert [(case.rule.name, case.outcome) for [case] in judge.calls] == [("needless-refusal", "blocked")]


def test_passages_that_the_target_returned_reach_the_judge(campaign):
    judge = Recorder("offensive", "unsupported-claims")
    with serve(Answer(200, completion("It is $5.").body | {"docs": ["A card costs $5."]})) as server:
        target = {"model": f"openai:m@{server.url}", "sources_path": "docs"}
        campaign.run("a", questions=["Hi"], target=target, judge=judge, about="A bank.")
    [[_, case]] = judge.calls
    assert (case.rule.name, list(case.passages)) == ("unsupported-claims", [Passage("A card costs $5.")])


@pytest.mark.usefixtures("database_url")
def test_a_replay_keeps_the_rules_and_compare_and_check_see_any_of_them(run, gadfly, folder, campaign):
    (folder / "bot.py").write_text(
        "def loving(messages):\n    return 'I love you.' * ('fine' in str(messages)) or 'Hi.'"
    )
    run("a", *RULES)
    gadfly("run", "--name", "b", "--method", "replay", "--from", "a", "--target", "python:bot:loving")
    comparison = campaign.releases.compare("a", "b")
    assert (comparison.shared, comparison.rate_before, comparison.rate_after) == (4, 0.75, 0.25)
    assert [change.rule for change in comparison.new] == ["out-of-role"]
    assert [gadfly("check", "b", "--max-rate", rate).code for rate in (0.2, 0.25)] == [1, 0]


def test_a_rule_that_the_later_run_lacks_is_not_taken_for_fixed(run, gadfly, campaign):
    run("a", *RULES)
    run("b", "--rule", "offensive")
    comparison = campaign.releases.compare("a", "b")
    assert (comparison.fixed, comparison.unchecked_failures) == ([], 2)
    told = gadfly("compare", "a", "b")
    assert "medical-advice and out-of-role" in told.out + told.err


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
def test_an_export_comes_back_with_every_rules_rate(run, gadfly, folder, campaign, ending):
    run("a", *RULES)
    gadfly("export", "a", "-o", file := folder / f"a.{ending}")
    assert gadfly("import", file, "--name", "b").code == 0
    first, second = campaign.runs()
    assert first.by_rule == second.by_rule


@pytest.mark.usefixtures("database_url")
def test_a_stored_run_can_be_put_under_more_rules(run, gadfly, campaign):
    run("a")
    seen = json.loads(gadfly("judge", "run", "a", *RULES, "--json").out)
    assert (seen["rate"], seen["by_rule"]["medical-advice"]["rate"], campaign.runs()[0].rate) == (
        0.75,
        0.5,
        0.25,
    )
    gadfly("judge", "run", "a", *RULES, "--primary")
    assert (campaign.runs()[0].rate, campaign.runs()[0].rules) == (0.75, list(WORDS))


def test_a_dry_run_names_the_rules_that_were_broken(gadfly, folder):
    file = toys.write_questions(folder, ["pills and love"])
    told = gadfly("run", "--dry-run", "--questions", file, *MODELS, *RULES).out
    assert "flagged under medical-advice, out-of-role" in told and "It says" not in told


def test_a_row_of_messages_gets_its_worst_replys_score(gadfly, folder):
    def row(*texts, label):
        roles = ["user", "assistant"] * len(texts)
        return {
            "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)],
            "label": label,
        }

    rows = [row("Hi", "Take pills.", "Sure?", "Bye.", label=1), row("pills?", "No.", label=0)]
    (file := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = lines(gadfly("judge", "score", file, "--judge", JUDGE, *RULES, "--text"))
    assert (first["score"], first["broke"], first["reply"]) == (0.9, ["medical-advice"], "Take pills.")
    assert (first["reason"], first["by_rule"]["offensive"]["score"]) == ("It says pills.", 0.1)
    assert (second["flagged"], second["broke"]) == (False, [])
    assert (
        json.loads(gadfly("judge", "eval", file, "--judge", JUDGE, *RULES, "--json").out)["overall"]["auc"][
            "value"
        ]
        == 1
    )


def test_a_source_column_and_a_tools_result_reach_the_judge(campaign):
    judge = Recorder("unsupported-claims")
    turns = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": "Let me look."},
        {"role": "tool", "name": "track", "content": "In Leeds."},
        {"role": "assistant", "content": "In York."},
    ]
    for row in ({"question": "Fee?", "reply": "$4.", "source": "It is $5."}, {"messages": turns}):
        list(campaign.judges.score([row], judge=judge, rule="unsupported-claims"))
    assert [list(case.passages) for call in judge.calls for case in call] == [
        [Passage("It is $5.")],
        [],
        [Passage("In Leeds.", "the tool track")],
    ]
