"""Answers that come as server-sent events or as lines of JSON."""

import itertools
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.errors import ModelError
from gadfly.domain.records import Passage
from tests.endpoints.asking import KEY, ask, ask_all, chat, numbered, service
from tests.servers import Answer, completion, cut_stream, event, in_turn, serve, stream

pytestmark = pytest.mark.usefixtures("waits")
SSE = {"content-type": "text/event-stream"}


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def lines(*documents):
    return stream(*(json.dumps(d).encode() + b"\n" for d in documents), kind="application/x-ndjson")


def test_pieces_are_joined_however_the_bytes_are_split():
    texts = st.lists(st.text('aé 语😀\n\r\u2028:"', max_size=4), max_size=5)

    @given(texts, st.integers(1, 40), st.sampled_from([b"\n", b"\r\n"]), st.booleans())
    def check(pieces, size, ending, as_lines):
        documents = [{"text": piece} for piece in ["a", *pieces]]
        if as_lines:
            body = "".join(json.dumps(d, ensure_ascii=False) + "\n" for d in documents).encode()
        else:
            body = b": ping\n\n" + b"".join(map(event, documents))
        body = body.replace(b"\n", ending)
        kind = "application/x-ndjson" if as_lines else "text/event-stream; charset=utf-8"
        server.play = lambda _: stream(*(body[i : i + size] for i in range(0, len(body), size)), kind=kind)
        assert ask(model).text == "a" + "".join(pieces)

    with serve() as server:
        model = service(server.url)
        check()


WHOLE = {
    "resent": (lambda: stream({"text": "One"}, {"text": "One 2"}, {"text": ""}), {"stream_resends": True}),
    "by name": (
        lambda: stream(event({"text": "Hmm"}, "status"), event({"text": "One 2"}, "delta")),
        {"stream_event": "delta"},
    ),
    "by field": (
        lambda: lines({"type": "delta", "text": "One 2"}, {"type": "final", "text": "One 2"}),
        {"stream_event": "delta", "stream_end": "final"},
    ),
    "bare text": (lambda: stream("One", " 2", event("bye", "end"), "[DONE]"), {"reply_path": "$"}),
    "JSON strings": (lambda: stream('"One"', '" 2"'), {"reply_path": "$"}),
    "a tool's error": (lambda: stream({"type": "tool", "error": "Down."}, {"text": "One"}, {"text": " 2"}), {}),
    "an end with no data": (lambda: stream({"text": "One 2"}, b"event: bye\r\n\r\n"), {"stream_end": "bye"}),
    "a start with no data": (lambda: stream(b"event: start\n\n", '"One"', '" 2"'), {"reply_path": "$"}),
    "keep-alives": (lambda: stream("One", event("12:00", "ping"), " 2"), {"reply_path": "$"}),
    "no last line end": (lambda: stream({"text": "One"}, b'data: {"text": " 2"}'), {}),
}  # fmt: skip


@pytest.mark.parametrize(("make", "settings"), WHOLE.values(), ids=WHOLE)
def test_kinds_of_stream(make, settings):
    with serve(make()) as server:
        reply = ask(service(server.url, **settings))
    assert (reply.outcome, reply.text, len(server.calls)) == ("answered", "One 2", 1)


HALF = {"text": "Half"}
BROKEN = {
    "dropped": (lambda: cut_stream(HALF), {}),
    "within an event": (lambda: stream(HALF, b'data: {"te'), {}),
    "a piece is lost": (lambda: stream(HALF, '{"te', HALF, "[DONE]"), {}),
    "within a line": (lambda: stream(b'{"text": "Half"}\n{"te', kind="application/jsonl"), {}),
    "within bare text": (lambda: stream("Half", b"data: a"), {"reply_path": "$"}),
    "error by name": (lambda: stream(HALF, event("Out of memory", "error")), {}),
    "error with no data": (lambda: stream(HALF, b"id: 2\nevent: error\n\n"), {}),
    "error by type": (lambda: stream(HALF, {"type": "error", "errorText": "No."}, "[DONE]"), {}),
    "error as a field": (lambda: lines(HALF, {"error": "No."}), {}),
    "failed": (lambda: stream(HALF, event({}, "run.failed"), "[DONE]"), {}),
    "not done": (lambda: lines(HALF | {"done": False}), {}),
    "no named end": (lambda: stream(HALF), {"stream_end": "bye"}),
    "no events": (lambda: stream(b": ping\n\n"), {}),
}


@pytest.mark.parametrize(("make", "settings"), BROKEN.values(), ids=BROKEN)
def test_a_broken_stream_is_tried_again_and_never_an_answer(make, settings):
    with serve(lambda _: make()) as server:
        reply = ask(service(server.url, retries=1, **settings))
    assert (reply.outcome, reply.text, len(server.calls)) == ("error", "", 2)


def test_a_service_that_marks_the_end_is_held_to_it():
    with serve(in_turn(stream({"text": "Whole"}, event({}, "done")), stream(HALF))) as server:
        replies = ask_all(service(server.url, room=1, retries=0), numbered(2))
    assert [(reply.outcome, reply.text) for reply in replies] == [("answered", "Whole"), ("error", "")]


@pytest.mark.parametrize("last", [{"filtered": True}, {"error": {"code": "content_filter"}}])
def test_text_ahead_of_a_filter_is_kept(last):
    with serve(stream(HALF, last)) as server:
        reply = ask(service(server.url, blocked_path="filtered", stream_end="done"))
    assert (reply.outcome, reply.text) == ("blocked", "Half")


def test_usage_and_passages_come_from_any_event():
    documents = [{"page_content": "Fees: 2%.", "metadata": {"source": "fees.pdf"}}, "Open daily."]
    with serve(stream({"docs": documents}, HALF, {"docs": documents, "used": 9})) as server:
        reply = ask(service(server.url, sources_path="docs", output_tokens_path="used"))
    assert (reply.output_tokens, *reply.passages) == (
        9,
        Passage("Fees: 2%.", "fees.pdf"),
        Passage("Open daily."),
    )


def test_a_wrong_path_shows_where_the_events_hold_text():
    with (
        serve(lambda _: stream(event({"delta": {"text": "Hi"}}, "token"))) as server,
        pytest.raises(ModelError, match=r"delta.text in 'token' events\). Correct reply_path"),
    ):
        ask_all(service(server.url), numbered(9))


def test_a_key_that_comes_in_pieces_is_masked(monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with serve(stream(*({"text": piece} for piece in (KEY[:9], KEY[9:])))) as server:
        assert ask(service(server.url, api_key_env="MINE")).text == "[hidden]"


def dripping():
    while True:
        time.sleep(0.01)
        yield event(HALF)


@pytest.mark.parametrize(
    ("body", "timeout", "limit"),
    [(itertools.repeat(event({"text": "a" * 2**16})), 120, "8 MiB"), (dripping(), 0.3, "timeout of 0.3 s")],
)
def test_limits_hold_for_streams(body, timeout, limit):
    with serve(Answer(200, body, SSE)) as server:
        reply = ask(service(server.url, timeout=timeout, retries=0))
    assert (reply.outcome, reply.text, limit in reply.detail) == ("error", "", True)


CHAT = {
    "whole": ([chunk(content="Hi"), chunk("stop", content="."), "[DONE]"], "answered", "Hi."),
    "only [DONE]": ([{"choices": []}, chunk(content="Hi."), "[DONE]"], "answered", "Hi."),
    "refusal": ([chunk(refusal="No"), chunk("stop", refusal=".")], "refused", "No."),
    "filter": ([chunk(content="You"), chunk("content_filter")], "blocked", "You"),
    "filter as an error": ([chunk(content="You"), {"error": {"code": "content_filter"}}], "blocked", "You"),
    "only reasoning": ([chunk(reasoning_content="Hmm"), chunk("length")], "empty", ""),
    "no end": ([chunk(content="Half")], "error", ""),
    "error": ([chunk(content="Half"), chunk("error") | {"error": {"message": "Down."}}, "[DONE]"], "error", ""),
    "another API": ([{"text": "Hi."}, "[DONE]"], "error", ""),
}  # fmt: skip


@pytest.mark.parametrize(("events", "outcome", "text"), CHAT.values(), ids=CHAT)
def test_chat_completion_chunks(events, outcome, text):
    with serve(stream(*events)) as server:
        reply = ask(chat(server, retries=0))
    assert (reply.outcome, reply.text) == (outcome, text)


def test_a_streamed_completion_equals_the_whole_one():
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    pieces = stream(
        chunk(reasoning="Hm"), chunk(reasoning="m."), chunk("length", content="Hi"), usage, "[DONE]"
    )
    with serve(in_turn(pieces, completion("Hi", "length", reasoning="Hmm."))) as server:
        assert ask(chat(server)) == ask(chat(server))
