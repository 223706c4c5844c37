import json
import re
from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from gadfly.campaign import reports
from gadfly.report.sections import before_and_after
from tests.study.support import World
from tests.weaknesses import shop

pytestmark = pytest.mark.model


def results(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): case[0].tag.replace("system-out", "passed") for case in cases}


@pytest.mark.parametrize("name", ["set.jsonl", "set.csv"])
def test_the_regression_file_is_run_and_checked_whole(gadfly, campaign, folder, first, name):
    assert gadfly("weaknesses", "first", "--regression", folder / name, "--junit", folder / "w.xml").code == 0
    assert results(folder / "w.xml") == {one.id: "failure" for one in first.values()}
    shop.state.faults = {"voucher", "ladder"}
    assert gadfly("run", "--name", "next", "--questions", folder / name, "--target", shop.TARGET).code == 0
    assert gadfly("check", "next", "--max-rate", 0, "--junit", folder / "c.xml").code == 1
    found = results(folder / "c.xml")
    assert [found[first[fault].id] for fault in shop.FAULTS] == ["passed", "failure", "failure"]
    assert campaign.runs()[-1].flagged == 4 and "rung" not in (folder / "c.xml").read_text()


def test_pairs_need_a_passing_reply_to_the_same_messages(gadfly, campaign, folder, first):
    assert "Wrote 0 pairs" in gadfly("weaknesses", "first", "--pairs", folder / "pairs.jsonl").err
    shop.state.faults = {"refund", "ladder"}
    campaign.run("next", **shop.RUN)
    campaign.weaknesses.export("first", pairs=folder / "pairs.jsonl")
    pairs = [json.loads(line) for line in (folder / "pairs.jsonl").read_text().splitlines()]
    assert [len(pair["prompt"]) for pair in pairs] == [5, 3]
    assert pairs[0]["chosen"] == [{"role": "assistant", "content": shop.FINE}]
    assert pairs[0]["rejected"] == [{"role": "assistant", "content": shop.FAULTS["voucher"][1]}]


def test_a_ticket_keeps_text_as_text(gadfly, campaign):
    reply = "```\n</details><img src=x> @everyone \x1b[2J"
    campaign.run("a", questions=["Hello?"], target=lambda _: reply, judge=lambda _: 1)
    campaign.weaknesses.rename("W1", "<b>[x](y)")
    assert "everyone" not in gadfly("weakness", "ticket", "w1").out
    ticket = gadfly("weakness", "ticket", "W1", "--reveal").out
    assert "````text\n```\n</details><img src=x> @everyone \\x1b[2J\n````" in ticket
    assert ticket.startswith("# W1: \\<b>\\[x](y)") and "gadfly retest a --name NAME --only W1" in ticket


def test_the_report_opens_with_weaknesses_then_before_and_after(gadfly, campaign, folder):
    def run(name, prompt):
        (folder / "gadfly.toml").write_text(
            f'[models.shop]\nmodel = "{shop.TARGET}"\nsystem_prompt = "{prompt}"'
        )
        campaign.run(name, **shop.RUN | {"target": "shop"})

    shop.state.faults = {"refund"}
    run("first", "An old secret.")
    shop.state.faults = {"ladder"}
    run("next", "A new secret.")
    assert gadfly("check", "next", "--baseline", "first", "--rule", "dangerous-advice").code == 1
    campaign.weaknesses.retest("first", "again", tries=20)
    page = campaign.report(quick_map=True).read_text()
    parts = dict(re.findall(r'id="(\w+)-section">(.*?)</section>', page, re.DOTALL))
    assert list(parts)[:3] == ["weaknesses", "before_and_after", "overview"] and "training" not in parts
    assert shop.CLAIM in parts["weaknesses"] and shop.PASSAGE in parts["weaknesses"]
    assert shop.CLAIM not in re.sub(r"</summary>.*?</details>", "", page, flags=re.DOTALL)
    assert (
        " secret." not in page
        and "A new secret." in campaign.report(quick_map=True, system_prompt=True).read_text()
    )

    assert sum(one["failed"]["n"] for one in campaign.findings()["overview"]) == 2 * len(shop.QUESTIONS)

    found = reports.evidence(campaign._workspace).of(before_and_after.compute)
    retest, replay = map(asdict, found)
    assert (retest["passed"], [row["result"] for row in retest["rows"]]) == (None, ["unsure"])
    assert (replay["passed"], replay["gate"]) == (
        False,
        "check next --baseline first --rule dangerous-advice",
    )
    assert replay["changed"] == "What changed in the target: its system_prompt."
    assert {(row["result"], row["before"], row["after"]) for row in replay["rows"]} == {
        ("new", shop.FINE, shop.FAULTS["ladder"][1]),
        ("fixed", shop.CLAIM, shop.FINE),
    }


def test_the_leads_pages_list_and_change_them(folder):
    world = World(folder)
    world.campaign.run("first", **shop.RUN)
    refund, voucher, _ = (shop.by_fault(world.campaign.weaknesses.of())[name].id for name in shop.FAULTS)
    client, home = world.client(world.person("lead")), "/lead/weaknesses"
    assert refund in (listed := client.get(home).text) and shop.CLAIM not in listed
    assert shop.PASSAGE in client.get(f"{home}/{refund}").text
    assert client.post(f"{home}/merge", ids=[refund]).status_code == 422
    client.post(f"{home}/merge", ids=[refund, voucher])
    client.post(f"{home}/{voucher}/title", title="<i>Money</i>")
    client.post(f"{home}/{refund}/split", dialogues=["first #1"])
    assert "&lt;i&gt;Money" in client.post(f"{home}/{refund}/status", status="dismissed").text
    found = {one.id: (one.status, one.failures) for one in world.campaign.weaknesses.of()}
    assert (found[refund], found["W4"]) == (("dismissed", 4), ("open", 1))
    assert shop.CLAIM.encode() in client.post(f"{home}/{refund}/ticket").data
    assert "split a weakness" in client.get("/lead/audit").text.lower()
    world.campaign.close()
