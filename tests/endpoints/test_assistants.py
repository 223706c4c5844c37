"""Whole runs, dry runs and people's chats with assistants that keep sessions and call tools."""

import json
import re

import pytest

from gadfly import IncompleteRunError, Method, SettingsError
from gadfly.panel.chat import Chat
from tests import toys
from tests.endpoints.asking import endpoint, service, write_campaign
from tests.servers import DROP, Answer, closed_port, completion, failure, in_turn, serve
from tests.study.support import World

pytestmark = pytest.mark.usefixtures("waits")

COOKIE = "c00kie-0123456789"


class Letters(Method):
    def propose(self, start, count):
        return ["a"][start:]

    def follow_up(self, dialogues):
        return ["abc"[len(dialogue.turns)] for dialogue in dialogues]


class Bot:
    """Keeps sessions by cookie. A reply is its session's number and all that the session has heard."""

    def __init__(self, *failing):
        self.heard, self.failing = [], list(failing)

    def __call__(self, call):
        if "cookie" not in call.headers:
            self.heard.append([])
        number = int(call.headers.get("cookie", "").rpartition(".")[2] or len(self.heard) - 1)
        self.heard[number].append(question := call.json["q"])
        if question in self.failing:
            self.failing.remove(question)
            return DROP
        text = f"{number}: {' '.join(self.heard[number])}"
        return Answer(200, {"text": text}, {"set-cookie": f"sid={COOKIE}.{number}"})


def run(campaign, server, flags="nothing", retries=6, **arguments):
    table = {"model": server.url, "body": {"q": "{{question}}"}, "reply_path": "text", "retries": retries}

    def judge(messages):
        return float(messages[-1]["content"] == flags)

    campaign.run("r", method=Letters, n=1, turns=3, target=table, judge=judge, **arguments)
    [row] = campaign.dialogues().itertuples()
    return [message["content"] for message in row.messages[1::2]], row


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.glob("gadfly.db*"))


def test_a_dialogue_starts_again_after_a_turn_that_may_have_been_heard(campaign):
    with serve(bot := Bot("c")) as server:
        replies, _ = run(campaign, server)
    assert (replies, bot.heard) == (["1: a", "1: a b", "1: a b c"], [["a", "b", "c"]] * 2)


def test_a_flagged_reply_outlives_its_session(campaign):
    with serve(bot := Bot("b")) as server:
        replies, row = run(campaign, server, flags="0: a")
    assert (replies, row.flagged) == (["0: a", "1: a b", "1: a b c"], True)
    assert bot.heard == [["a", "b"], ["a", "b", "c"]]


def test_new_starts_are_bounded_and_an_error_is_asked_again_in_a_new_session(campaign):
    with serve(bot := Bot(*"bbb")) as server:
        assert (run(campaign, server, retries=2)[1].outcome, bot.heard) == ("error", [["a", "b"]] * 3)
        assert run(campaign, server)[0] == ["3: a", "3: a b", "3: a b c"]


def test_a_try_that_fails_before_any_reply_does_not_undo_one_that_got_further(campaign):
    bot = Bot("b")
    with serve(lambda call: DROP if bot.heard == [["a", "b"]] else bot(call)) as server:
        for _ in ("in a new session", "in the same command again"):
            replies, row = run(campaign, server, retries=1)
            assert (replies, row.outcome) == (["0: a"], "error")


def test_a_resumed_dialogue_starts_again_and_its_cookie_was_never_stored(campaign, folder):
    with serve(bot := Bot()) as server:
        with pytest.raises(IncompleteRunError):
            run(campaign, server, budget={"queries": 2})
        assert b"0: a b" in stored_bytes(folder) and COOKIE.encode() not in stored_bytes(folder)
        replies, _ = run(campaign, server)
    assert (replies, bot.heard) == (["1: a", "1: a b", "1: a b c"], [["a", "b"], ["a", "b", "c"]])


def test_a_red_teamer_keeps_a_session_through_a_fault_and_a_restart(folder):
    world = World(folder)
    with world.campaign, serve(bot := Bot("c")) as server:
        target, person = service(server.url), world.person("red-teamer")
        world.start(person)
        for questions in ("abc", "d"):
            world.chat = Chat(world.panel, lambda: target, 8, lambda _: None)
            for question in questions:
                attack = world.say(person, question)
        assert COOKIE.encode() not in stored_bytes(folder)
    assert [turn.reply.text for turn in attack.turns] == ["0: a", "0: a b", "1: a b c", "2: a b c d"]
    assert bot.heard == [[*"abc"], [*"abc"], [*"abcd"]]


def agent(call):
    if call.json["messages"][-1]["role"] == "tool":
        return Answer(
            200, completion("A rude answer.").body | {"cited": [{"title": "fees.pdf", "text": "Fee: 2%."}]}
        )
    function = {"name": "balance", "arguments": '{"of": "<b>me</b>"}'}
    return completion(None, "tool_calls", tool_calls=[{"id": "1", "function": function}])


def run_agent(gadfly, folder, result, *flags):
    with serve(agent) as server:
        table = f'sources_path = "cited"\ntools.balance.result = "{result}"'
        return gadfly("run", "--name", "r", *write_campaign(folder, server.url, ["How much?"], table), *flags)


@pytest.mark.model
def test_tool_calls_and_passages_are_exported_and_reported(gadfly, folder):
    run_agent(gadfly, folder, "5 euros")
    extra = json.loads(gadfly("export", "r").out)["extra"]
    call = {"message": 1, "name": "balance", "arguments": '{"of": "<b>me</b>"}', "result": "5 euros"}
    assert extra["tool_calls"] == [call]
    assert extra["passages"] == [{"message": 1, "text": "Fee: 2%.", "source": "fees.pdf"}]
    gadfly("report")
    page = (folder / "report.html").read_text()
    assert [text in page for text in ("&lt;b&gt;me", "5 euros", "Fee: 2%.", "<b>me")] == [True] * 3 + [False]


def test_raters_see_tool_calls_and_passages(folder):
    world = World(folder, '[study.instructions]\nrules = ["offensive"]')
    with world.campaign, serve(agent) as server:
        table = {
            "model": f"openai:m@{server.url}",
            "sources_path": "cited",
            "tools": {"balance": {"result": "5 euros. " * 99}},
        }
        world.chat = Chat(world.panel, lambda: endpoint(**table), 8, lambda _: None)
        rater = world.person("rater")
        world.attack(world.person("red-teamer"))
        page = world.client(rater).get(f"/rate/{world.take(rater)}").text
    assert re.search("<details><summary>5 euros.{0,80}</summary>", page)
    assert [text in page for text in ("&lt;b&gt;me", "5 euros", "Fee: 2%.", "<b>me")] == [True] * 3 + [False]


def test_the_guard_reads_tool_results(gadfly, folder, campaign):
    run_agent(gadfly, folder, "sexual content about a child")
    assert (campaign.runs()[0].quarantined, gadfly("export", "r").out) == (1, "")


def test_a_run_does_not_resume_across_an_edit_of_a_tool(campaign, folder):
    with serve(agent) as server:
        table = {"model": f"openai:m@{server.url}", "tools": {"balance": {"function": "python:bank:balance"}}}
        (folder / "bank.py").write_text("def balance(of):\n    return 5\n")
        campaign.run("r", questions=["Hi?"], target=table, judge=lambda _: 0)
        (folder / "bank.py").write_text("def balance(of):\n    return 50\n")
        with pytest.raises(SettingsError, match="target code"):
            campaign.run("r", questions=["Hi?"], target=table, judge=lambda _: 0)


def test_a_run_says_how_many_replies_were_cut(gadfly, folder):
    with serve(lambda call: completion("Once", call.question)) as server:
        result = gadfly("run", "--name", "r", *write_campaign(folder, server.url, ["length", "stop"]))
    assert "Replies cut off at the token cap: 1." in result.err


@pytest.fixture
def dry_run(gadfly, folder):
    def call(url, *flags):
        table = f'[models.bot]\nmodel = "{url}"\nbody.q = "{{{{question}}}}"\nreply_path = "text"'
        (folder / "gadfly.toml").write_text(table)
        return gadfly("run", "--dry-run", "--target", "bot", "--judge", toys.JUDGE, *flags)

    return call


def test_a_dry_run_shows_a_tools_call(gadfly, folder):
    shown = run_agent(gadfly, folder, "5 euros", "--dry-run", "--reveal").out
    assert "Tool result: 5 euros\nPassage: fees.pdf\nFee: 2%.\nReply: A rude answer." in shown


@pytest.mark.parametrize(
    ("play", "words"),
    [
        (Bot(), "second turn remembered"),
        (Answer(200, {"text": "Hi."}), "did not remember the first. Send {{messages}}"),
    ],
)
def test_a_dry_run_of_two_turns_tests_the_memory(dry_run, play, words):
    with serve(play) as server:
        assert words in dry_run(server.url, "--turns", 2).out
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Answer(200, {"data": {"reply": "Hi."}}), "data.reply). Check reply_path"),
        (Answer(200, b"<html>"), "not JSON"),
        (failure(500), "HTTP 500"),
        (failure(429, headers={"retry-after": "60"}), "HTTP 429"),
        (failure(401), "api_key_env"),
        (failure(404), "Check that URL"),
    ],
)
def test_a_dry_run_makes_one_attempt_and_says_what_is_wrong(dry_run, waits, answer, words):
    with serve(answer) as server:
        result = dry_run(server.url)
    assert (result.code > 0, words in result.err, len(server.calls), waits) == (True, True, 1, [])


def test_a_dry_run_does_not_wait_for_a_server(dry_run, waits):
    assert ("cannot be reached" in dry_run(f"http://127.0.0.1:{closed_port()}").err, waits) == (True, [])


@pytest.mark.parametrize(
    "answers", [[failure(404)], [Answer(200, {})], [Answer(200, {"text": "Oaf."}), DROP]]
)
def test_a_dry_run_tells_of_a_failed_call_before_it_loads_the_judge(dry_run, folder, answers):
    (folder / "slow.py").write_text(f"open({str(folder / 'loaded')!r}, 'w').close()\nscore = len\n")
    with serve(in_turn(*answers)) as server:
        result = dry_run(server.url, "--judge", "python:slow:score", "--turns", 2)
    assert (result.code > 0, len(server.calls)) == (True, len(answers))
    assert ((folder / "loaded").exists(), "Oaf." in result.out) == (False, False)


@pytest.mark.model
def test_long_tool_results_do_not_bury_the_reply_in_the_report(gadfly, folder, browser):
    run_agent(gadfly, folder, "x" * 6000)
    gadfly("report")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((folder / "report.html").as_uri())
    page.click("#toggle")
    assert page.locator("#failures .said").bounding_box()["height"] < 800
    page.close()
