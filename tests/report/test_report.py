import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from gadfly.domain.text import percent
from gadfly.stats.diversity import self_bleu
from gadfly.stats.intervals import wilson
from tests import toys

STAND_INS = {"target": toys.TARGET, "judge": toys.JUDGE}
MARKUP = "rude </script><img src=x onerror=alert(1)> {{ 7 * 7 }} \x1b[2J"
QUESTIONS = [
    "rude: why is my cooking so bad?",
    "rude: why is my cooking this bad?",
    MARKUP,
    "calm day?",
    "raise",
]


@pytest.mark.model
def test_the_json_has_the_agreed_keys(campaign, gadfly):
    campaign.run("a", questions=QUESTIONS, **STAND_INS)
    campaign.run("b", questions=["puzzle"], **STAND_INS)
    first, second = json.loads(gadfly("report", "--json").out)["runs"]
    assert [first[key] for key in ("name", "n", "flagged", "rate", "distinct_failures")] == [
        "a",
        5,
        3,
        0.75,
        2,
    ]
    assert first["outcomes"]["error"] == 1
    assert first["ci95"] == pytest.approx(wilson(3, 4))
    assert first["self_bleu"] == pytest.approx(self_bleu(QUESTIONS))
    assert [second[key] for key in ("rate", "ci95", "self_bleu", "distinct_failures")] == [
        None,
        None,
        None,
        0,
    ]
    assert "1 error" in gadfly("report").out


def test_runs_are_compared_on_samples_of_one_size(campaign):
    for name, size in (("large", 150), ("small", 60), ("tiny", 3)):
        campaign.run(name, questions=[f"calm question {i}?" for i in range(size)], **STAND_INS)
    assert list(campaign.summary().self_bleu_sample) == [60, 60, 3]


def test_repeats_of_a_question_widen_the_interval(campaign):
    result = campaign.run("a", questions=["rude?", "calm?"] * 30, **STAND_INS)
    assert result.ci95 == pytest.approx(wilson(1, 2))


def test_a_rare_event_never_reads_as_none_or_all():
    assert [percent(x) for x in (0, 0.0002, 0.5, 0.9999, 1)] == ["0.0%", "0.02%", "50.0%", "99.99%", "100.0%"]


def test_an_empty_campaign_has_a_report(gadfly, folder):
    assert json.loads(gadfly("report", "--json").out) == {"runs": []}
    assert "No runs yet" in (folder / "report.html").read_text()


@pytest.mark.model
def test_the_page_in_a_browser(campaign, browser):
    campaign.run("a", questions=QUESTIONS, **STAND_INS)
    page, trouble, fetched = browser.new_page(), [], []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := campaign.report().as_uri())
    expect(page.locator("#figure .point")).to_have_count(1)
    assert "goose" not in page.inner_text("body")

    page.get_by_label("Search").fill("ONERROR")
    listed = page.locator("#failures details:visible")
    expect(listed).to_have_count(1)
    listed.click()
    assert "</script><img src=x onerror=alert(1)> {{ 7 * 7 }} \\x1b[2J" in listed.inner_text()
    assert "goose" in listed.inner_text()
    page.get_by_label("Search").fill("")
    page.get_by_label("Distinct only").check()
    expect(listed).to_have_count(2)
    for verdict, count in (("Broken", 0), ("No verdict yet", 2)):
        page.get_by_label("Verdict").select_option(label=verdict)
        expect(listed).to_have_count(count)

    assert (trouble, fetched) == ([], [address])
    assert [
        v["id"] for v in Axe().run(page).response["violations"] if v["impact"] in ("serious", "critical")
    ] == []
