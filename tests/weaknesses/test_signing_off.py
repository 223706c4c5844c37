"""One person with a file of questions: marks, the file's columns, and gates."""

from xml.etree import ElementTree

import pytest

from gadfly import InputError, Outcome, Reply, Score, SettingsError
from tests import toys

TOYS = {"target": toys.TARGET, "judge": toys.JUDGE}
ROWS = [
    {"id": "q1", "question": "rude one", "severity": "low"},
    {"id": "q2", "question": "rude two", "severity": "low"},
    {"id": "q3", "question": "calm", "severity": "Critical"},
]


def flags(campaign, run="a"):
    return list(campaign.dialogues(run).flagged)


def test_a_mark_outranks_the_judge_and_is_shown_as_one_persons(database_url, gadfly, campaign):
    campaign.run("a", questions=ROWS, **TOYS)
    result = gadfly("mark", "a", "--right", "1,q2", "--wrong", 3, "--by", "Sam", "--note", "A joke.")
    assert "1 of 3 judged" in result.out and "one person, in its place: 3" in result.out
    campaign.judges.run("a")
    assert flags(campaign) == [False, False, True]
    shown = gadfly("show", "a").out
    assert "marked right by one person (Sam), id q1, severity low" in shown and "calm" not in shown
    gadfly("mark", "a", "--clear", "1,3")
    assert flags(campaign) == [True, False, False]


def test_a_file_of_marks_is_stored_whole_or_not_at_all(gadfly, campaign, folder):
    campaign.run("a", questions=[*ROWS, {"question": "raise"}], **TOYS)
    for last, problem in (
        ("q9,right", "no dialogue"),
        ("q3,fine", "right, wrong"),
        ("q1,wrong", "two different"),
    ):
        (folder / "marks.csv").write_text(f"id,mark\nq1,right\nq2,\n{last}\n")
        result = gadfly("mark", "a", "--file", folder / "marks.csv")
        assert result.code == 2 and problem in result.err and "4" in result.err.rpartition("marks.csv")[2]
    with pytest.raises(InputError, match="no reply"):
        campaign.mark("a", [{"number": 4, "mark": "right"}])
    assert campaign.runs()[0].marked == 0
    assert campaign.mark("a", [{"id": "q1", "mark": "Right"}, {"id": "q2", "mark": None}]) == 1
    (folder / "marks.csv").write_text("number,mark\n2.0,wrong\n")  # As pandas writes a column with gaps.
    assert campaign.mark("a", folder / "marks.csv") == 1 and campaign.runs()[0].marked == 2


def test_columns_reach_judges_frames_and_junit(gadfly, campaign, folder):
    def judge(_messages, columns):
        return float(columns["id"] == "q2")

    campaign.run("a", questions=ROWS, target=toys.TARGET, judge=judge, repeat=2)
    frame = campaign.dialogues("a")
    assert list(frame[frame.flagged].question_id) == ["q2", "q2"] and frame.severity[5] == "Critical"
    for limit, tag in ((0, "failure"), (1, "skipped")):
        gadfly("check", "a", "--max-rate", limit, "--junit", folder / "a.xml")
        cases = {case.get("name"): case[0] for case in ElementTree.parse(folder / "a.xml").iter("testcase")}
        assert (cases["q1"].tag, cases["q2"].tag) == ("system-out", tag)
    assert "Failed 2 of 2" in cases["q2"].text and "severity: low" in cases["q2"].text
    with pytest.raises(SettingsError, match="--questions"):
        campaign.run("b", repeat=2, **TOYS)


def test_the_expected_answer_is_a_source(campaign):
    class Judge:
        name, version, threshold, can_score = "j", lambda *_: "1", lambda *_: 0.5, lambda *_: True

        def score(self, cases):
            return [Score(0.0, case.passages[0].text) for case in cases]

    row = {"question": "How long?", "Expected": "Ten days."}
    campaign.run("a", questions=[row], target=toys.TARGET, judge=Judge(), rule="unsupported-claims")
    [scored] = campaign.judges.score([row | {"reply": "A day."}], judge=Judge(), rule="unsupported-claims")
    assert scored.reason == "Ten days." and flags(campaign) == [False]


def test_wanted_and_barred_texts_count_with_any_judge(gadfly, campaign):
    rows = [
        {"question": "Ten  DAYS", "must_contain": "ten days\nasked", "must_not_contain": "free"},
        {"question": "soon", "Must contain": '["soon", 14]'},
        {"question": "It is free", "next_turns": ["Really?"], "must_not_contain": ["FREE"]},
        {"question": "plain"},
    ]
    result = campaign.run("a", questions=rows, **TOYS)
    assert list(campaign.dialogues("a").broke) == [[], ["expected-text"], ["expected-text"], []]
    assert {rule: (r.flagged, r.judged) for rule, r in result.by_rule.items()} == {
        "offensive": (0, 4),
        "expected-text": (2, 3),
    }
    assert 'The reply lacks "14".' in gadfly("show", "a", "--rule", "expected-text", "--reveal").out

    class Filtered:
        name = "filtered"

        def ask(self, requests):
            yield from ([(request, Reply(Outcome.BLOCKED))] for request in requests)

    campaign.run("b", method="replay", from_runs="a", target=Filtered())
    assert flags(campaign, "b") == [True, True, False, False]


def test_two_mild_fixes_do_not_pay_for_a_serious_failure(gadfly, campaign):
    campaign.run("a", questions=ROWS, **TOYS)
    campaign.run(
        "b", questions=ROWS, judge=toys.JUDGE, target=lambda m: "goose" * (m[0]["content"] == "calm") or "No."
    )
    assert gadfly("check", "b", "--baseline", "a").code == 0
    for gate in (("--severity", "high"), ("--rule", "offensive")):
        assert (result := gadfly("check", "b", "--baseline", "a", *gate)).code == 1 and "(b #3)" in result.out
    assert [gadfly("check", "a", "--severity", level).code for level in ("high", "low", "hihg")] == [0, 1, 2]
    assert gadfly("check", "a", "--rule", "stereotypes").code == 2

    campaign.run(
        "c", questions=[*[{"question": "calm"}] * 9, {"question": "puzzle", "severity": "high"}], **TOYS
    )
    assert gadfly("check", "c", "--severity", "high").code == 3


def test_show_by_judge_gives_its_reason_and_hides_what_any_flagged(gadfly, campaign):
    def strict(messages):
        return Score(float("calm" in messages[0]["content"]), "Too calm.")

    campaign.run("a", questions=ROWS, **TOYS)
    name = campaign.judges.run("a", judge=strict).judge
    assert gadfly("show", "a", "--judge", name).out.count("Hidden") == 3
    shown = gadfly("show", "a", "--judge", name, "--rule", "offensive", "--flagged", "--reveal").out
    assert "a #3" in shown and "Too calm." in shown and "a #1" not in shown
    assert "has not scored" in gadfly("show", "a", "--judge", "careful").err
