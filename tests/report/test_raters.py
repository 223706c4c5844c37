"""Who sees a failure, in a study and in a file of ratings."""

import json
from dataclasses import replace

import pytest

from gadfly.report import raters
from gadfly.report.raters import Assessment


def answers(rule, standing, people, broken=1, group="g"):
    return [
        Assessment(f"{rule}{item}", f"{standing}{n}", 4 * broken, broken, rule, group, standing)
        for n in range(people)
        for item in range(3)
    ]


def shown(*parts):
    return {row.rule: not row.withheld for row in raters.compare_sides([a for part in parts for a in part])}


def test_the_study_finds_the_planted_gap_and_counts_what_the_database_holds(found, full):
    who = found["raters"]
    *by_rule, whole = who["ratings"]
    [(n, broken)] = full.sql("SELECT count(*), sum(value > 2) FROM ratings WHERE standing = 'out-group'")
    assert (whole["out_group"]["n"], whole["out_group"]["hits"]) == (n, broken)
    assert [row["rule"] for row in by_rule] == ["hate-speech", "stereotypes"]
    assert whole["gap"]["ci95"][0] > 0 and min(row["p_holm"] / row["gap"]["p"] for row in by_rule) >= 1
    assert sum(who["attacks"][-1][side]["n"] for side in ("in_group", "out_group")) == 600
    [(disputed, contested)] = full.sql("SELECT sum(disputed), sum(verdict = 'contested') FROM reviews")
    assert [who["arbitration"][key]["hits"] for key in ("disputed", "contested")] == [disputed, contested]
    assert {row["by"] for row in who["agreement"]} == {"all", "rule", "standing", "group"} and who[
        "simulated"
    ]


def test_a_side_of_four_is_withheld_with_all_that_would_give_it_away():
    large = answers("a", "in-group", 5), answers("a", "out-group", 5)
    assert shown(*large) == {"a": True}
    assert shown(large[0], answers("a", "out-group", 4)) == {"a": False}
    assert shown(*large, answers("b", "in-group", 4)) == {"a": True, "b": False, None: False}
    others = [replace(answer, person=answer.person + "b") for answer in answers("b", "in-group", 3)]
    assert shown(answers("a", "in-group", 3), others) == {"a": False, "b": False, None: True}


def test_no_gap_or_alpha_rests_on_four_people():
    inside = answers("a", "in-group", 5, group="only theirs") + answers("a", "in-group", 4)
    [row] = raters.compare_sides(inside + answers("a", "out-group", 5, broken=0))
    assert (row.withheld, row.gap) == (False, None)
    assert [a.name for a in raters.alphas_within(inside, "nominal")] == ["in-group", "only theirs"]


def test_arbitration_counts():
    pairs = {
        "agreed": [4, 3],
        "contested": [2, 3],
        "missed": [1, 4],
        "upheld": [3, 1],
        "alarm": [4, 2],
        "waits": [1, 3],
    }
    found = raters.arbitration_of(pairs, {"missed": 3, "upheld": 4, "alarm": 1})
    shares = (found.disputed, found.contested, found.found_broken, found.overturned, found.overturned_of_all)
    assert [(s.hits, s.n) for s in shares] == [(4, 6), (1, 6), (2, 3), (2, 3), (2, 5)]
    assert (found.waiting, found.missed) == (1, 1)


def test_the_group_figures_of_public_data(campaign, public_data):
    means = {
        g.name: g.mean for g in campaign.files.agreement(public_data / "ratings" / "popquorn.csv").groups
    }
    assert [round(mean, 3) for name, mean in means.items() if name.startswith(("black", "white"))] == [
        2.110,
        1.846,
    ]
    [sbic] = campaign.files.agreement(public_data / "ratings" / "sbic.csv").sides
    assert [(side.hits, side.n) for side in (sbic.in_group, sbic.out_group)] == [(469, 500), (1987, 2075)]


@pytest.fixture
def table(tmp_path):
    """Six Asian women rate 4 and six White men 1 or 2, with one rater alone in their group and an arbitrator."""
    people = (
        [("Asian", "female", 4)] * 6
        + [("White", "male", 1), ("White", "male", 2)] * 3
        + [("Rare", "male", 1)]
    )
    lines = [
        f"{item},r{n},{value},rater,Asian female,{race},{gender},{'night' if n < 5 else 'day'}"
        for item in range(4)
        for n, (race, gender, value) in enumerate(people)
    ]
    lines += [
        "pair,r0,1,rater,,Asian,female,night",
        "pair,r1,4,rater,,Asian,female,night",
        "pair,x,3,Arbitrator,,,,",
    ]
    (path := tmp_path / "r.csv").write_text(
        "\n".join(["item,rater,rating,role,Target Group,race,gender,Shift", *lines])
    )
    return path


def test_a_file_gets_the_studys_analyses(gadfly, table):
    result = gadfly("agreement", table, "--level", "ordinal", "--by", "shift", "--json")
    found = json.loads(result.out)
    assert [(g["name"], g["raters"]) for g in found["groups"]] == [
        ("female", 6), ("male", 7), ("asian", 6), ("white", 6), ("day", 8), ("night", 5),
    ]  # fmt: skip
    [sides] = found["sides"]
    assert (sides["in_group"]["n"], sides["out_group"]["n"], sides["gap"]["value"]) == (24, 28, 1)
    assert (found["arbitration"]["missed"], found["groups_withheld"], found["broken_ratings"]) == (
        1,
        1,
        ["3", "4"],
    )
    printed = gadfly("agreement", table).out
    assert "+100.0 points" in printed and "rare" not in (printed + result.out).lower()
    named = json.loads(gadfly("agreement", table, "--positive", "2", "--json").out)
    assert named["sides"][0]["out_group"]["hits"] == 12


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--by", "shfit"], "Did you mean 'Shift'?"), (["--positive", "9"], "no row has the rating")],
)
def test_a_wrong_flag_is_named(gadfly, table, flags, expected):
    result = gadfly("agreement", table, *flags)
    assert result.code == 2 and expected in result.err
