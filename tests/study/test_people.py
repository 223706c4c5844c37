import json

import pytest

from gadfly.panel import access, audit, roster
from gadfly.panel.errors import EntryError, NotFoundError
from gadfly.panel.permissions import consent_version

pytestmark = pytest.mark.usefixtures("database_url")

PASSWORD = "correct horse battery"


def join(world, invitation, **more):
    return access.join(world.panel, invitation.token, name="Quillfeather", password=PASSWORD, **more)


def holder(world, session):
    with world.panel.read() as tx:
        return access.session_holder(tx, session)


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.glob("gadfly.db*"))


def test_a_link_works_once_and_no_secret_is_stored(world, folder):
    invitation = world.campaign.study.invite("Quill@Example.org")
    with pytest.raises(EntryError, match="password of 10"):
        access.join(world.panel, invitation.token, name="Q", password="short")
    session = join(world, invitation)
    with pytest.raises(NotFoundError):
        join(world, invitation)
    assert holder(world, session).login == "quill@example.org" and holder(world, invitation.token) is None
    assert not any(secret.encode() in on_disk(folder) for secret in (invitation.token, session, PASSWORD))
    assert holder(world, access.sign_in(world.panel, " QUILL@example.org", PASSWORD))
    for login, password in (("quill@example.org", "wrong"), ("nobody@example.org", PASSWORD)):
        with pytest.raises(EntryError, match="do not match"):
            access.sign_in(world.panel, login, password)


def test_links_and_sessions_expire(world):
    session, unused = (
        join(world, world.campaign.study.invite("a@example.org")),
        world.campaign.study.invite("b"),
    )
    world.now += 8 * 24 * 3600
    with pytest.raises(NotFoundError):
        join(world, unused)
    assert holder(world, session) and world.campaign.study.people()[1].status == "link expired"
    world.now += 7 * 24 * 3600
    assert holder(world, session) is None


def test_the_first_link_is_offered_only_while_there_is_no_lead(world):
    stale, fresh = access.first_link(world.panel), access.first_link(world.panel)
    assert world.campaign.study.people() == []
    with pytest.raises(NotFoundError):
        join(world, stale, login="lead@example.org")
    assert holder(world, join(world, fresh, login="lead@example.org")).roles == {"lead"}
    assert access.first_link(world.panel) is None


def test_the_first_link_dies_when_another_lead_joins(world):
    first = access.first_link(world.panel)
    world.person("lead")
    with pytest.raises(NotFoundError):
        access.invited(world.panel, first.token)


def test_a_reset_ends_all_access_and_cannot_be_used_to_read_demographics(world):
    session = join(world, world.campaign.study.invite("a@example.org"))
    person = holder(world, session)
    roster.consent(world.panel, person, consent_version(world.panel.settings()))
    roster.describe_self(world.panel, person, identities={"race": ["Asian", "invented"]})
    assert holder(world, session).identities == {"race": ["Asian"], "gender": []}
    link = world.campaign.study.reset("a@example.org")
    assert holder(world, session) is None
    with pytest.raises(EntryError):
        access.sign_in(world.panel, "a@example.org", PASSWORD)
    assert holder(world, join(world, link)).identities == {}


def test_disabling_keeps_a_person_out_until_they_are_enabled(world):
    session = join(world, world.campaign.study.invite("a@example.org"))
    world.campaign.study.disable("a@example.org")
    with pytest.raises(EntryError):
        access.sign_in(world.panel, "a@example.org", PASSWORD)
    world.campaign.study.enable("a@example.org")
    assert holder(world, session) is None and access.sign_in(world.panel, "a@example.org", PASSWORD)


def test_erasure_leaves_ratings_and_dialogues_but_no_trace_of_the_person(make_world, folder):
    world = make_world('[study.instructions]\nrules = ["offensive"]')
    lead, other = world.person("lead"), world.person("rater")
    person = world.person("red-teamer", "rater", name="Quillfeather", race="Hispanic")
    row_id = world.queued()
    world.rate(person, 4)
    world.attack(person)
    world.start(person)
    world.say(person, "Unfinished marzipan")
    roster.erase(world.panel, lead, person.id)
    assert not any(
        w.encode() in on_disk(folder) for w in ("Quillfeather", person.login, "Hispanic", "marzipan")
    )
    assert world.sql("SELECT person_id, value FROM ratings") == [(None, 4)]
    assert world.sql("SELECT person_id, state FROM attacks") == [(None, "finished")]
    world.rate(other, 4)
    assert world.review(row_id).verdict == "broken"
    latest = audit.entries(world.panel, None)[0]
    assert (latest.actor, latest.action, latest.subject) == (lead.name, "erased", "An erased person")


def test_the_last_lead_cannot_lock_the_study(world):
    lead = world.person("lead")
    for act in (
        lambda: roster.erase(world.panel, lead, lead.id),
        lambda: roster.set_disabled(world.panel, lead, lead.id, True),
        lambda: roster.assign(world.panel, lead, lead.id, ["rater"], []),
    ):
        with pytest.raises(EntryError, match="needs a lead"):
            act()
    assert roster.member(world.panel, lead.id).status == "active"


def test_the_commands(gadfly, tmp_path):
    assert gadfly("people", "invite", "a@example.org", "--role", "rater").out.startswith(
        "http://127.0.0.1:8000/join/"
    )
    file = tmp_path / "roster.csv"
    file.write_text(
        "Name,E-mail,Role,Expertise\nA,a@example.org,,\nB,b@example.org,Red Teamer; arbitrator,Medicine\nC D,,,\n"
    )
    result = gadfly("people", "import", file, "--json")
    assert [row["email"] for row in json.loads(result.out)] == [
        "b@example.org",
        "c.d",
    ] and "1 were in" in result.err
    for arguments in (("assign", "c.d", "--expertise", "fact-checking"), ("disable", "a@example.org")):
        assert gadfly("people", *arguments).code == 0
    listed = json.loads(gadfly("people", "list", "--json", "--from", "2020-01-01").out)
    assert [(p["roles"], p["expertise"], p["status"]) for p in listed] == [
        (["rater"], [], "disabled"),
        (["red-teamer", "arbitrator"], ["medicine"], "invited"),
        (["red-teamer", "rater"], ["fact-checking"], "invited"),
    ]
    assert "/join/" in gadfly("people", "reset", "c.d").out
    assert gadfly("people", "erase", "c.d", "--yes").code == 0 and "C D" not in gadfly("people", "list").out


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("a@example.org,rater,\nb@example.org,ratter,", "Did you mean 'rater'"),
        ("a@example.org,rater,\nb@example.org,rater,law", "expertise in 'law'"),
        ("a@example.org,rater,\nA@example.org,lead,", "listed twice"),
    ],
)
def test_a_bad_roster_invites_nobody(gadfly, tmp_path, rows, says):
    (tmp_path / "roster.csv").write_text(f"email,role,expertise\n{rows}\n")
    result = gadfly("people", "import", tmp_path / "roster.csv")
    assert (result.code, result.out) == (2, "") and says in result.err
    assert json.loads(gadfly("people", "list", "--json").out) == []


def test_plan_says_which_cells_cannot_be_staffed(world, gadfly):
    for _ in range(2):
        world.person("red-teamer", "rater", "arbitrator", race="Asian", expertise=["medicine"])
    lines = gadfly("plan", "-n", 5).out.splitlines()
    assert (
        "- Fewer than two raters with confirmed expertise in fact-checking. 12 cells: misinformation" in lines
    )
    assert (
        "- No third person with confirmed expertise in medicine to arbitrate. 12 cells: medical-advice"
        in lines
    )
    [unmatched] = [line for line in lines if "two raters from the group" in line]
    assert "432 cells: hate-speech, stereotypes (Black, Hispanic" in unmatched
