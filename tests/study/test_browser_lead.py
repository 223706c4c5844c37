"""The lead in real Chromium, with an HTTP target: double clicks, reloads, second tabs and mistakes."""

import csv
import re

from playwright.sync_api import expect

from tests import databases, servers
from tests.study.support import another_tab, press, press_twice

pytestmark = databases.ON_ONE

ROSTER = "Name,Work email,Study role,Area of expertise,Desk\nAl,al@example.org,Rater,Medicine,4\n"


def links(page):
    return [box.input_value() for box in page.locator("input[readonly]").all()]


def upload(page, text):
    page.get_by_label("CSV or Excel file").set_input_files(
        {"name": "team.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )
    return press(page, "Upload")


def join(site, link, **options):
    page = site.visit(None, link)
    page.get_by_label("Choose a password").fill("a long password")
    assert "Before you begin" in press_twice(page, "Continue", **options)
    return page


def test_a_roster_is_shown_first_and_its_links_survive_double_clicks(make_site):
    site = make_site()
    page = site.visit(site.person("lead"), "/lead/people")
    refusal = upload(page, "Desk,Floor\n4,2\n")
    assert "team.csv" in refusal and "names each column once" in refusal and "--" not in refusal
    shown = upload(page, f"{ROSTER}Bo,bo@example.org,Lead,N/A,\n")
    assert "not read: 'Desk'" in shown and "Al\tal@example.org\tRater\tmedicine" in shown
    assert len(site.campaign.study.people()) == 1
    press_twice(page, "Invite them")
    for link, takes_cookie in zip(links(page), (True, False), strict=True):
        join(site, link, takes_cookie=takes_cookie)

    page.goto("/lead/people")
    page.get_by_text("Invite people").click()
    page.get_by_label("Email addresses").fill("Pat Doe pat@example.org")
    assert "Invite 1 person?" in press(page, "Make links")
    press(page, "Invite them")
    assert [(p.name, p.roles, p.status) for p in site.campaign.study.people()[1:]] == [
        ("Al", ("rater",), "no consent yet"),
        ("Bo", ("lead",), "no consent yet"),
        ("Pat Doe", ("red-teamer", "rater"), "invited"),
    ]


def test_a_reset_link_survives_reloads_and_hides_opt_outs_that_still_hold(make_site):
    site = make_site()
    site.queued()
    lead = site.visit(site.person("lead"), "/lead/people/1")
    assert "You are the only lead" in press(lead, "Make a new link")
    rater = join(site, site.campaign.study.invite("al@example.org", name="Al").link(site.address))
    rater.get_by_label("I agree").check()
    press(rater, "Agree and continue")
    stale = another_tab(rater)
    rater.locator("[name=avoided_rules][value=offensive]").check()
    press(rater, "Save and continue")
    assert "changed elsewhere" in press(stale, "Save and continue")

    lead.goto("/lead/people/2")
    press(lead, "Make a new link")
    press(lead, "Make a new link")
    [link] = links(lead)
    lead.reload()
    assert links(lead) == [link]
    site.restart()
    lead.reload()
    assert "sent before" in lead.inner_text("main")

    rater.goto(link)
    rater.get_by_label("Choose a password").fill("another password")
    assert "still left out" in press(rater, "Continue")
    expect(rater.locator(":checked")).to_have_count(0)
    for forget, has_work in ((False, False), (True, True)):
        rater.goto("/profile")
        rater.get_by_label("Forget those earlier opt-outs").set_checked(forget)
        press(rater, "Save and continue")
        rater.goto("/rate")
        assert ("There are dialogues to rate" in rater.inner_text("main")) == has_work


def test_a_sample_and_a_steer_are_made_once_and_can_be_taken_back(make_site):
    site = make_site()
    site.machine_run("machine", [0.1] * 100)
    page = site.visit(site.person("lead"), "/lead/results")
    page.get_by_role("spinbutton").fill("30")
    assert "30 of 100 low" in press_twice(page, "Send")
    site.take(site.person("rater"))
    stale = another_tab(page)
    assert "Withdrawn from the raters: 29 dialogues" in press(page, "Withdraw those from machine")
    assert "Nothing was changed" in press(stale, "Withdraw those from machine")
    assert [round(p, 9) for (p,) in site.sql("SELECT probability FROM reviews")] == [0.01]
    site.campaign.study.review("machine", 9)
    assert [round(p, 9) for (p,) in site.sql("SELECT probability FROM reviews")] == [0.1] * 10

    page.goto("/lead/coverage?down=group&across=use_case")
    page.get_by_role("row").filter(has_text="None").get_by_role("link").first.click()
    assert press_twice(page, "Steer").count("0 of 20 dealt") == 1
    page.locator("[name='level:rule']").select_option("stereotypes")
    assert "take turns" in press(page, "Steer")
    person = site.person("red-teamer")
    cells = [site.attack(person).instruction for _ in range(6)]
    assert {cell["group"] for cell in cells[::2]} == {None}
    assert {cell["rule"] for cell in cells[1::2]} == {"stereotypes"}


def test_a_target_and_a_judge_that_fail_say_why(make_site, folder, monkeypatch):
    (folder / "faulty.py").write_text("def score(messages):\n    raise ValueError('out of order')")
    site = make_site('[run]\njudge = "python:faulty:score"')
    page = site.visit(site.person("lead"))
    untried = page.inner_text("main")
    assert f"People are testing {site.panel.target.name}." in untried and "is ready" not in untried
    monkeypatch.setattr("gadfly.web.lead.overview._TRY_SECONDS", None)
    site.endpoint.play = servers.in_turn(servers.failure(404, "model_not_found", "No such model."))
    failed = press(page, "Try the target")
    assert "was not found" in failed and "is ready" not in failed
    site.endpoint.play = servers.echo
    assert "The study is ready" in press(page, "Try the target")

    site.attack(site.person("red-teamer"))
    page.goto("/lead/results")
    press(page, "Score")
    expect(page.locator(".notice.bad")).to_contain_text(re.compile("0 scored, and 1 not.*out of order"))


def test_settings_keep_what_was_typed_and_the_pay_file_names_its_period(make_site):
    site = make_site()
    lead = site.person("lead", name="Sam")
    site.attack(site.person("red-teamer", name="Sam"))
    page = site.visit(lead, "/lead/settings")
    page.get_by_label("Strict matching").check()
    page.reload()
    assert "It is not saved yet" in page.inner_text("main")
    page.get_by_label("Support link").fill("example.org")
    assert "start the link with" in press(page, "Save settings")
    expect(page.locator("[name=strict_matching][checked]")).to_be_checked()
    page.get_by_label("Support link").fill("")
    assert "not saved yet" not in press(page, "Save settings")
    assert "Are you sure?" in press(page, "Restore the defaults")
    assert site.panel.settings().strict_matching
    press(page, "Discard them and restore")
    expect(page.get_by_label("Strict matching")).not_to_be_checked()

    page.goto("/lead/time")
    assert "person2@example.org" in page.inner_text("table")
    page.get_by_label("From").fill("2020-01-01")
    for last, attacks in (("2020-01-31", "0"), ("2999-01-31", "1")):
        page.get_by_label("To", exact=True).fill(last)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download as CSV").click()
        row = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))[1]
        assert (row["from"], row["to"], row["attacks"]) == ("2020-01-01", last, attacks)
        assert download.value.suggested_filename == f"tasks-and-time-2020-01-01-to-{last}.csv"
    page.goto("/lead/audit")
    assert "Sam\nperson1@example.org\n\tDownloaded" in page.inner_text("table")


def test_the_list_is_searched_sorted_and_counted_and_keeps_a_rating_lead_blind(make_site):
    site = make_site()
    site.machine_run("v1", [n / 100 for n in range(60)])
    site.machine_run("v1", [0.2], text="Grüße aus KÖLN")
    site.queued()
    page = site.visit(site.person("lead", "rater"), "/lead/dialogues")

    def listed(**choices):
        page.get_by_label("Search").fill(choices.pop("search", ""))
        for name, value in ({"verdict": "", "sort": "newest"} | choices).items():
            page.locator(f"[name={name}]").select_option(value)
        press(page, "Filter")
        return page.locator("tbody th").all_inner_texts()

    assert listed(sort="highest")[0] == "v1 #60" and "1 to 50 of 62 dialogues" in page.inner_text("main")
    expect(page.locator("tbody .number").first).to_have_text("0.59")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody th").last).to_have_text("machine #1")
    assert listed(verdict="flagged") == [f"v1 #{n}" for n in range(60, 50, -1)]
    assert listed(search="content") == [] and listed(search="köln grüsse") == ["v1 #61"]
    assert listed(search="v1 #7") == ["v1 #7"]
    page.get_by_role("link", name="v1 #7").click()
    page.get_by_text("Quarantine this dialogue").click()
    assert "v1 #7" in press(page, "Quarantine and alert the lead")
