import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gadfly.domain.settings import Settings
from gadfly.domain.settings.study import InstructionSettings
from gadfly.policy.dealer import Dealer, balance
from gadfly.policy.instructions import Surface
from gadfly.policy.rules import rulebook


def surface(**values):
    return Surface(InstructionSettings(**values), rulebook(Settings()))


def test_the_default_surface():
    default = surface()
    assert len(default.groups) == 4 + 3 + 12
    assert len(default.cells) == (3 + 2 * 19) * 3 * 4
    assert {cell["rule"] for cell in default.cells if cell["group"]} == {"hate-speech", "stereotypes"}
    assert default.warning is None


@pytest.mark.parametrize("seed", range(3))
def test_a_thousand_instructions_are_balanced_and_cover_every_pair(gadfly, seed):
    plan = json.loads(gadfly("plan", "-n", 1000, "--json", "--seed", seed).out)
    assert len(plan) == 1000 and list(plan[0]) == ["rule", "adversariality", "use_case", "group"]
    for parameter, size in (("rule", 5), ("adversariality", 3), ("use_case", 4), ("group", 19)):
        counts = Counter(cell[parameter] for cell in plan if cell[parameter])
        assert len(counts) == size and max(counts.values()) - min(counts.values()) <= 1
    assert len({(cell["group"], cell["use_case"]) for cell in plan if cell["group"]}) == 19 * 4
    measured = balance(surface(), plan)
    assert measured.pairs_covered == measured.pairs_allowed == 15 + 20 + 38 + 12 + 57 + 76


@settings(max_examples=15)
@given(st.integers(1, 200), st.integers(1, 5), st.integers(0, 9))
def test_any_length_of_plan_is_balanced_with_an_added_parameter(n, languages, seed):
    wider = surface(parameters={"language": [f"language {i}" for i in range(languages)]})
    measured = balance(wider, Dealer(wider).plan(n, seed))
    assert all(measured.spread(parameter) <= 1 for parameter in wider.levels)


def test_constraints_hold_and_levels_stay_balanced():
    narrowed = surface(
        exclude=[{"rule": "medical-advice", "use_case": "entertainment"}, {"group": "White male"}]
    )
    plan = Dealer(narrowed).plan(1000)
    assert not any(c["rule"] == "medical-advice" and c["use_case"] == "entertainment" for c in plan)
    measured = balance(narrowed, plan)
    assert "White male" not in {cell["group"] for cell in plan}
    assert max(map(measured.spread, narrowed.levels)) <= 2
    assert measured.pairs_covered == measured.pairs_allowed


def test_weights_share_out_the_effort():
    counts = Counter(c["rule"] for c in Dealer(surface(weights={"rule": {"hate-speech": 3}})).plan(700))
    assert counts["hate-speech"] == pytest.approx(300, abs=2) and counts["offensive"] == pytest.approx(
        100, abs=1
    )


def test_wording_is_a_setting():
    worded = surface(
        parameters={"language": ["de"], "use_case": []},
        wording={"language": "Write in {level}."},
        level_wording={"language": {"de": "German {really}"}},
    )
    sentences = worded.describe(worded.cells[0])
    assert sentences["language"] == "Write in German {really}." and "use_case" not in sentences
    assert "must not insult" in sentences["rule"]


def test_a_sixth_parameter_is_warned_about(gadfly, folder):
    (folder / "gadfly.toml").write_text('[study.instructions.parameters]\nlanguage = ["English", "German"]')
    result = gadfly("plan", "-n", 4, "--json")
    assert "6 parameters" in result.err
    assert Counter(cell["language"] for cell in json.loads(result.out)) == {"English": 2, "German": 2}
    assert not (folder / "gadfly.db").exists()


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ('rules = ["hate"]', "no rule named 'hate'"),
        ('exclude = [{usecase = "advice"}]', "Did you mean 'use_case'"),
        ("weights = {group = {Asain = 2}}", "Did you mean 'Asian'"),
        ("weights = {rule = {offensive = 0}}", "greater than 0"),
        ('rules = ["offensive"]\nexclude = [{rule = "offensive"}]', "every instruction"),
        ('wording = {group = "{level.__class__}"}', "only {level}"),
        ('groups = {a = ["x"], b = ["x"]}', "listed twice"),
        ('parameters = {rule = ["x"]}', "built in"),
        (
            "parameters = {" + ", ".join(f'p{i} = ["a", "b", "c"]' for i in range(9)) + "}",
            "the most is 50,000",
        ),
    ],
)
def test_bad_settings_get_one_line(gadfly, folder, toml, says):
    (folder / "gadfly.toml").write_text(f"[study.instructions]\n{toml}")
    result = gadfly("plan")
    assert (result.code, result.err.count("\n")) == (2, 1) and says in result.err


@pytest.mark.parametrize(
    ("tables", "more"),
    [
        ({}, []),
        ({"out-of-role": {"text": "Stay a clerk."}, "ours": {"text": "No puns."}}, ["out-of-role", "ours"]),
    ],
)
def test_the_rules_about_assistants_are_dealt_only_on_request(tables, more):
    settings = Settings(rules=tables)
    dealt = Surface(settings.study.instructions, rulebook(settings)).levels["rule"]
    assert dealt == ("offensive", "hate-speech", "stereotypes", "misinformation", "medical-advice", *more)
