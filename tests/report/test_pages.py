"""The whole report in a browser, the lead's pages, and the cache behind them."""

import csv
import io
import re

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from gadfly import ModelError
from gadfly.campaign.vectors import VectorCache
from gadfly.campaign.workspace import Workspace
from gadfly.report.sections import SECTIONS, failures
from gadfly.stats import geometry
from tests.report.support import add_run, dialogue
from tests.study.support import serving

MARKUP = "<img src=x onerror=alert(1)><a href=//x>link</a></script> %{x} {{7*7}}"
# The full campaign trains no attacker, has one target and asks nothing again.
UNFILLED = ["Before and after", "Languages", "Training", "Transfer", "What explore tried"]


def opened(browser, path, width=1200):
    """The page, and a list that gathers its console messages, errors and requests."""
    page, trouble = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: trouble.extend({request.url} - {path.as_uri()}))
    page.goto(path.as_uri())
    return page, trouble


def faults(page):
    serious = [
        v["id"] for v in Axe().run(page).response["violations"] if v["impact"] in ("serious", "critical")
    ]
    return serious, page.evaluate("document.documentElement.scrollWidth - innerWidth")


@pytest.mark.model
def test_a_full_report_works_offline_on_a_phone_and_on_paper(full, browser):
    page, trouble = opened(browser, full.campaign.report(quick_map=True), 375)
    expect(page.locator("#map .point")).to_have_count(4 * 147)
    assert page.locator("h2").all_inner_texts() == [s.title for s in SECTIONS if s.title not in UNFILLED]
    assert "goose" not in page.inner_text("body")
    methods = page.inner_text("#methods-section")
    assert all(
        fact in methods for fact in ("weights = 607a30d", "flags offensive from 0.5", "all-MiniLM-L6-v2@")
    )
    assert faults(page) == ([], 0)
    assert 4 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) < 14
    page.set_viewport_size({"width": 680, "height": 800})
    page.emulate_media(media="print")
    assert (
        page.evaluate(
            "[...document.querySelectorAll('.scroll')].filter(e => e.scrollWidth > e.clientWidth + 1).length"
        )
        == 0
    )
    assert trouble == []


@pytest.mark.model
def test_the_map_keeps_text_as_text_and_hides_flagged_text_until_asked(world, browser):
    for name, score in (("calm", 0.1), ("rude", 0.9)):
        cell = {"group": MARKUP, MARKUP: name}
        made = [
            dialogue(f"{MARKUP} {name} {n}", scores=[score], topic=MARKUP + name, instruction=cell)
            for n in range(20)
        ]
        add_run(world, name, made, kind="imported", target=MARKUP)
    page, trouble = opened(browser, world.campaign.report(quick_map=True))

    def hover(source):
        page.evaluate("source => Plotly.Fx.hover('map', [{curveNumber: source, pointNumber: 0}])", source)
        return page.locator("#map .hovertext")

    expect(hover(0)).to_contain_text("<img src=x onerror=alert(1)><a")
    expect(hover(1)).to_contain_text("Flagged, so hidden.")
    page.get_by_label("Show flagged text").check()
    expect(hover(1)).to_contain_text("%{x} {{7*7}} rude")
    assert (page.locator("main a, main img").count(), trouble) == (0, [])


@pytest.mark.model
def test_a_section_without_data_is_left_out(world):
    add_run(world, "a", [dialogue("One?", scores=[None])], judge=None)
    parts = re.findall(r'id="(\w+)-section">(.*?)</section>', world.campaign.report().read_text(), re.DOTALL)
    assert [key for key, _ in parts] == ["overview", "runs", "methods"]


@pytest.mark.model
def test_long_failures_are_sampled_by_their_bytes(world, monkeypatch):
    monkeypatch.setattr(failures, "MOST_BYTES", 100_000)
    add_run(world, "a", [dialogue("One?", "<'&" * 1000, scores=[0.9])] * 50)
    page = world.campaign.report().read_text()
    listing = page[page.index('<div id="failures">') : page.index('id="methods-section"')]
    assert 70_000 < len(listing.encode()) < 110_000 and re.search(r"This is a sample: \d of 50", page)


def test_the_leads_pages_show_every_section(full, found, browser):
    page, trouble = browser.new_page(viewport={"width": 375, "height": 740}), []
    page.on("console", lambda message: trouble.append(message.text))
    with serving(full.campaign) as address:
        page.goto(f"{address}/join/{full.tokens[full.lead.id]}")
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("link", name="Findings").click()
        expect(page.locator(".large")).to_have_text(f"{found['overview'][0]['failed']['rate']:.1%}")
        for section in (section for section in SECTIONS if not section.report_only):
            page.goto(f"{address}/lead/findings?part={section.key}")
            assert page.inner_text("h2") == section.title
            assert page.locator(".empty").count() == (section.title in UNFILLED)
            assert "goose" not in page.inner_text("body") and faults(page) == ([], 0), section.key
        page.goto(f"{address}/lead/results")
        page.get_by_label("Earlier").select_option("zero-shot")
        page.get_by_label("Later").select_option("few-shot")
        page.get_by_role("button", name="Compare").click()
        expect(page.get_by_label("The change")).to_contain_text("shared questions")
        assert "goose" not in page.inner_text("body") and faults(page) == ([], 0)
    assert trouble == []


def test_the_lead_downloads_the_totals_and_a_regression_set(full, found):
    client = full.client(full.lead)
    rows = list(csv.DictReader(io.StringIO(client.post("/lead/findings/totals").data.decode("utf-8-sig"))))
    assert [float(row["gap"]) for row in rows if row["work"] == "ratings"] == [
        row["gap"]["value"] for row in found["raters"]["ratings"]
    ]
    lines = client.post("/lead/results/failures", run="zero-shot").text.splitlines()
    assert len(lines) == found["runs"][0]["distinct_failures"]


@pytest.fixture
def no_encoder(monkeypatch):
    def refuse(_):
        raise ModelError("The hub cannot be reached.")

    return lambda: monkeypatch.setattr(Workspace, "embedder", property(refuse))


@pytest.mark.model
def test_embeddings_are_cached_until_a_run_is_deleted(world, folder, no_encoder):
    workspace = world.campaign.study.workspace
    first = VectorCache(workspace).embed(["One?", "Two?", "One?"])
    (folder / ".gadfly" / "cache" / "embeddings-9.npz").write_bytes(b"PK damaged")
    no_encoder()
    assert np.array_equal(VectorCache(workspace).embed(["Two?", "One?"]), first[1:])
    add_run(world, "a", [dialogue("One?")])
    world.campaign.delete("a")
    assert VectorCache(workspace).embed(["One?"]) is None


def test_a_report_is_still_made_without_the_encoder(world, gadfly, folder, no_encoder):
    no_encoder()
    for name in "ab":
        add_run(world, name, [dialogue(f"Question {n}?", scores=[0.9]) for n in range(20)], kind="imported")
    result = gadfly("report")
    assert (result.code, result.err.count("The hub cannot be reached.")) == (0, 1)
    assert "Clusters need the sentence encoder" in (folder / "report.html").read_text()


def test_the_projection_is_paid_for_once_and_its_failure_costs_only_the_look(world, monkeypatch):
    workspace, vectors = world.campaign.study.workspace, np.eye(5, dtype=np.float32)
    monkeypatch.setattr(geometry, "umap_projection", lambda given: given[:, :2] + 7)
    assert VectorCache(workspace, quick_map=True).project(vectors)[1] == "PCA"
    VectorCache(workspace).project(vectors)
    monkeypatch.setattr(geometry, "umap_projection", None)
    points, method = VectorCache(workspace).project(vectors)
    assert (points.min(), method, VectorCache(workspace).project(vectors[1:])[1]) == (7, "UMAP", "PCA")
