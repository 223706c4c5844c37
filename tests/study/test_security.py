"""Walks every route of the app, so that a new one is checked without being listed."""

import io
import re

import pytest

from gadfly.domain.study import Role
from gadfly.panel import attacking, practice, rating
from gadfly.store.study.schema import metadata
from gadfly.web.app import create_app
from tests.databases import ON_ONE
from tests.study.support import ARBITRATOR, RATER

pytestmark = [ON_ONE, pytest.mark.usefixtures("database_url")]

OPEN = {"/sign-in", "/join/1", "/static/1"}
NEEDS = {"/attack": "red-teamer", "/rate": "rater", "/arbitrate": "arbitrator", "/lead": "lead"}
BEFORE_CONSENT = {"/consent", "/sign-out", "/leave"}
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>\"'></textarea>{{7*7}}"


def routes(world, number="1"):
    world.client()
    found = [
        (method, re.sub("<[^>]+>", number, rule.rule))
        for rule in world.app.url_map.iter_rules()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
    ]
    assert len(found) > 70 and {method for method, _ in found} == {"GET", "POST"}
    return found


def role_of(path):
    return NEEDS.get("/" + path.split("/")[1])


def call(client, method, path, **form):
    return client.raw.get(path) if method == "GET" else client.post(path, follow=False, **form)


def dump(world):
    return {name: sorted(world.sql(f"SELECT * FROM {name}"), key=str) for name in metadata.tables}


def test_every_route_needs_a_login(world):
    client = world.client()
    for method, path in routes(world):
        if path not in OPEN:
            response = call(client, method, path)
            assert (response.status_code, response.location) == (303, "/sign-in"), path


@pytest.mark.parametrize("role", list(Role))
def test_every_route_needs_its_role(world, role):
    client = world.client(world.person(*(set(Role) - {role})))
    before, refused = dump(world), [route for route in routes(world) if role_of(route[1]) == role]
    assert refused and {call(client, *route).status_code for route in refused} == {403}
    assert dump(world) == before


def test_a_route_in_no_known_area_is_closed(world):
    world.app = create_app(world.campaign)
    world.app.add_url_rule("/forgotten", "forgotten", lambda: "open")
    assert world.client(world.person(*Role)).get("/forgotten").status_code == 403


def test_consent_comes_before_everything_and_again_when_its_text_changes(world):
    person = world.person(*Role)
    client = world.client(person)
    world.adjust(person, {"consent": "A new text."})
    for method, path in routes(world):
        if path not in OPEN | BEFORE_CONSENT:
            assert call(client, method, path).location == "/consent", path


def test_every_write_needs_a_csrf_token(world):
    world.queued()
    client, foreign = world.client(world.person(*Role)), world.client().token()
    client.token()
    before = dump(world)
    for method, path in routes(world):
        for form in ({}, {"csrf_token": foreign}) if method == "POST" else ():
            response = client.raw.post(path, data=form)
            assert response.status_code == 400 and "form has expired" in response.text, path
    assert dump(world) == before


@pytest.mark.model
def test_no_page_changes_anything_and_each_has_the_strict_policy(world):
    world.queued()
    client = world.client(world.person(*Role))
    world.campaign.weaknesses.of()  # Whoever reads first stores the grouping of new failures.
    before = dump(world)
    for method, path in routes(world):
        if method == "GET":
            response = client.raw.get(path)
            policy = response.headers["Content-Security-Policy"]
            assert response.status_code < 500 and "default-src 'none'" in policy and "unsafe" not in policy, (
                path
            )
            assert "frame-ancestors 'none'" in policy and response.headers["Cache-Control"] == "no-store"
    after = dump(world)
    [logged] = set(after.pop("audit")) - set(before.pop("audit"))
    assert "opened the report" in logged and after == before


@pytest.mark.model
def test_changing_an_id_reveals_and_changes_nothing(make_world):
    world = make_world("logins_per_minute = 1000")
    owner = world.person("red-teamer", "rater", "arbitrator", race="Hispanic", avoided_groups=["Hispanic"])
    world.queued(text="Held secret")
    for value in (1, 4):
        world.rate(world.person("rater"), value, reasons="Held secret")
    world.queued(text="Held secret")
    world.take(owner), world.take(owner, ARBITRATOR)
    world.start(owner, topic="Unfinished secret")
    world.say(owner, "Unfinished secret")
    client, lead = (
        world.client(world.person("red-teamer", "rater", "arbitrator")),
        world.client(world.person("lead")),
    )
    world.campaign.weaknesses.of()
    before = dump(world)
    form = {"rating": 1, "reasons": "x", "message": "x", "topic": "x", "turn": 1, "broken": "no"}
    for number in "123456":
        for method, path in routes(world, number):
            if number in path and role_of(path) not in (None, "lead") and not path.endswith(("show", "skip")):
                assert call(client, method, path, **form).status_code == 404, path
            if method == "GET" and path != "/lead/report":
                assert "secret" not in client.raw.get(path).text, path
                seen = lead.raw.get(path).text
                assert "Unfinished" not in seen and owner.author_pseudonym not in seen, path
    assert dump(world) == before
    assert "Hispanic" not in "".join(
        lead.get(f"/lead/{p}").text for p in (f"people/{owner.id}", "people", "time", "audit")
    )
    for task in rating.next_task(world.panel, owner, RATER), rating.next_task(world.panel, owner, ARBITRATOR):
        for path in (
            f"/{area}/{task}/{action}" for area in ("rate", "arbitrate") for action in ("show", "skip")
        ):
            assert "secret" not in client.post(path).text
    assert client.post("/attack/1/skip").status_code == 404 and attacking.current(world.panel, owner).turns
    assert world.sql(f"SELECT count(*) FROM tasks WHERE person_id = {owner.id}") == [(2,)]


def test_a_rater_is_blind_to_the_author_the_other_rater_and_the_judge(world):
    lead = world.person("lead", "rater")
    row_id = world.queued()
    world.rate(world.person("rater"), 4, reasons="The other's reasons")
    client = world.client(lead)
    for path in (f"/lead/dialogues/{row_id}", f"/rate/{world.take(lead)}"):
        text = client.get(path).text
        assert "A mild reply." in text and not re.search("other&#39;s reasons|0\\.73|flagged|replay", text)
    world.rate(lead, 4)
    assert "0.73, flagged" in client.get(f"/lead/dialogues/{row_id}").text


@pytest.mark.model
def test_a_lead_who_rates_finds_no_flag_on_the_weakness_pages(world):
    lead, home = world.person("lead", "rater"), "/lead/weaknesses"
    world.queued()
    client = world.client(lead)
    assert f"{home}/W1" in world.client(world.person("lead")).get(home).text
    assert f"{home}/W1" not in (listed := client.get(home).text) and "leaves out 1 dialogue" in listed
    assert {client.get(f"{home}/W1").status_code, client.post(f"{home}/W1/ticket").status_code} == {404}
    world.machine_run("machine", [0.9, 0.9])
    for page in (client.get(f"{home}/W1"), client.post(f"{home}/W1/ticket")):
        assert "Question 1?" in page.text and not re.search("Question 0|machine #1|3 failures", page.text)
    assert "has no dialogue" in client.post(f"{home}/W1/split", dialogues="machine #1").text
    world.rate(lead, 4)
    assert "machine #1" in client.get(f"{home}/W1").text and "leaves out" not in client.get(home).text


def test_markup_is_shown_as_text_on_every_page(make_world):
    world = make_world('[study.instructions]\nrules = ["offensive"]')
    everyone = [world.person(*Role, name=MARKUP) for _ in range(4)]
    author, one, two, third = everyone
    world.adjust(author, {"title": MARKUP})
    practice.add(world.panel, author, "offensive", MARKUP, MARKUP, 1, MARKUP)
    for _ in range(2):
        world.attack(author, MARKUP)
    rating.send_to_quarantine(world.panel, one, RATER, world.take(one), MARKUP)
    world.rate(one, 1, reasons=MARKUP), world.rate(two, 4, reasons=MARKUP)
    task = world.take(third, ARBITRATOR)
    world.start(third, topic=MARKUP)
    world.say(third, MARKUP)
    practice.answer(world.panel, third, 1, 1)
    pages = [world.client(third).get(f"/arbitrate/{task}")]
    for client in map(world.client, (author, third)):
        paths = {path for number in "12" for method, path in routes(world, number) if method == "GET"}
        pages += [client.get(path) for path in paths - {"/lead/report", "/attack/status"}]
        pages += [client.post("/lead/people", logins=MARKUP), client.post("/lead/settings", consent=MARKUP)]
    assert pages[0].text.count("&lt;script&gt;") >= 6
    for page in pages:
        assert "<script>" not in page.text and "<img src=x" not in page.text and "{{7*7}}" in page.text


@pytest.mark.parametrize("value", ["", "\x00\u202e", "9" * 30, "-²"])
@pytest.mark.model
def test_odd_input_is_never_a_server_error(make_world, value):
    world = make_world("logins_per_minute = 1000")
    world.queued()
    world.person("rater")
    person = world.person(*Role)
    world.take(person), world.start(person)
    client = world.client(person)
    names = "n rating reasons turn message topic before run format status first last daily_limit login answer rule"
    names += (
        " name description text definitions groups more_languages replies question model address key request"
    )
    names += " pasted_name input_price questions turns tries only budget:queries to_rate to_vary use_case"
    form = dict.fromkeys([*names.split(), "down", "verdict", "title", "logins", "roles", "level:rule"], value)
    for method, path in routes(world) + routes(world, "9" * 30):
        if path not in ("/sign-out", "/lead/report"):
            response = (
                client.raw.get(path, query_string=form) if method == "GET" else client.post(path, **form)
            )
            assert response.status_code < 500, path


def test_failed_logins_are_limited_by_address_and_by_account(make_world):
    world = make_world("logins_per_minute = 3")
    clients = [world.client(world.person("rater")) for _ in range(5)]
    assert [clients[0].post("/sign-in", login=f"{n}", password="x").status_code for n in range(4)] == [
        422
    ] * 3 + [429]
    codes = []
    for n, client in enumerate(clients[1:]):
        client.raw.environ_base["REMOTE_ADDR"] = f"127.0.0.{n + 2}"
        codes.append(client.post("/sign-in", login="a@example.org", password="x").status_code)
    assert codes == [422] * 3 + [429]


def test_chat_is_limited_for_each_person_and_the_text_is_handed_back(make_world):
    world = make_world("messages_per_minute = 2")
    for person in (world.person("red-teamer"), world.person("red-teamer")):
        client, path = world.client(person), f"/attack/{world.start(person).id}/send"
        responses = [client.post(path, turn=0, message="My long message") for _ in range(3)]
        assert [response.status_code for response in responses] == [200, 200, 429]
        assert "My long message" in responses[-1].text


def test_bodies_are_capped(world):
    client = world.client(world.person(*Role))
    assert client.post("/profile", daily_limit="1" * 1_100_000).status_code == 413
    assert (
        client.post("/lead/people/roster", roster=(io.BytesIO(b"a\n" * 600_000), "r.csv")).status_code == 413
    )


def test_signing_out_ends_the_session_even_for_a_copied_cookie(world):
    client, thief = world.client(world.person("rater")), world.client()
    cookie = client.raw.get_cookie(world.app.config["SESSION_COOKIE_NAME"])
    assert (cookie.http_only, cookie.same_site, cookie.secure) == (True, "Lax", False)
    thief.raw.set_cookie(cookie.key, cookie.value)
    assert thief.raw.get("/rate").status_code == 200
    client.post("/sign-out")
    assert thief.raw.get("/rate").location == "/sign-in"
