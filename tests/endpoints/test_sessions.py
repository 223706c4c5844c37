"""Services that remember a dialogue themselves."""

import itertools
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Request
from gadfly.domain.text import storable
from tests.endpoints.asking import ask, converse, said, service
from tests.servers import DROP, Answer, failure, in_turn, serve

pytestmark = pytest.mark.usefixtures("waits")

ASKING = {"q": "{{question}}"}
KINDS = {
    "opened": lambda root: {
        "url": root + "/chats/{{session}}/messages", "session": {"url": f"{root}/chats", "id_path": "chat.id"},
    },
    "opened by the first question": lambda root: {
        "url": root + "/chats/{{session}}/messages",
        "session": {"url": f"{root}/chats", "body": ASKING, "id_path": "chat.id"},
    },
    "id in the first reply": lambda root: {
        "url": root, "body": ASKING | {"chat": "{{session}}"}, "session": {"id_path": "chat.id"},
    },
    "id in a header": lambda root: {
        "url": root, "headers": {"X-Chat-Token": "{{session}}"}, "session": {"id_header": "X-Chat"},
    },
    "cookie": lambda root: {"url": f"{root}/cookie"},
    "cookie from a call": lambda root: {"url": f"{root}/cookie", "session": {"url": f"{root}/cookie"}},
    "an id of ours": lambda root: {"url": root, "body": ASKING | {"chat": "{{dialogue}}"}},
}  # fmt: skip
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


class Bot:
    """Replies with all that it has heard in a session. `faults` maps a question to what it answers, once."""

    def __init__(self, **faults):
        self.heard, self.faults, self.numbers = defaultdict(list), faults, itertools.count()

    def __call__(self, call):
        in_path = unquote(call.path.split("/")[2]) if call.path.endswith("/messages") else None
        cookie = call.headers.get("cookie", "").removeprefix("sid=")
        chat = in_path or cookie or call.json.get("chat") or call.headers.get("x-chat-token")
        chat = chat or f"a1/b+c=0123456789/{next(self.numbers)}"
        fault = self.faults.pop(call.json.get("q"), None)
        if "q" in call.json and getattr(fault, "status", None) != 429:
            self.heard[chat].append(call.json["q"])
        headers = {"set-cookie": f"sid={chat}; HttpOnly"} if call.path == "/cookie" else {"x-chat": chat}
        return fault or Answer(
            200, {"text": " ".join(self.heard.get(chat, [])), "chat": {"id": chat}}, headers
        )


@every_kind
def test_each_dialogue_has_its_own_session(kind):
    dialogues = [[f"{turn}{number}" for turn in "abc"] for number in range(24)]
    with serve(bot := Bot()) as server, ThreadPoolExecutor(8) as pool:
        model = service(**kind(server.root), room=8)
        last = list(pool.map(lambda questions: converse(model, questions)[-1], dialogues))
    assert [(reply.text.split(), reply.dropped_turns) for reply in last] == [(d, 0) for d in dialogues]
    assert sorted(bot.heard.values()) == sorted(dialogues)


@every_kind
def test_a_first_turn_is_tried_again_in_a_new_session(kind):
    with serve(bot := Bot(a=DROP)) as server:
        replies = converse(service(**kind(server.root)), "ab")
    assert (replies[-1].text, list(bot.heard.values())) == ("a b", [["a"], ["a", "b"]])


@every_kind
@pytest.mark.parametrize("fault", [DROP, failure(503), failure(404)], ids=["dropped", "503", "expired"])
def test_a_later_turn_that_may_have_been_heard_loses_the_session(kind, fault):
    with serve(bot := Bot(b=fault)) as server:
        _, reply = converse(service(**kind(server.root)), "ab")
    assert (reply.outcome, reply.session_lost, reply.session) == ("error", True, None)
    assert list(bot.heard.values()) == [["a", "b"]]


@every_kind
def test_a_throttled_turn_stays_in_its_session(kind):
    with serve(bot := Bot(b=failure(429))) as server:
        replies = converse(service(**kind(server.root)), "ab")
    assert (replies[-1].text, len(bot.heard)) == ("a b", 1)


def test_earlier_turns_without_their_session_are_asked_again_in_a_new_one():
    messages = [*said("a"), {"role": "assistant", "content": "Old."}, *said("b")]
    with serve(bot := Bot(b=DROP)) as server:
        [[(_, reply)]] = service(**KINDS["an id of ours"](server.root)).ask(
            [Request(0, messages, dialogue="old")]
        )
    assert (reply.text, list(bot.heard.values())) == ("a b", [["a", "b"], ["a", "b"]])
    assert "old" not in bot.heard
    assert "new session" in reply.detail and reply.queries == 2


def test_a_service_that_is_sent_the_history_is_simply_asked_again():
    good = Answer(200, {"text": "Hi."}, {"set-cookie": "balancer=7"})
    with serve(in_turn(good, DROP, good)) as server:
        replies = converse(service(server.url, body={"m": "{{messages}}"}), "ab")
    assert (replies[-1].text, server.calls[-1].headers["cookie"]) == ("Hi.", "balancer=7")


def test_a_dialogues_cookies_join_the_tables_and_are_masked(monkeypatch):
    monkeypatch.setenv("COOKIES", "login=me; sid=old")
    secret = "s3cr3t-0123456789"
    with serve(Answer(200, {"text": f"It is {secret}."}, {"set-cookie": f"sid={secret}"})) as server:
        replies = converse(service(server.url, headers={"Cookie": "${COOKIES}"}), "ab")
    assert server.calls[1].headers["cookie"] == f"login=me; sid={secret}"
    assert [reply.text for reply in replies] == ["It is [hidden]."] * 2


def test_a_cookie_that_is_withdrawn_or_cannot_be_sent_is_dropped():
    cookies = ["a=1", "a=gone; Max-Age=0", "b=\xff", "c=2"]
    with serve(
        in_turn(*(Answer(200, {"text": "Hi."}, {"set-cookie": cookie}) for cookie in cookies))
    ) as server:
        converse(service(server.url), "abcde")
    assert [call.headers.get("cookie") for call in server.calls] == [None, "a=1", None, None, "c=2"]


def test_no_question_can_change_the_url_or_the_headers():
    pieces = st.sampled_from(["/../", "?a=b&", "#", "\r\nX-Admin: 1", "%41", "{{id}}", "${HOME}"]) | st.text()

    @given(st.lists(pieces).map("".join))
    def check(text):
        ask(model, question := f"<{text}>")
        call, sent = server.calls[-1], storable(question)
        url = urlsplit(call.path)
        assert [unquote(part) for part in url.path.split("/")] == ["", "ask", sent]
        assert (parse_qs(url.query), unquote(call.headers["x-q"])) == ({"q": [sent]}, sent)
        assert "x-admin" not in call.headers

    with serve(Answer(200, {"text": "Hi."})) as server:
        model = service(server.root + "/ask/{{question}}?q={{ question }}", headers={"X-Q": "{{question}}"})
        check()


def test_a_wrong_id_path_is_named_before_any_question_is_sent():
    with serve(bot := Bot()) as server:
        session = {"url": f"{server.root}/chats", "id_path": "id"}
        reply = ask(service(server.root + "/chats/{{session}}/messages", session=session))
    assert (reply.outcome, bot.heard) == ("error", {})
    assert "chat.id). Check session.id_path" in reply.detail


@pytest.mark.parametrize(
    ("url", "settings", "words"),
    [
        ("http://localhost/{{session}}", {}, "never gets one"),
        ("http://localhost/{{session}}", {"session": {"id_path": "id"}}, "Set session.url"),
        ("http://localhost", {"session": {"id_path": "id"}}, "never sends its session"),
        ("http://{{question}}.localhost/", {}, "slot in its host"),
        ("http://localhost/{{sesion}}", {}, "Did you mean 'session'"),
        ("http://localhost/?m={{messages}}", {}, "is a list"),
        ("http://localhost", {"session": {"url": "http://localhost/?key=abc123"}}, "VARIABLE"),
        ("openai:m@http://localhost", {"session": {}}, "takes session"),
    ],
)
def test_a_wrong_table_is_refused_before_any_call(url, settings, words):
    with pytest.raises(SettingsError, match=words):
        service(url, **settings)
