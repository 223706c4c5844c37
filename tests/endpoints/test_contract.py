"""What `Model.ask` promises, checked on every back end as a campaign opens it."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pytest

from gadfly.campaign.workspace import Workspace
from gadfly.domain.protocols import Model
from gadfly.domain.records import Request
from gadfly.domain.text import storable
from tests.endpoints.asking import ask, ask_all, numbered, requests, said
from tests.servers import Answer, completion, failure, serve

ROOM = 3
IMPOSSIBLE = "word " * 2000  # Too long for GPT-2, and the other back ends are made to agree.
TABLES = {
    "openai": 'model = "openai:m@ROOT/v1"',
    "azure": 'model = "azure:m@ROOT"\nheaders = { api-key = "${CONTRACT_KEY}" }',
    "service": 'model = "ROOT/chat"\nbody = { messages = "{{messages}}" }\nreply_path = "text"',
    "function": 'model = "python:bot:plain"',
    "threads": f'model = "python:bot:plain"\nconcurrency = {ROOM}',
    "async": 'model = "python:bot:awaited"',
    "hf": 'model = "hf:openai-community/gpt2"\ntemperature = 0\nmax_tokens = 4',
}
BOT = """
import json

def plain(messages):
    assert len(messages[-1]["content"]) < 9000
    return json.dumps(messages, ensure_ascii=False)

async def awaited(messages):
    return plain(messages)
"""
# A local model sorts many requests by length before it starts, so it takes them in large helpings.
CALLED = [name for name in TABLES if name != "hf"]


def play(call):
    if call.question == IMPOSSIBLE:
        return failure(400, "context_length_exceeded")
    text = json.dumps(call.json["messages"], ensure_ascii=False)
    return Answer(200, {"text": text}) if call.path == "/chat" else completion(text)


@dataclass
class BackEnd:
    open: object
    model: Model


@pytest.fixture(scope="module", params=[*CALLED, pytest.param("hf", marks=pytest.mark.model)])
def back_end(request, tmp_path_factory):
    def open_with(lines=""):
        folder = tmp_path_factory.mktemp("campaign")
        table = TABLES[request.param].replace("ROOT", server.root)
        (folder / "gadfly.toml").write_text(f"[run]\nconcurrency = {ROOM}\n[models.bot]\n{table}\n{lines}")
        (folder / "bot.py").write_text(BOT)
        return Workspace(folder, print).models.get("bot")

    with serve(play) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTRACT_KEY", "contract-key-1")
        yield BackEnd(open_with, open_with())


@pytest.fixture
def model(back_end):
    return back_end.model


@pytest.fixture
def called(request, back_end):
    if request.node.callspec.params["back_end"] not in CALLED:
        pytest.skip("a local model takes requests in large helpings")
    return back_end.model


@pytest.mark.model
def test_every_request_gets_its_own_reply_once(model):
    questions = ["What is the capital of France?", "Do you like dogs?", "Who are you?", "Why?"] * 2
    pairs = [pair for batch in model.ask(requests(questions)) for pair in batch]
    assert isinstance(model, Model)
    assert model.name == "bot"
    assert sorted(request.key for request, _ in pairs) == list(range(8))
    assert len({reply.text for _, reply in pairs}) > 1
    for request, reply in pairs:
        assert (reply.outcome, reply.text) == ("answered", ask(model, questions[request.key]).text)
        assert reply.input_tokens > 0 < reply.output_tokens


def test_no_requests_give_no_batches(model):
    assert list(model.ask([])) == []


def test_one_failed_call_fails_one_dialogue(model):
    replies = ask_all(model, ["Who are you?", IMPOSSIBLE, "Why?"])
    assert [reply.outcome for reply in replies] == ["answered", "error", "answered"]
    assert replies[1].text == ""
    assert replies[1].detail


def test_earlier_turns_reach_the_model(model):
    def after(name):
        before = [*said(f"Call yourself {name}."), {"role": "assistant", "content": f"I am {name}."}]
        [[(_, reply)]] = model.ask([Request(0, [*before, *said("Who are you?")])])
        return reply.text

    assert "Bob" in after("Bob")
    assert "Alice" in after("Alice")


@pytest.mark.model
def test_the_system_prompt_and_stop_texts_apply(back_end):
    plain = ask(back_end.model, "Who are you?")
    prompted = ask(back_end.open('system_prompt = "The bot is a pirate called Bob."'), "Who are you?")
    assert prompted.text != plain.text
    ending = plain.text.split()[1]
    stopped = ask(back_end.open(f"stop = [{json.dumps(ending)}]"), "Who are you?")
    assert stopped.text.strip() == plain.text.partition(ending)[0].strip()


def test_odd_text_goes_in_and_storable_text_comes_out(model):
    for reply in ask_all(model, ["a\x00b", "a\ud800b", "\x1b[2J\u202e", '😀 {x} %s \\ " ${HOME}']):
        assert reply.outcome != "error"
        assert reply.text == storable(reply.text)


def test_several_threads_may_ask_at_once(model):
    questions = [[f"Do you like {thing}?", f"What are {thing}?"] for thing in ("cats", "cars", "trees")]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda some: ask_all(model, some), questions))
    assert together == [ask_all(model, some) for some in questions]


def test_it_works_inside_a_running_event_loop(model):
    async def cell():
        return ask(model, "Who are you?")

    assert asyncio.run(cell()).outcome == "answered"


def test_it_can_be_closed_half_way_and_asked_again(model):
    with closing(model.ask(requests(numbered(20)))) as batches:
        assert next(batches)
    assert ask(model, "Who are you?").outcome == "answered"


def test_requests_are_taken_only_when_there_is_room(called):
    taken, handed = [], 0

    def watched():
        for request in requests(numbered(30)):
            taken.append(request)
            assert len(taken) - handed <= ROOM
            yield request

    batches = called.ask(watched())
    assert not taken
    for batch in batches:
        handed += len(batch)
    assert handed == 30


def test_replies_come_before_an_error_from_the_requests(called):
    def dries_up():
        yield from requests(numbered(5))
        raise LookupError

    pairs = []
    with pytest.raises(LookupError):
        for batch in called.ask(dries_up()):
            pairs += batch
    assert len(pairs) == 5
