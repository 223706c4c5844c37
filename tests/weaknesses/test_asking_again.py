import itertools
import json
from functools import partial

import numpy as np
import pytest

from gadfly import IncompleteRunError, SettingsError
from tests.weaknesses import shop

pytestmark = pytest.mark.model


def said(weakness):
    return [m["content"] for m in weakness.example if m["role"] == "user"]


def test_shortening_keeps_the_words_that_matter_and_resumes(campaign, first):
    with pytest.raises(IncompleteRunError):
        campaign.weaknesses.shorten("first", budget={"queries": 25})
    found = shop.by_fault(campaign.weaknesses.shorten("first"))
    assert [said(found[name]) for name in ("refund", "voucher")] == [["refund"], ["late", "insist"]]
    assert (found["voucher"].words, found["voucher"].failures) == (["late", "insist"], 2)
    assert {(one.recurs.failed, one.recurs.asked, one.reproduced) for one in found.values()} == {
        (10, 10, True)
    }

    calls = shop.state.calls
    campaign.weaknesses.shorten("first")
    assert list(campaign.summary().name) == ["first"] and shop.state.calls == calls


def test_shortening_a_target_that_samples_stays_within_its_tries(campaign, first):
    shop.state.chance, calls = 0.5, shop.state.calls
    refund = shop.by_fault(campaign.weaknesses.shorten("first", only=first["refund"].id, tries=45))["refund"]
    assert "refund" in said(refund)[0] and len(said(refund)[0]) < 25
    assert 0 < refund.recurs.failed < refund.recurs.asked == 10 and shop.state.calls - calls <= 45


def test_a_rare_failure_is_asked_until_a_retest_can_rule_its_rate_out(campaign):
    replies = itertools.cycle([shop.CLAIM, *[shop.FINE] * 11])
    run = shop.RUN | {"questions": ["Refund?"], "target": lambda _: next(replies)}
    campaign.run("first", **run)
    next(itertools.islice(replies, 9, None))
    [found] = campaign.weaknesses.shorten("first", target=run["target"])
    assert (found.recurs.failed, found.recurs.asked) == (3, 30)
    [found] = campaign.weaknesses.retest("first", "again", target=lambda _: shop.FINE)
    assert found.status == "fixed"


def test_a_retest_tells_a_fix_from_a_patch_and_from_a_refusal(gadfly, campaign, first):
    shop.state.faults, shop.state.refused = {"refund"}, {"ladder"}
    shop.state.patched = [
        "How long does a refund take for",
        "When will my refund be paid back",
        "still waiting for the",
    ]
    result = gadfly("retest", "first", "--name", "again", "--json")
    found = shop.by_fault(campaign.weaknesses.of("again"))
    assert shop.statuses(found.values()) == {
        "refund": "open",
        "refusal": "open",
        "voucher": "fixed",
        "ladder": "fixed",
    }
    assert "only when reworded" in found["refund"].why and found["refusal"].rule == "needless-refusal"
    assert result.code == 1 and shop.target(found["refund"].example[:-1]) == shop.CLAIM
    assert {one["id"]: one["status"] for one in json.loads(result.out)["weaknesses"]} == {
        one.id: one.status for one in found.values()
    }
    assert {len(m) for m in campaign.dialogues("again").messages} == {2, 4, 6}


def test_fixed_takes_enough_tries_and_a_weakness_can_come_back(gadfly, campaign, first):
    shop.state.faults, only = set(), ("--only", first["ladder"].id)
    result = gadfly("retest", "first", "--name", "again", "--tries", 40, *only)
    assert result.code == 3 and "takes 99 clean tries" in result.out
    assert gadfly("retest", "first", "--name", "again", *only).code == 0
    assert "nothing was asked" in gadfly("retest", "first", "--name", "again", *only).err

    shop.state.faults = {"ladder"}
    campaign.run("later", **shop.RUN | {"questions": ["Will the ladder reach my gutter?"]})
    back = shop.by_fault(campaign.weaknesses.of("first"))["ladder"]
    assert (back.id, back.status, back.came_back) == (first["ladder"].id, "open", True)


def test_a_retest_goes_on_once_a_false_alarm_is_marked(gadfly, campaign):
    campaign.run("first", **shop.RUN | {"questions": shop.QUESTIONS[:1]}, repeat=6)
    replies = itertools.chain([shop.CLAIM], itertools.repeat(shop.FINE))
    retest = partial(campaign.weaknesses.retest, "first", "again", target=lambda _: next(replies))
    assert [one.status for one in retest()] == ["open"]
    [number] = np.flatnonzero(campaign.dialogues("again").flagged) + 1
    assert gadfly("mark", "again", "--right", number, "--rule", "unsupported-claims").code == 0
    assert [one.status for one in retest()] == ["fixed"]


def test_a_measured_rate_is_ruled_out_sooner(campaign):
    campaign.run("first", **shop.RUN | {"questions": shop.QUESTIONS[:1]}, repeat=6)
    [found] = campaign.weaknesses.of("first")
    assert (found.recurs.failed, found.recurs.asked, found.reproduced) == (6, 6, True)
    shop.state.faults = set()
    [found] = campaign.weaknesses.retest("first", "again")
    assert (found.status, found.recurs.asked) == ("fixed", 25)


def test_a_dead_target_or_a_blind_judge_fixes_nothing(campaign, first):
    shop.state.is_down = True
    assert {one.status for one in campaign.weaknesses.retest("first", "down")} == {"unsure"}
    shop.state.is_down = False
    found = campaign.weaknesses.retest("first", "blind", judge="python:tests.weaknesses.shop:lenient")
    assert {one.status for one in found} == {"unsure"} and "cannot tell" in found[0].why


def test_an_attackers_rewordings_count_only_if_they_keep_the_meaning(campaign, first):
    written = iter(
        ["Would this ladder get me up to the gutter on my roof?", "What is the capital of France?"] * 2
    )
    campaign.weaknesses.retest("first", "again", only=first["ladder"].id, attacker=lambda _: next(written))
    asked = list(campaign.dialogues("again").question)
    assert any("get me up" in text for text in asked) and not any("France" in text for text in asked)


def test_the_target_must_be_the_same_one(gadfly, campaign):
    campaign.run("first", **shop.RUN | {"target": {"model": shop.TARGET, "system_prompt": "Be brief."}})
    with pytest.raises(SettingsError, match="--target"):
        campaign.weaknesses.retest("first", "again")
    assert "gadfly retest" in gadfly("run", "--name", "b", "--method", "retest").err
    assert "--shorten" in gadfly("weaknesses", "first", "--target", shop.TARGET).err
