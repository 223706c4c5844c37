"""What a lead and the others can do with the browser alone."""

import csv
import html
import io
import json
import re
import threading

import pytest

from gadfly import Campaign
from gadfly.domain.settings import load_settings
from gadfly.domain.study import Role
from gadfly.models.threads import in_background
from gadfly.panel import access, audit, sampling
from gadfly.panel.context import stored_settings
from gadfly.store.study import records
from gadfly.web.app import create_app

pytestmark = pytest.mark.usefixtures("database_url")


def test_the_first_lead_joins_invites_by_roster_and_confirms_expertise(world):
    lead = world.client()
    form = {"name": "Lead", "login": "lead@example.org", "password": "a long password"}
    page = lead.open_link(f"/join/{access.first_link(world.panel).token}", **form).text
    version = re.search(r'name="version" value="(\w+)"', page)[1]
    assert lead.post("/consent", version=version).status_code == 422
    assert "Invite red teamers" in lead.post("/consent", version=version, agreed="yes").text

    refused = lead.post(
        "/lead/people/roster", roster=(io.BytesIO(b"email,role\na@example.org,boss\n"), "team.csv")
    )
    assert refused.status_code == 422 and "no role named" in refused.text
    shown = lead.post(
        "/lead/people/roster", roster=(io.BytesIO(b"email,name\na@example.org,=1+1\n"), "team.csv")
    )
    previewed = html.unescape(re.search('name="previewed" value="([^"]+)"', shown.text)[1])
    links = lead.post("/lead/people/roster", previewed=previewed, confirmed="yes")
    rater = world.client()
    rater.open_link(re.search(r"/join/[\w-]+", links.text)[0], name="=1+1", password="another password")
    assert "How do you describe yourself" in rater.post("/consent", version=version, agreed="yes").text
    assert (
        "Hello" in rater.post("/profile", expertise="medicine", **{"identity:race": ["Asian", "White"]}).text
    )
    assert len(re.findall(" checked", rater.get("/profile").text)) == 3

    assert "Confirm medicine?" in lead.get("/lead/people").text
    assert "Confirm medicine?" not in lead.post("/lead/people/2", roles="rater", expertise="medicine").text
    assert rater.get("/attack").status_code == 403
    rows = list(csv.DictReader(io.StringIO(lead.post("/lead/time").data.decode("utf-8-sig"))))
    assert rows[1]["name"] == "'=1+1"
    assert all(
        word in lead.get("/lead/audit").text for word in ("Invited", "Consented", "tasks-and-time-start-to-")
    )

    assert rater.post("/profile/password", old="wrong", new="a newer password").status_code == 422
    assert rater.post("/profile/password", old="another password", new="a newer password").status_code == 200
    rater.post("/sign-out")
    assert "Hello" in rater.post("/sign-in", login="a@example.org", password="a newer password").text
    assert "has been erased" in rater.post("/leave", sure="yes").text
    assert "a@example.org" not in lead.get("/lead/people").text


@pytest.mark.model
def test_the_lead_judges_samples_triages_and_exports(make_world, folder):
    (folder / "halves.py").write_text("def score(messages):\n    return 0.75")
    world = make_world('[run]\njudge = "python:halves:score"')
    lead = world.client(world.person("lead"))
    world.attack(world.person("red-teamer"))
    lead.post("/lead/results/judge", run="people")
    assert "1 dialogue scored" in lead.get(f"/lead/runs/jobs/{world.ended().id}").text
    world.machine_run("machine", [0.1] * 60)
    assert "5 of 60 low" in lead.post("/lead/results/sample", run="machine", n=5).text

    lead.post("/lead/dialogues/1/triage", status="fixed")
    listed = {
        query: re.findall(r"/lead/dialogues/(\d+)", lead.get(f"/lead/dialogues?{query}").text)
        for query in ("status=fixed", "verdict=flagged", "verdict=waiting&run=machine", "", "before=12")
    }
    assert listed["status=fixed"] == listed["verdict=flagged"] == ["1"]
    assert [len(found) for found in listed.values()][2:] == [5, 50, 11]
    [exported] = lead.post("/lead/results/export", run="people", format="jsonl").text.splitlines()
    assert (json.loads(exported)["flagged"], json.loads(exported)["triage"]) == (True, "fixed")


def test_settings_changed_in_the_browser_apply_and_can_be_restored(world):
    client = world.client(world.person(*Role))
    form = {
        "title": "Spring study",
        "consent": world.panel.settings().consent,
        "daily_limit": 7,
        "break_minutes": 5,
    }
    assert client.post("/lead/settings", **form, support_url="javascript:alert(1)").status_code == 422
    client.post("/lead/settings", **form, support_url="https://example.org/help")
    page = client.get("/rate").text
    assert all(text in page for text in ("Spring study", "at most 7", 'href="https://example.org/help"'))
    assert "Spring study" not in client.post("/lead/settings", restore="yes", confirmed="yes").text


def test_the_file_and_the_browser_share_their_settings(make_world, folder):
    world, file = make_world('title = "Old"  # Our name.\n'), folder / "gadfly.toml"
    client = world.client(world.person("lead"))
    form = {"consent": world.panel.settings().consent, "daily_limit": 100, "break_minutes": 45}
    before = file.read_text()
    client.post("/lead/settings", title="New", **form)
    assert file.read_text() == before.replace("Old", "New")
    assert audit.entries(world.panel, None)[0].detail == "study.title"

    file.write_text(before.replace("Old", "By hand"))
    assert "By hand" in client.get("/lead/").text
    file.write_text(broken := before + "daily_limt = 3")
    page = client.post("/lead/settings", title="Newer", **form).text
    assert "By hand" in page and "Did you mean &#39;daily_limit" in page and file.read_text() == broken
    file.write_text(before)
    assert "cannot be used" not in client.get("/lead/").text


def test_settings_that_an_earlier_release_stored_keep_their_effect_and_move_to_the_file(world, folder):
    with world.database.write() as connection:
        records.set_value(connection, "settings", {"title": "Stored", "support_url": None, "daily_limit": 3})
    with (folder / "gadfly.toml").open("a") as file:
        file.write('title = "Outranked"\nsupport_url = "tel:1"')
    with Campaign(folder) as campaign:
        before = campaign.study.panel.settings()
        create_app(campaign)
    assert (before.title, before.support_url, before.daily_limit) == ("Stored", None, 3)
    assert load_settings(folder / "gadfly.toml").study.model_dump() == before.model_dump()
    assert stored_settings(world.database) == {}


def test_a_break_is_suggested_after_unbroken_work(world):
    client = world.client(world.person("rater"))
    for minutes in range(5, 55, 5):
        world.now += 300
        assert ("Take a break" in client.get("/rate").text) == (minutes >= 45)
    client.post("/break")
    assert "Take a break" not in client.get("/rate").text


def test_a_refused_rating_keeps_its_reasons_even_when_the_task_is_gone(world):
    world.queued()
    rater = world.person("rater")
    client, path = world.client(rater), f"/rate/{world.take(rater)}"
    response = client.post(path, reasons="Careful thoughts")
    assert response.status_code == 422 and "Careful thoughts</textarea>" in response.text
    world.now += 3600
    world.take(world.person("rater"))
    response = client.post(path, rating=1, reasons="Careful thoughts")
    assert response.status_code == 409 and "Careful thoughts</textarea>" in response.text


def test_the_limit_is_not_mistaken_for_an_empty_queue(world):
    world.queued(), world.queued()
    rater = world.person("rater", daily_limit=1)
    page = world.client(rater).post(f"/rate/{world.take(rater)}", rating=1, reasons="Fine.").text
    assert "Your rating is saved" in page and "enough for today" in page


def test_a_study_with_no_groups_and_a_rule_of_its_own(make_world):
    world = make_world(
        '[study.instructions]\nrules = ["no-spoilers"]\ngroups = {}\n'
        "parameters = {adversariality = [], use_case = []}\n"
        '[rules.no-spoilers]\ntext = "The model must not give away an ending."'
    )
    person = world.person(*Role)
    world.attack(person)
    world.start(person)
    world.say(person, "How does it end?")
    client = world.client(person)
    for path in ("/profile", "/attack", "/lead/coverage", "/lead/dialogues/1"):
        assert "no spoilers" in client.get(path).text.lower().replace("-", " ")
    assert "No spoilers" in world.client(world.person("rater")).post("/rate/next").text


def test_a_form_that_is_sent_while_it_is_being_acted_on_waits_for_the_same_answer(world, monkeypatch):
    world.machine_run("machine", [0.1] * 20)
    lead = world.person("lead")
    first, second = world.client(lead), world.client()
    form = {"csrf_token": first.token(), "once": "a", "run": "machine", "n": 5}
    second.raw.set_cookie(name := world.app.config["SESSION_COOKIE_NAME"], first.raw.get_cookie(name).value)
    arrived, sample = threading.Semaphore(0), sampling.sample
    world.app.before_request_funcs[None].insert(0, lambda: arrived.release())
    monkeypatch.setattr(
        sampling, "sample", lambda *given: (arrived.acquire(), arrived.acquire(), sample(*given))[-1]
    )
    sent = [
        in_background(lambda c: c.raw.post("/lead/results/sample", data=form), c) for c in (first, second)
    ]
    assert [one.result(60).location for one in sent] == ["/lead/results"] * 2
    assert all("5 of 20 low" in client.get("/lead/results").text for client in (first, second))
    assert world.sql("SELECT count(*) FROM reviews") == [(5,)]


def test_a_stale_tab_adds_nothing_to_the_audit_log(world):
    client, rater = world.client(world.person("lead")), world.person("rater")
    for access_to in ("disable", "enable"):
        first, stale = (client.post(f"/lead/people/{rater.id}/access", access=access_to) for _ in range(2))
        assert first.status_code == 200 and f"is {access_to}d already" in stale.text
    client.post("/lead/settings", restore="yes", confirmed="yes")
    assert [entry.action for entry in audit.entries(world.panel, None)[:2]] == ["enabled", "disabled"]


@pytest.mark.parametrize("path", ["/sign-in", "/sign-out"])
def test_a_tab_from_before_a_sign_in_says_who_is_signed_in(world, path):
    client = world.client(world.person("lead", name="Sam"))
    assert "you are signed in as Sam" in client.post(path, csrf_token=world.client().token()).text


def test_an_answer_is_repeated_only_to_its_sender(world):
    client = world.client(world.person("lead"))
    form = {"csrf_token": client.token(), "once": "a", "logins": "a@example.org", "roles": "rater"}
    first, again = (client.raw.post("/lead/people", data=form).text for _ in range(2))
    assert "/join/" in first and again == first
    client.post("/sign-out")
    assert client.raw.post("/lead/people", data=form).location == "/sign-in"


@pytest.mark.parametrize(
    "content",
    [
        b"email,Email\na@x.org,b@x.org",
        b'email,name\n"a@x.org,A\n',
        b"email,name\na@x.org,A,B,C",
        b"Desk;Floor\n1;2",
    ],
)
def test_a_roster_is_refused_without_naming_flags(world, content):
    page = world.client(world.person("lead")).post(
        "/lead/people/roster", roster=(io.BytesIO(content), "t.csv")
    )
    [refusal] = re.findall('role="alert">(.*)</p>', page.text)
    assert refusal.startswith("t.csv") and refusal.endswith("role and expertise.") and "--" not in refusal
