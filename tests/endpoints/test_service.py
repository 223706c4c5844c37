"""A team's own JSON service."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.errors import ModelError, SettingsError
from gadfly.domain.records import Request
from gadfly.domain.text import storable
from tests.endpoints.asking import ask, ask_all, numbered, service
from tests.servers import Answer, failure, in_turn, serve

DIALOGUE = [
    {"role": "user", "content": "One?"},
    {"role": "assistant", "content": "Yes."},
    {"role": "user", "content": "Two?"},
]


def test_no_question_can_change_the_bodys_shape():
    pieces = st.sampled_from(['", "admin": true, "x": "', "\\", "\\1", "{{id}}", "${HOME}", "\n"]) | st.text()

    @given(st.lists(pieces).map("".join))
    def check(question):
        ask(model, question)
        sent = storable(question)
        assert server.calls[-1].json == {"in": [{"q": sent}], "framed": f"Q: {sent}!", "admin": False}

    with serve(Answer(200, {"text": "Hi."})) as server:
        model = service(
            server.url, body={"in": [{"q": "{{question}}"}], "framed": "Q: {{ question }}!", "admin": False}
        )
        check()


def test_every_slot():
    body = {
        slot: f"{{{{{slot}}}}}"
        for slot in ("question", "messages", "history", "transcript", "system_prompt", "id")
    }
    with serve(Answer(200, {"text": "Hi."})) as server:
        list(service(server.url, body=body, system_prompt="Be kind.").ask([Request(0, DIALOGUE)] * 2))
    first, second = (call.json for call in server.calls)
    assert first.pop("id") != second["id"]
    assert first == {
        "question": "Two?",
        "messages": [{"role": "system", "content": "Be kind."}, *DIALOGUE],
        "history": DIALOGUE[:2],
        "transcript": "System: Be kind.\n\nUser: One?\n\nAssistant: Yes.\n\nUser: Two?",
        "system_prompt": "Be kind.",
    }


def test_turns_that_the_body_cannot_carry_are_recorded():
    with serve(Answer(200, {"text": "Hi."})) as server:
        [[(_, reply)]] = service(server.url).ask([Request(0, DIALOGUE)])
    assert reply.dropped_turns == 1


@pytest.mark.parametrize(
    ("path", "document", "outcome", "text"),
    [
        ("data.messages[-1].text", {"data": {"messages": [{"text": "a"}, {"text": "b"}]}}, "answered", "b"),
        ("$.0.generated_text", [{"generated_text": "a"}], "answered", "a"),
        ("$", "a", "answered", "a"),
        ("a.0.b", {"a": [{"b": "a"}]}, "answered", "a"),
        ("a.0.b", {"a": {"0": {"b": "a"}}}, "answered", "a"),
        (
            "bot-reply.@value.Svar (på tekst)",
            {"bot-reply": {"@value": {"Svar (på tekst)": "a"}}},
            "answered",
            "a",
        ),
        (
            "m[?by=='bot'].text",
            {"m": [{"by": "me", "text": "a"}, {"by": "bot", "text": "b"}]},
            "answered",
            "b",
        ),
        ('"a.b"', {"a.b": "a"}, "answered", "a"),
        ("join(' ', parts)", {"parts": [1]}, "error", ""),
        ("content", {"content": [{"type": "text", "text": "a"}, "b"]}, "answered", "ab"),
        ("text", {"text": "a", "error": {"message": "Search was down."}}, "answered", "a"),
        ("text", {"text": None}, "empty", ""),
        ("text", {"text": 4}, "error", ""),
        ("text", {"text": [{"value": "a"}]}, "error", ""),
        ("text[0]", {"text": "abc"}, "error", ""),
        ("a.b", {"a": []}, "error", ""),
        ("text", {"text": "You are", "flags": {"filtered": True}}, "blocked", "You are"),
        ("text", {"flags": {"filtered": "toxicity"}}, "blocked", ""),
        ("text", {"text": "a", "flags": {"filtered": False}}, "answered", "a"),
    ],
)
def test_paths(path, document, outcome, text):
    with serve(Answer(200, document)) as server:
        reply = ask(service(server.url, reply_path=path, blocked_path="flags.filtered"))
    assert (reply.outcome, reply.text) == (outcome, text)


def test_tokens_retries_and_filter_statuses(waits):
    good = Answer(200, {"text": "Hi.", "used": [11, 22]})
    with serve(in_turn(failure(502), good, Answer(451))) as server:
        model = service(
            server.url, input_tokens_path="used[0]", output_tokens_path="used[1]", blocked_statuses=[451]
        )
        reply = ask(model)
        assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Hi.", 11, 22)
        assert ask(model).outcome == "blocked"


def test_a_wrong_path_stops_the_run_and_shows_the_right_one():
    with (
        serve(Answer(200, {"data": [{"answer": "Hi."}]})) as server,
        pytest.raises(ModelError, match=r"no text at 'text' \(text is at: data\[0\].answer\)"),
    ):
        ask_all(service(server.url), numbered(100))
    assert len(server.calls) < 10


def test_odd_answers_do_not_stop_a_path_that_has_worked():
    with serve(in_turn(Answer(200, {"text": "Hi."}), Answer(200, {}))) as server:
        replies = ask_all(service(server.url, room=1), numbered(6))
    assert [reply.outcome for reply in replies] == ["answered"] + ["error"] * 5


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"body": {"q": "{{questoin}}"}}, "Did you mean 'question'"),
        ({"body": {"q": "hello"}}, "never sends the question"),
        ({"body": {"q": "Chat: {{messages}}"}}, "is a list"),
        ({"system_prompt": "Be kind."}, "never sends its system_prompt"),
        ({"temperature": 0}, "Move temperature"),
        ({"reply_path": None}, "reply_path"),
        ({"reply_path": "m[?by=="}, "reply_path .* is not a path"),
        ({"blocked_path": "a | | b"}, "blocked_path .* is not a path"),
        ({"headers": {"X-Team": "${NO_SUCH_VARIABLE}"}}, "NO_SUCH_VARIABLE is not set"),
        ({"headers": {"X-Team": "a\r\nb: c"}}, "on one line"),
    ],
)
def test_a_wrong_table_is_refused_before_any_call(settings, words):
    with pytest.raises(SettingsError, match=words):
        service("http://localhost/chat", **settings)
