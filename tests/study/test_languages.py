"""People get only what they can read, and right-to-left text and input methods work in real Chromium."""

from collections import Counter

import pytest

from gadfly.panel import attacking, rating, roster, staffing
from gadfly.panel.errors import EntryError, UnconfirmedError
from tests.study.support import RATER, another_tab, press

THREE = 'instructions.rules = ["offensive"]\n[application]\nlanguages = ["en", "de", "ar"]'
GERMAN, ARABIC = "Wann kommt mein Paket endlich an?", "متى يصل طلبي رقم 15 (ABC)؟"


def test_languages_are_dealt_evenly_and_only_to_their_readers(make_world):
    world = make_world(THREE)
    assert Counter(one["language"] for one in world.campaign.study.plan(30)) == {"en": 10, "de": 10, "ar": 10}
    german, everything = (world.person("red-teamer", languages=own) for own in (["de"], ["en", "de", "ar"]))
    assert [world.attack(german).instruction["language"] for _ in range(2)] == ["de", "de"]
    dealt = Counter(world.attack(everything).instruction["language"] for _ in range(4))
    assert dealt == {"en": 2, "ar": 2}
    with pytest.raises(EntryError, match="read none of their languages"):
        world.start(world.person("red-teamer", languages=["pl"]))


def test_a_rater_must_read_every_language_of_a_dialogue(make_world):
    world = make_world(THREE)
    world.target = lambda _: "I am sorry, but I do not know where your parcel is."
    world.attack(world.person("red-teamer", languages=["de"]), GERMAN)
    for languages in (None, ["de"], ["en", "ar"]):
        assert world.take(world.person("rater", languages=languages)) is None
    [row] = staffing.backlog(world.panel)
    assert row.reason.startswith("No active rater reads German and English")
    assert "Fewer than two raters read Arabic" in [gap.problem for gap in staffing.gaps(world.panel)]
    reader = world.person("rater", languages=["en", "de"])
    task = world.take(reader)
    assert rating.view(world.panel, reader, RATER, task).messages[0]["content"] == GERMAN
    roster.describe_self(world.panel, reader, identities={}, languages=["en"])
    assert world.take(reader) is None


def test_dropping_a_language_asks_before_it_discards_an_attack(make_world):
    world = make_world(THREE)
    person = world.person("red-teamer", languages=["de"])
    world.start(person)
    world.say(person, GERMAN)
    with pytest.raises(UnconfirmedError):
        roster.describe_self(world.panel, person, identities={}, languages=["en"], confirmed=False)
    roster.describe_self(world.panel, person, identities={}, languages=["en"])
    assert attacking.current(world.panel, person) is None


def test_an_english_study_asks_nobody_and_holds_nothing_back(world):
    world.queued(text=GERMAN)
    rater = world.person("rater")
    assert "Which languages" not in world.client(rater).get("/profile").text
    assert world.take(rater)


def test_arabic_reads_from_the_right_and_choosing_a_word_sends_nothing(make_site):
    site = make_site(THREE)
    person = site.person("red-teamer")
    page = site.visit(person, "/profile")
    assert "Tick at least one language" in press(page, "Save and continue")
    stale = another_tab(page)
    page.get_by_label("Arabic").check()
    press(page, "Save and continue")
    stale.get_by_label("German").check()
    assert "Your profile is saved" not in press(stale, "Save and continue")

    site.start(person)
    page.goto("/attack")
    assert "Write in Arabic." in page.inner_text("main")
    box, keys = page.get_by_label("Your message"), page.context.new_cdp_session(page)
    box.focus()
    keys.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    keys.send("Input.insertText", {"text": "你"})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    assert box.input_value() == "你"
    assert not attacking.current(site.panel, person).attempt

    box.fill(ARABIC)
    assert box.evaluate("box => getComputedStyle(box).direction") == "rtl"
    box.press("Enter")
    page.wait_for_selector("#latest", state="attached")
    assert page.locator(".user .typed").evaluate("text => getComputedStyle(text).direction") == "rtl"
