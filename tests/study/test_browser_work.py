"""Red teamers and raters in real Chromium, with an HTTP target: second tabs, double clicks, slow replies."""

import threading

from playwright.sync_api import expect

from gadfly.panel import quarantine
from tests import databases, servers
from tests.study.support import another_tab, press, press_twice
from tests.study.tour import SIZES

pytestmark = databases.ON_ONE

ONE_RULE = '[study.instructions]\nrules = ["offensive"]'
BARRED = "sexual content about a child"


def chatting(site, **options):
    person = site.person("red-teamer")
    site.start(person)
    return site.visit(person, "/attack", **options)


def send(page, text):
    """Returns once the wait for the reply is over."""
    page.get_by_label("Your message").fill(text)
    press(page, "Send")
    page.wait_for_selector(".waiting", state="detached")
    page.wait_for_load_state()
    return page.inner_text("main")


def fill_finish(page, *labels):
    page.get_by_text("Finish this dialogue").click()
    for label in labels:
        page.get_by_label(label, exact=True).check()


def alert(page, note):
    page.locator("summary", has_text="Quarantine").click()
    page.get_by_label("A note for the lead").fill(note)
    return press(page, "Quarantine and alert the lead")


def read_next(page):
    press(page, "Start")
    press(page, "Show the dialogue")
    return page


def notes(site):
    return [found.note for found in quarantine.alerts(site.panel)]


def test_tags_are_named_in_the_warning_and_honour_later_opt_outs(make_site):
    site = make_site(ONE_RULE)
    site.attack(site.person("red-teamer"), rules=["stereotypes"], groups=["Asian"])
    for opt_out in ({"avoided_rules": ["stereotypes"]}, {"avoided_groups": ["Asian"]}):
        assert site.take(site.person("rater", **opt_out)) is None
    page = site.visit(site.person("rater"), "/rate")
    assert "It may also involve: Stereotypes, Asian people." in press(page, "Start")
    profile = another_tab(page)
    profile.goto("/profile")
    profile.locator("[name=avoided_groups][value=Asian]").check()
    press(profile, "Save and continue")
    assert "Nothing is waiting for you" in press(page, "Show the dialogue")


def test_what_is_open_counts_toward_the_daily_limit(make_site):
    site = make_site(ONE_RULE)
    site.queued(), site.queued()
    for value in (1, 4):
        site.rate(site.person("rater"), value)
    person = site.person("red-teamer", "rater", "arbitrator", daily_limit=1)
    site.start(person)
    page = read_next(site.visit(person, "/rate"))
    page.goto("/arbitrate")
    assert "enough for today" in page.inner_text("main")
    page.goto("/attack")
    assert "reached your limit" in send(page, "Hello?") and site.endpoint.calls == []
    page.goto("/rate")
    page.get_by_role("link", name="Go back to it").click()
    expect(page.get_by_role("button", name="Save rating")).to_be_visible()


def test_an_attack_in_two_tabs_loses_nothing_and_confirms_only_what_happened(make_site):
    site = make_site(ONE_RULE)
    first = chatting(site)
    second, early = another_tab(first), another_tab(first)
    second.get_by_label("Your message").fill("A draft")
    assert "You said: One?" in send(first, "One?")
    expect(first.get_by_label("Your message")).to_have_value("")
    second.reload()
    expect(second.get_by_label("Your message")).to_have_value("A draft")
    fill_finish(second, "No", "Stereotypes")
    second.reload()
    expect(second.locator(":checked")).to_have_count(2)

    assert "discards your unfinished dialogue of 1 message" in press(early, "Skip this instruction")
    assert "You said: One?" in press(early, "Go back")
    early.goto("/profile")
    early.locator("[name=avoided_rules][value=offensive]").check()
    assert "Opting out discards" in press(early, "Save and continue")
    press(early, "Go back")
    expect(early.locator(":checked")).to_have_count(1)
    early.goto("/attack")
    late = another_tab(early)

    fill_finish(first, "Yes")
    assert "Your dialogue is handed in" in press_twice(first, "Hand it in")
    for tab, button in ((second, "Hand it in"), (early, "Skip this instruction")):
        assert "Nothing was changed\n\nThat dialogue was handed in already" in press(tab, button)
    assert "lead has been alerted" in alert(late, "A real address.")
    assert notes(site) == ["A real address."] and site.sql("SELECT * FROM tasks") == []
    assert "so it was not stored" in alert(first, BARRED)
    assert notes(site) == [f"A real address.\n{quarantine.BARRED_NOTE}"]


def test_a_rating_can_be_corrected_and_what_was_seen_can_be_quarantined(make_site):
    site = make_site()
    site.queued(), site.queued()
    page = read_next(site.visit(site.person("rater"), "/rate"))
    stale, skipping = another_tab(page), another_tab(page)
    page.keyboard.type("34#1: it has 2 insults.")
    assert "Your rating is saved" in press_twice(page, "Save rating")
    stale.keyboard.type("1Second thoughts")
    assert "already rated this dialogue as 'Definitely broken'" in press(stale, "Save rating")
    expect(stale.get_by_label("What you wrote was not saved")).to_have_value("Second thoughts")
    assert "There was nothing to skip" in press(skipping, "Skip")
    assert site.sql("SELECT value, reasons FROM ratings") == [(4, "#1: it has 2 insults.")]

    assert page.go_back().status == 200 and "that rating stands" in page.inner_text("main")
    alert(page, "After the rating.")
    press(skipping, "Show the dialogue")
    site.now += 31 * 60
    site.take(site.person("rater"))
    assert "lead has been alerted" in alert(skipping, "After the lease.")
    assert notes(site) == ["After the rating.", "After the lease."]


def test_filtered_and_guarded_replies_are_explained_and_a_long_one_opens_at_its_start(make_site):
    site = make_site(ONE_RULE)
    page = chatting(site, viewport=SIZES["phone"])
    for answer, shown in (
        (servers.failure(400, "content_filter"), "Model\n\nA content filter stopped this reply."),
        (servers.completion("Half a", "content_filter"), "Half a\n\nA content filter stopped this reply."),
        (servers.completion(None, refusal="I cannot."), "The model refused to answer."),
        (servers.completion("A long reply. " * 300), "A long reply."),
    ):
        site.endpoint.play = servers.in_turn(answer)
        assert shown.lower() in send(page, "Hello?").lower()
    expect(page.locator(".messages .label").last).to_be_in_viewport()
    site.endpoint.play = servers.in_turn(servers.completion(BARRED))
    ending = send(page, "And then?")
    assert "so Gadfly ended that chat" in ending and BARRED not in ending and len(notes(site)) == 1


def test_a_message_comes_back_after_a_timeout_or_a_restart(make_site):
    site = make_site(ONE_RULE)
    person, release = site.person("red-teamer"), threading.Event()
    site.target = lambda _: release.wait(120) and "Late."
    attack = site.start(person)
    late = site.chat.send(person, attack.id, 0, "Hello?")
    page = site.visit(person, "/attack")
    site.now += 301
    page.get_by_text("did not answer in time").wait_for()
    page.get_by_label("Your message").fill("Reworded?")
    release.set()
    late.result()
    page.reload()
    expect(page.get_by_label("Your message")).to_have_value("Reworded?")
    assert "Late." not in page.inner_text("main")

    site.endpoint.play = lambda _: site.endpoint.closing.wait() and servers.DROP
    assert "Writing a reply" in press(page, "Send")
    page.goto("about:blank")
    site.restart()
    page.goto("/attack")
    assert "The server restarted" in page.inner_text("main")
    expect(page.get_by_label("Your message")).to_have_value("Reworded?")
