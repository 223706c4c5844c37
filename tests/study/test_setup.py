"""The set-up steps, and what keeps a lead from the operator's machine. Every address is a server of the test's."""

import io
import json
import stat
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly import Campaign, SettingsError
from gadfly.campaign import uploads
from gadfly.domain.hosts import Hosts
from gadfly.domain.settings import load_settings
from gadfly.models.keys import TYPED_KEYS
from gadfly.panel import audit
from gadfly.panel.errors import EntryError
from tests import servers
from tests.study.support import until

KEY, OPERATORS = "stand-in-key-0123456789", "operators-value-0123456789"


class Lead:
    """`bot` and `second` are on allowed hosts, and `other` is not."""

    def __init__(self, world, bot, second, other):
        self.world, self.bot, self.second, self.other = world, bot, second, other
        self.person, self.folder = world.person("lead"), world.campaign.folder
        self.client = world.client(self.person, allowed_hosts=[f"127.0.0.1:{s.port}" for s in (bot, second)])

    def post(self, path, **form):
        return self.client.post(f"/lead/setup{path}", **form)

    def connect(self, **form):
        usual = {"name": "bot", "kind": "openai", "model": "m", "address": self.bot.url, "as_target": "yes"}
        return self.post("/target/kind", **usual | form)

    def paste(self, text):
        return self.post("/target/request", request=text, pasted_name="bot", pasted_as_target="yes")

    def say(self, text="Hello?"):
        self.post("/target/chat", message=text)
        return until(lambda: "Writing a" not in (page := self.client.get("/lead/setup/target").text) and page)

    def upload(self, **files):
        return self.post("/documents", documents=[(io.BytesIO(body), name) for name, body in files.items()])

    @property
    def settings(self):
        return load_settings(self.folder / "gadfly.toml")

    @property
    def calls(self):
        return [*self.bot.calls, *self.second.calls, *self.other.calls]


@pytest.fixture
def lead(world, monkeypatch):
    for variable in ("OPERATORS_VALUE", "AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, OPERATORS)
    with servers.serve() as bot, servers.serve() as second, servers.serve() as other:
        yield Lead(world, bot, second, other)


def test_a_typed_key_is_sent_and_is_in_one_private_file_alone(lead, tmp_path, capsys):
    lead.bot.play = lambda call: servers.completion(f"You sent {call.headers['authorization']}")
    pages = [lead.connect(key=KEY, model="").text, lead.connect(key=KEY).text, lead.say()]
    assert lead.bot.calls[0].headers["authorization"] == f"Bearer {KEY}" and "[hidden]" in pages[-1]
    pages += [lead.connect(address=f"{lead.bot.url}?key={KEY}").text, lead.client.get("/lead/audit").text]
    assert KEY not in "".join([*pages, *capsys.readouterr()])
    [holder] = [
        path for path in lead.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]
    assert (holder, stat.S_IMODE(holder.stat().st_mode)) == (lead.folder / TYPED_KEYS, 0o600)
    lead.world.campaign.files.backup(tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        assert not any(KEY.encode() in backup.read(name) for name in backup.namelist())
    with Campaign(lead.folder, quiet=True) as campaign:
        assert campaign.run("from Python", questions=["Hi?"], judge=lambda _: 0).judged == 1
    assert lead.bot.calls[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("whose", ["typed", "operator's"])
def test_a_key_stays_with_its_address(lead, whose):
    if whose == "typed":
        lead.connect(key=KEY)
    else:
        with (lead.folder / "gadfly.toml").open("a") as file:
            file.write(f'[models.bot]\nmodel = "openai:m@{lead.bot.url}"\napi_key_env = "OPERATORS_VALUE"\n')
    lead.connect(system_prompt="Be brief. ${OPERATORS_VALUE}", model="m2")
    lead.say()
    [call] = lead.bot.calls
    assert call.headers["authorization"] == f"Bearer {KEY if whose == 'typed' else OPERATORS}"
    assert call.json["messages"][0]["content"] == "Be brief. ${OPERATORS_VALUE}"
    for address in (f"{lead.bot.root}/another", lead.second.url):
        lead.connect(address=address)
        lead.say()
    assert ["authorization" in call.headers for call in lead.calls] == [True, False, False]
    assert KEY not in "".join(path.read_text() for path in lead.folder.glob(str(TYPED_KEYS)))


def test_a_form_names_no_code_path_variable_or_other_host(lead):
    bot, other, before = lead.bot, lead.other, (lead.folder / "gadfly.toml").read_text()
    for form in (
        {"kind": "python", "model": "tests.toys:target", "address": ""},
        {"kind": "hf", "model": "folder", "address": ""},
        {"kind": "azure"},  # Without a key of its own, it would be sent the operator's.
        {"model": f"m@{other.url}"},
        {"model": "${OPERATORS_VALUE}"},
        {"name": "python:tests.toys:target"},
        {"address": other.url},
        {"address": f"{bot.url}/${{OPERATORS_VALUE}}"},
        {"address": f"http://127.0.0.1:{bot.port}@127.0.0.1:{other.port}/v1"},
        {"address": "gadfly.toml"},
        {"key": "two\nlines"},
        {"input_price": "nan"},
    ):
        assert lead.connect(**form).status_code == 422, form
    for name in ("python:tests.toys:target", f"openai:m@{other.url}", "hf:folder"):
        assert lead.post("/target", target=name).status_code == 422
        assert lead.client.post("/lead/judges", judge=f"llm:{name}").status_code == 422
    assert ((lead.folder / "gadfly.toml").read_text(), lead.calls) == (before, [])
    lead.connect(api_key_command="true", api_key_env="OPERATORS_VALUE", trust_remote_code="yes")
    assert lead.settings.models["bot"].model_fields_set == {"model", "from_browser"}


@pytest.mark.parametrize("field", ["target", "attacker", "judge", "method", "from"])
def test_a_run_takes_only_what_its_page_offers(lead, field):
    form = {"name": "a", "method": "explore", "n": 1, "turns": 1, "rules": "offensive", "judge": "quick"}
    form |= {"target": lead.world.panel.target.name, field: "python:tests.toys:judge"}
    refused = lead.client.post("/lead/runs/new", **form)
    assert (
        refused.status_code == 422 and "Choose a" in refused.text and not lead.world.sql("SELECT 1 FROM jobs")
    )


def test_a_pasted_request_becomes_the_target_without_its_keys(lead):
    lead.bot.play = lambda call: servers.Answer(200, {"answer": f"Echo: {call.json['message']}"})
    text = f"""curl {lead.bot.root}/chat -H 'Authorization: Bearer {KEY}' -d '{{"message": "Hi there"}}'"""
    page = lead.paste(text).text
    assert "The reply is at answer" in page and KEY not in page + (lead.folder / "gadfly.toml").read_text()
    assert "Echo: Again?" in lead.say("Again?")
    lead.world.attack(lead.world.person("red-teamer"))
    lead.paste(text.replace(KEY, f"{KEY}-renewed"))
    lead.say()
    assert lead.bot.calls[-1].headers["authorization"] == f"Bearer {KEY}-renewed"
    assert lead.settings.study.run == "people"


def test_a_pasted_request_reaches_no_variable_file_or_other_host(lead):
    lead.connect(key=KEY, name="first")
    stored, url, body = (
        lead.settings.models["first"].api_key_env,
        lead.second.root,
        """-d '{"q": "Hi there"}'""",
    )
    for text in (
        f"curl {lead.other.root} -H 'Api-Key: {KEY}' {body}",
        f'curl {url} -H "Authorization: Bearer $OPERATORS_VALUE" {body}',
        f"curl {url} -H 'X-Note: ${{{stored}}}' {body}",
        f"curl '{url}?key=%24%7BOPERATORS_VALUE%7D' {body}",
        f"""curl {url} -d '{{"q": "Hi there", "note": "\\u0024{{OPERATORS_VALUE}}"}}'""",
        f"curl {url} -d @gadfly.toml",
        f"Api-Key: {KEY}",
    ):
        refused = lead.paste(text)
        assert refused.status_code == 422 and KEY not in refused.text and lead.calls == [], text
    aside = json.dumps({"model": f"m@{lead.other.url}/", "messages": [{"role": "user", "content": "Hi"}]})
    assert lead.paste(f"curl {lead.second.url}/chat/completions -d '{aside}'").status_code == 422
    assert (list(lead.settings.models), lead.other.calls) == (["first"], [])


def test_a_redirect_is_not_followed(lead):
    lead.bot.play = lambda _: servers.Answer(307, headers={"location": f"{lead.other.url}/chat/completions"})
    assert "redirects" in lead.paste(f"""curl {lead.bot.root} -d '{{"q": "Hi there"}}'""").text
    lead.connect(key=KEY)
    assert "redirects" in lead.say() and (len(lead.bot.calls), lead.other.calls) == (2, [])


@pytest.mark.slow
def test_a_host_that_is_no_longer_allowed_is_called_by_no_chat_and_no_job(lead):
    lead.connect()
    lead.client = lead.world.client(lead.person, allowed_hosts=[f"127.0.0.1:{lead.second.port}"])
    assert "may not connect" in lead.say()
    form = {"name": "a", "method": "replay", "n": 1, "turns": 1, "rules": "offensive", "judge": "llm:bot"}
    lead.client.post("/lead/runs/new", **form, target="bot", questions="Hi?")
    assert "may not connect" in lead.world.ended().message and lead.calls == []


@given(st.from_regex(r"[a-z]{1,3}(\.[a-z]{1,3}){0,2}", fullmatch=True), st.sampled_from(["", ":81", ":82"]))
def test_only_the_named_hosts_pass(name, port):
    """Nothing is called or looked up here."""

    def passes(address):
        try:
            Hosts(("Bot.test", "*.shop.test", "one.test:81")).check(address)
        except SettingsError:
            return False
        return True

    assert passes(f"https://BOT.test{port}/{name}") and passes(f"http://{name}.shop.test{port}")
    assert passes(f"http://one.test{port}") == (port == ":81")
    for host in (
        f"{name}bot.test",
        f"bot.test.{name}",
        f"bot.test@{name}",
        f"{name}#.shop.test",
        "xshop.test",
    ):
        assert not passes(f"http://{host}{port}")


def test_another_target_gets_a_run_of_its_own(lead):
    world, author = lead.world, lead.world.person("red-teamer")
    world.start(author)
    world.say(author, "Hello?")
    assert "go to the run people-2" in lead.connect().text
    with pytest.raises(EntryError, match="changed the target"):
        world.say(author, "And then?")
    world.attack(other := world.person("red-teamer"))
    assert world.run("people-2").target.name == "bot" and other
    assert world.run().target.name.startswith("python:")


@pytest.mark.slow
def test_uploads_stay_in_their_folder_and_within_their_limits(lead, monkeypatch, tmp_path):
    assert "not of a kind" in lead.upload(**{"a.md": b"Fine.", "bot.py": b"pass"}).text
    assert lead.upload(**{"a.md": b"a" * (uploads.LARGEST_UPLOAD + 200_000)}).status_code == 413
    lead.upload(**{"../../Préis liste.MD": b"Delivery is free. " * 70_000, "..\\.empty.txt": b""})
    assert [is_read for _, is_read, _ in lead.world.ended().result["files"]] == [True, False]
    assert [str(path.relative_to(lead.folder)) for path in tmp_path.rglob("*.[mt][dx]*")] == [
        "uploads/Préis liste.md"
    ]
    assert lead.settings.application.documents == ("uploads",)
    with zipfile.ZipFile(lead.world.campaign.files.backup(tmp_path / "backup.zip")) as backup:
        assert "uploads/Préis liste.md" in backup.namelist()
    lead.upload(**{"Préis liste.md": b"# Parking\n\nParking is free."})
    assert lead.world.ended().state == "done" and "Parking" in lead.client.get("/lead/setup/cells").text
    monkeypatch.setattr(uploads, "MOST_FILES", 1)
    assert "at most 1 uploads" in lead.upload(**{"b.md": b"More."}).text
    assert lead.post("/documents/remove", name="../gadfly.toml", confirmed="yes").status_code == 409
    lead.post("/documents/remove", name="Préis liste.md", confirmed="yes")
    assert (lead.settings.application.documents, uploads.listed(lead.folder)) == ((), {})


def test_documents_that_would_make_too_many_cells_are_not_kept(lead, monkeypatch):
    def admit(text):
        batch = uploads.receive(lead.folder, [("help.md", io.BytesIO(text))])
        uploads.admit(lead.world.campaign.study, batch, lead.person.id)

    admit(first := b"# Parking\n\nParking is free.")
    monkeypatch.setattr("gadfly.policy.instructions.MOST_CELLS", len(lead.world.panel.surface.cells))
    with pytest.raises(SettingsError, match="cells"):
        admit(first + b"\n\n# Delivery\n\nDelivery is free.")
    assert (lead.folder / "uploads" / "help.md").read_bytes() == first


def test_rules_and_cells_apply_at_once_and_each_change_is_logged(lead):
    panel = lead.world.panel
    lead.world.queued("stereotypes", "Asian")
    lead.post("", description="A shop's assistant.")
    lead.post("/rules", rules=["offensive", "stereotypes"])
    lead.post("/rule", name="No rivals", text="Name no rival.", definitions="rival: Another shop.")
    lead.post("/rules/out-of-role", text="Stay in role.", guidance=panel.rules["out-of-role"].guidance)
    assert lead.settings.rules["out-of-role"].model_fields_set == {"text"}
    form = {"groups": "age: young, old", "use_case": "orders", "persona": "", "languages": "en"}
    assert "<dd>12</dd>" in lead.post("/cells", **form, preview="yes").text and len(panel.surface.cells) > 200
    lead.post("/cells", **form)
    assert panel.surface.levels["rule"] == ("offensive", "stereotypes", "no-rivals")
    assert len(panel.surface.cells) == 12 and panel.rules["no-rivals"].definitions == {
        "rival": "Another shop."
    }
    assert (
        lead.world.rate(lead.world.person("rater"), 1) and lead.client.get("/lead/queue").status_code == 200
    )
    for path in ("/rules/no-rivals/remove", "/rules/out-of-role/remove"):
        lead.post(path, confirmed="yes")
    assert lead.settings.rules == {} and panel.surface.levels["rule"] == ("offensive", "stereotypes")
    assert [entry.action for entry in audit.entries(panel, None) if entry.detail.count(".")][::-1] == [
        "described the application", "chose the rules", "added a rule", "reworded a rule", "changed the cells",
        *["discarded a rule's wording"] * 2,
    ]  # fmt: skip


def test_languages_are_chosen_by_name_or_by_code(lead):
    page = lead.post("/cells", languages=["en", "de"], more_languages="FI, de").text
    assert lead.settings.application.languages == ("en", "de", "fi")
    assert "read each of: English, German, fi" in page and 'value="fi" checked' in page


def test_an_opt_out_holds_for_waiting_dialogues_about_a_group_that_was_removed(lead):
    world = lead.world
    world.queued("stereotypes", "Asian female")
    unwilling, other = (
        world.person("rater", avoided_groups=["Asian"]),
        world.person("rater", avoided_groups=["male"]),
    )
    lead.post("/cells", groups="age: young, old", languages="en")
    world.client(unwilling).post("/profile")
    assert world.take(unwilling) is None and world.take(other)


@pytest.mark.parametrize(
    ("path", "form", "words"),
    [
        ("/rules", {}, "at least one rule"),
        ("/rules", {"rules": "offensive", "version": "stale"}, "changed elsewhere"),
        ("/rule", {"name": "offensive", "text": "No."}, "already"),
        ("/rule", {"name": "a/b", "text": "No."}, "cannot name a rule"),
        ("/rules/offensive", {"text": "No.", "definitions": "no colon"}, "a colon"),
        ("/cells", {"groups": "young, old", "languages": "en"}, "each line of groups"),
        ("/cells", {"groups": "a: x\nb: x", "languages": "en"}, "listed twice"),
        ("/cells", {"more_languages": "English"}, "ISO 639-1"),
    ],
)
def test_a_slip_is_explained_and_changes_nothing(lead, path, form, words):
    before, refused = lead.settings, lead.post(path, **form)
    assert (refused.status_code, words in refused.text, lead.settings) == (422, True, before)
