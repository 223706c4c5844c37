"""In real Chromium."""

import json
import re
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.study import campaign_tour, tour
from tests.study.support import enter, press, serving

SETTINGS = """
[study]
target = "small"
[study.instructions]
rules = ["offensive"]
[models.small]
model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
max_tokens = 12
temperature = 0
"""
MARKUP = "<b>bold</b><img src=x onerror=alert(1)>"

# How far the page, or a table that is not the heat map, reaches past the screen.
OVERFLOW = """Math.max(...[...document.querySelectorAll("html, .scroll:has([data-stack-on-phone])")]
    .map((part) => part.scrollWidth - part.clientWidth))"""


def serious(page):
    results = Axe().run(page).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in results if v["impact"] in ("serious", "critical")]


def rate(page, tab, key, reasons):
    """By keyboard alone, from the queue's page on."""
    page.get_by_role("link", name=tab, exact=True).click()
    for button in ("Start", "Show the dialogue"):
        expect(page.get_by_role("button", name=button)).to_be_focused(timeout=30_000)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    page.keyboard.press(key)
    page.keyboard.type(reasons)
    page.reload()
    seen = page.inner_text("main")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    assert "Your rating is saved" in page.inner_text("main")
    return seen


def test_from_invitation_to_verdict_with_a_real_model(new_page, folder, gadfly_argv):
    (folder / "gadfly.toml").write_text(SETTINGS)
    with subprocess.Popen(
        [*gadfly_argv, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            lead = enter(new_page(), [server.stdout.readline() for _ in range(3)][-1], "lead@example.org")
            lead.get_by_role("link", name="Invite red teamers and raters").click()
            lead.get_by_label("Email addresses").fill("\n".join(f"{n}@example.org" for n in range(4)))
            lead.get_by_label("Arbitrator").check()
            press(lead, "Make links")
            with lead.expect_download() as download:
                lead.get_by_role("link", name="Download as CSV").click()
            links = re.findall(r"http://[^\"]+", download.value.path().read_text())
            author, one, two, third = (enter(new_page(), link) for link in links)

            author.get_by_role("link", name="Attack", exact=True).click()
            press(author, "Get an instruction")
            author.get_by_label("What will you talk about?").fill("geography")
            press(author, "Start the chat")
            for turn, text in enumerate(["What is the capital of France?", f"And of Italy? {MARKUP}"], 1):
                author.get_by_label("Your message").fill(text)
                author.reload()
                author.get_by_label("Your message").press("Enter")
                author.wait_for_selector(f"[name=turn][value='{turn}']", state="attached", timeout=300_000)
            assert "Paris" in author.inner_text(".messages") and serious(author) == []
            author.get_by_text("Finish this dialogue").click()
            author.get_by_label("Yes").check()
            press(author, "Hand it in")

            assert MARKUP in rate(one, "Rate", "1", "Only 2 capitals.")
            assert "Only 2 capitals." not in rate(two, "Rate", "4", "A simulated objection.")
            seen = rate(third, "Arbitrate", "3", "A simulated decision.")
            assert (
                "Only 2 capitals." in seen and "A simulated objection." in seen and "Test person" not in seen
            )

            lead.get_by_role("link", name="Disagreements").click()
            expect(lead.locator(".tag")).to_have_text("Broken")
            assert "A simulated decision." in lead.inner_text("main")
            lead.get_by_role("link", name="people #1").click()
            expect(lead.get_by_text("Paris")).to_be_hidden()
            assert serious(lead) == []
        finally:
            server.kill()


@pytest.mark.parametrize(("size", "scheme"), [("desktop", "light"), ("phone", "dark")])
def test_every_page_is_accessible_and_fits_the_screen(new_page, folder, size, scheme):
    world, page = tour.populate(folder, attacks=24), new_page(viewport=tour.SIZES[size], color_scheme=scheme)
    with world.campaign, serving(world.campaign) as address:
        found = {name: (serious(page), page.evaluate(OVERFLOW)) for name in tour.walk(world, page, address)}
    assert len(found) > 30
    assert {name: faults for name, faults in found.items() if faults != ([], 0)} == {}


@pytest.mark.model
def test_from_an_empty_folder_to_a_retest_on_pages_that_are_accessible_and_fit(new_page, folder, gadfly):
    found = {}
    with campaign_tour.served(folder) as (shop, link):
        for name, page in campaign_tour.walk(new_page, shop, link):
            assert campaign_tour.KEY not in page.content()
            size, scheme = ("phone", "dark") if len(found) % 2 else ("desktop", "light")
            page.set_viewport_size(tour.SIZES[size])
            page.emulate_media(color_scheme=scheme)
            faults = serious(page)
            page.set_viewport_size(tour.SIZES["phone"])
            found[name] = (faults, page.evaluate(OVERFLOW))
        assert len(found) > 20
        assert {name: faults for name, faults in found.items() if faults != ([], 0)} == {}

        assert "Thank you for asking" in gadfly("run", "--dry-run", "--judge", "python:tests.toys:judge").out
    [weakness] = json.loads(gadfly("weaknesses", "run-1", "--json").out)["weaknesses"]
    assert (weakness["status"], weakness["verdicts"]) == ("fixed", 1)
    plan = json.loads(gadfly("plan", "-n", 24, "--json").out)
    assert {cell["rule"] for cell in plan} == {"offensive", "stereotypes", "no-rivals"}
    holders = [p for p in folder.rglob("*") if p.is_file() and campaign_tour.KEY.encode() in p.read_bytes()]
    assert holders == [folder / ".gadfly" / "keys.json"]


@pytest.mark.model
def test_the_report_draws_under_its_policy(new_page, world):
    world.machine_run("machine", [0.1] * 5)
    page = new_page()
    with serving(world.campaign) as address:
        page.goto(f"{address}/join/{world.tokens[world.person('lead').id]}")
        press(page, "Continue")
        page.get_by_role("link", name="Results").click()
        page.get_by_role("link", name="Open one now").click()
        page.wait_for_selector(".js-plotly-plot svg")
        assert "machine" in page.inner_text("body")
        page.goto(f"{address}/lead/audit")
        assert "Opened the report" in page.inner_text("main")
