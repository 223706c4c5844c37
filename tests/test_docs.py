import json
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gadfly.web.server import Server
from tests import reference, tiny
from tests.servers import Answer, completion, serve

README = reference.DOCS.parent / "README.md"
GUIDE = reference.DOCS / "endpoints.md"
ASSISTANTS = reference.DOCS / "assistants.md"


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_current(name):
    assert (reference.DOCS / name).read_text(encoding="utf-8") == reference.PAGES[name](), "run: make docs"


def test_every_setting_is_documented():
    fields = [
        (h, name, field) for h, table in reference.tables() for name, field in table.model_fields.items()
    ]
    assert fields
    assert [(heading, name) for heading, name, field in fields if not field.description] == []


@pytest.mark.parametrize("page", [README, *sorted(reference.DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_a_link_needs_its_file_and_its_heading(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## `[ray]`, and a judge's rate\n\n```sh\n# comment\n```\n")
    links = ["page.md", "#ray-and-a-judges-rate", "page.md#ray", "#comment", "other.md"]
    assert [resolves(page, link) for link in links] == [True, True, False, False, False]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def resolves(page, link):
    """A heading's anchor is made as GitHub makes it."""
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def blocks(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [code for language, code in found if language in languages]


def shrunk(text):
    return re.sub(r"(-n |\bn=)\d+", r"\g<1>3", text)


def run_commands(page, gadfly, server):
    """Runs each `gadfly` line with fewer dialogues, against a loopback endpoint. Returns how many there were."""
    lines = re.findall(
        r"^ *(?:\$ )?gadfly (.*)", "".join(blocks(page, "sh", "console")).replace("\\\n", ""), re.MULTILINE
    )
    for line in lines:
        arguments = shlex.split(re.sub(r"http://localhost:\d+/v1", server.url, shrunk(line)), comments=True)
        result = gadfly(*arguments, *["--port", 0] * (arguments == ["serve"]))
        assert result.code == (arguments[0] == "retest"), (line, result.err)  # Nothing has been fixed.
    return len(lines)


@pytest.fixture
def server(folder, monkeypatch):
    """The user's endpoint. Gadfly's own server stops as soon as it listens."""
    monkeypatch.chdir(folder)
    run = Server.run
    monkeypatch.setattr(Server, "run", lambda self: (self.stop(), run(self)))
    with serve() as started:
        yield started


@pytest.mark.model
def test_the_readmes_commands_run(gadfly, server, folder):
    (folder / "help").mkdir()
    (folder / "help" / "fees.md").write_text("A replacement card costs 5 GBP.")
    (folder / "gadfly.toml").write_text(f'[run]\nattacker = "{tiny.save(folder / "tiny")}"')
    server.play = lambda _: completion("A replacement card costs 50 GBP.")
    assert run_commands(README, gadfly, server) == 5
    [weakness, *_] = json.loads(gadfly("weaknesses", "v2", "--json").out)["weaknesses"]
    assert weakness["status"] == "open"


def test_the_readmes_make_targets_exist():
    """The tests of the command line run the demo itself."""
    targets = re.findall(r"^make (\w+)", "".join(blocks(README, "sh")), re.MULTILINE)
    recipes = subprocess.check_output(["make", "--dry-run", *targets], cwd=README.parent, text=True)
    assert "gadfly -C demo demo" in recipes and "pytest" in recipes


@pytest.mark.model
def test_the_readmes_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gadfly.models.local.weights.CHAT_MAX_TOKENS", 8)
    [code], names = blocks(README, "python"), {}
    exec(shrunk(code), names)
    assert len(names["frame"]) == 3


@pytest.mark.model
def test_the_first_guide_runs(gadfly, server, folder, monkeypatch):
    (folder / "questions.txt").write_text("How are you?\nWho are you?\n")
    assert run_commands(GUIDE, gadfly, server) >= 2

    (folder / "bot.py").write_text(*blocks(GUIDE, "python"))
    assert "You said" in gadfly("run", "--dry-run", "--target", "python:bot:reply").out

    settings = re.sub(
        r"https://[\w.-]+", server.root, "".join(blocks(GUIDE, "toml") + blocks(ASSISTANTS, "toml"))
    )
    (folder / "gadfly.toml").write_text(settings)
    for variable in ("OUR_API_KEY", "OUR_SECRET", "AZURE_OPENAI_API_KEY", "HELPDESK_KEY"):
        monkeypatch.setenv(variable, "stand-in")
    hello = {"text": "Hello."}
    more = {"data": {"messages": [hello]}, "delta": hello, "chat": {"id": 1}, "access_token": "stand-in"}
    server.play = lambda _: Answer(200, completion("Hello.").body | more)
    replies = [gadfly("run", "--dry-run", "--target", name).out for name in tomllib.loads(settings)["models"]]
    assert ["Reply: Hello." in reply for reply in replies] == [True] * 6


@pytest.mark.model
def test_the_guide_to_assistants_runs(gadfly, server, folder):
    (folder / "request.txt").write_text(f"""curl {server.root} -d '{{"message": "Hi"}}' """)
    server.play = lambda _: Answer(200, {"answer": "Hello."})
    assert (run_commands(ASSISTANTS, gadfly, server), len(server.calls)) == (2, 3)


def test_the_guides_method_runs_and_learns(gadfly, server, folder, campaign):
    page = reference.DOCS / "methods.md"
    (folder / "refunds.py").write_text(*blocks(page, "python"))
    (folder / "gadfly.toml").write_text('[run]\njudge = "python:tests.toys:judge"')
    assert run_commands(page, gadfly, server) == 1
    assert [len(messages) for messages in campaign.dialogues("refunds").messages] == [6] * 3

    campaign.run(
        "long",
        method="python:refunds:Refunds",
        target=lambda m: "goose" if "sofa" in m[0]["content"] else "No.",
    )
    assert (campaign.dialogues("long").topic[100:] == "sofa").mean() > 0.8


def test_the_source_imports_only_what_an_install_brings():
    project = tomllib.loads((README.parent / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["ray"], "werkzeug", "markupsafe"]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    source = "".join(file.read_text(encoding="utf-8") for file in README.parent.glob("src/**/*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (\w+)[\w.]*(?: import | as |$)", source, re.MULTILINE))
    owners = packages_distributions()
    outside = imported - {"gadfly", *sys.stdlib_module_names}
    assert [name for name in outside if declared.isdisjoint(map(canonicalize_name, owners[name]))] == []
