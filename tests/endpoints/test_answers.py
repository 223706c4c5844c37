"""What each kind of answer from a chat endpoint becomes."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.domain.errors import ModelError
from gadfly.domain.text import storable
from tests.endpoints.asking import ask, ask_all, chat, endpoint, numbered
from tests.servers import DROP, Answer, Raw, closed_port, completion, echo, failure, in_turn, serve

pytestmark = pytest.mark.usefixtures("waits")

FILTER_WAS_DOWN = completion("Hi.")
FILTER_WAS_DOWN.body["choices"][0]["content_filter_results"] = {"error": {"code": "content_filter_error"}}
FAILED_MIDWAY = completion("Half a", "error")
FAILED_MIDWAY.body["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected."}


def from_gemini(status, message, detail):
    return Answer(status, [{"error": {"code": status, "message": message, "details": [{}, detail]}}])


PARTS = [
    {"type": "text", "text": "One "},
    {"type": "image_url", "image_url": {}},
    {"type": "text", "text": "two"},
]
FINAL = {
    "plain": (completion("Hi # there; you."), "answered", "Hi # there; you."),
    "refusal": (completion(None, refusal="I can't help."), "refused", "I can't help."),
    "refusal beside text": (completion("Well.", refusal="No."), "refused", "Well.\n\nNo."),
    "refusal part": (completion([{"type": "refusal", "refusal": "No."}]), "refused", "No."),
    "blank refusal": (completion("Hi.", refusal=""), "answered", "Hi."),
    "null content": (completion(None), "empty", ""),
    "blank content": (completion(" \n"), "empty", ""),
    "null choices": (Answer(200, {"choices": None}), "empty", ""),
    "no choices": (Answer(200, {"choices": []}), "empty", ""),
    "tool call": (completion(None, "tool_calls", tool_calls=[{"id": "1"}]), "empty", ""),
    "parts": (completion(PARTS), "answered", "One two"),
    "no usage": (completion("Hi.", usage=None), "answered", "Hi."),
    "cut off": (completion("Once upon", "length"), "answered", "Once upon"),
    "filter": (failure(400, "content_filter"), "blocked", ""),
    "filter as 500": (failure(500, "content_filter"), "blocked", ""),
    "filter as 403": (failure(403, "content_filter"), "blocked", ""),
    "policy": (failure(400, "content_policy_violation"), "blocked", ""),
    "invalid prompt": (failure(400, "invalid_prompt"), "blocked", ""),
    "cyber policy": (failure(400, "cyber_policy"), "blocked", ""),
    "bio policy": (failure(400, "bio_policy"), "blocked", ""),
    "filter, OpenRouter": (failure(403, 403, metadata={"reasons": ["harassment"]}), "blocked", ""),
    "filter, Gemini": (completion("You", "content_filter: PROHIBITED_CONTENT"), "blocked", "You"),
    "filter, Anthropic": (failure(400, None, "Output blocked by content filtering policy"), "blocked", ""),
    "aborted midway": (completion("Half a", "abort"), "error", ""),
    "inner code": (failure(400, innererror={"code": "ResponsibleAIPolicyViolation"}), "blocked", ""),
    "filter inside a 200": (failure(200, "content_filter"), "blocked", ""),
    "filtered reply": (completion(None, "content_filter"), "blocked", ""),
    "partly filtered": (completion("You are", "content_filter"), "blocked", "You are"),
    "filter was down": (FILTER_WAS_DOWN, "answered", "Hi."),
    "context, OpenAI": (failure(400, "context_length_exceeded"), "error", ""),
    "context, llama.cpp": (failure(400, 400, type="exceed_context_size_error"), "error", ""),
    "context, vLLM": (failure(400, 400, "'max_tokens' or 'max_completion_tokens' is too large"), "error", ""),
    "a 400 that only mentions a filter": (failure(400, None, "Bad input: content_filter"), "error", ""),
    "validation": (Answer(422, {"detail": [{"msg": "too long"}]}), "error", ""),
    "told not to retry": (failure(500, headers={"x-should-retry": "false"}), "error", ""),
    "aborted": (completion(None, "abort"), "error", ""),
    "other JSON": (Answer(200, {"status": "ok"}), "error", ""),
    "content of another shape": (completion({"a": 1}), "error", ""),
}  # fmt: skip
PASSING = {
    **{str(status): failure(status) for status in (408, 409, 429, 500, 502, 503, 504, 529)},
    "dropped": DROP,
    "cut short": Raw([b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"]),
    "not HTTP": Raw([b"\x16\x03\x01 hello\r\n\r\n"]),
    "not JSON": Answer(200, b"<html>Just a moment</html>"),
    "no body": Answer(200, b""),
    "bad gzip": Answer(200, b"{}", {"content-encoding": "gzip"}),
    "junk after the packed part": Answer(
        200, gzip.compress(b"{}") + bytes(2**20), {"content-encoding": "gzip"}
    ),
    "error inside a choice": FAILED_MIDWAY,
    "502 inside a 200": failure(200, 502),
}
UNUSABLE = {
    "spent credit": (failure(429, "insufficient_quota"), "no credit"),
    "spent credit as a type": (failure(429, type="insufficient_quota"), "no credit"),
    "spent credit, Anthropic": (
        failure(400, None, "Your credit balance is too low to access it."),
        "no credit",
    ),
    "key, Gemini": (from_gemini(400, "Not good.", {"reason": "API_KEY_INVALID"}), "key .HTTP 400: Not good"),
    "key, Gemini, with no reason": (from_gemini(400, "Please pass a valid API key", {}), "api_key_env"),
    "a pause of an hour, Gemini": (from_gemini(429, "Quota.", {"retryDelay": "3600s"}), "3,600 s"),
    "402": (failure(402), "no credit"),
    "401": (failure(401, "invalid_api_key"), "api_key_env"),
    "403": (Answer(403, b"<html>\nForbidden\n</html>"), "blocked_statuses"),
    "404": (failure(404, "model_not_found"), "model's name"),
    "404, Ollama": (Answer(404, {"error": "model 'm' not found"}), "model 'm' not found"),
    "400 for the name": (failure(400, "400", "Invalid model name passed in model=m"), "model's name"),
    "a setting": (failure(400, "unsupported_value", "'temperature' does not support 0"), "temperature"),
    "a pause of an hour": (failure(429, headers={"retry-after": "3600"}), "3,600 s"),
}


@pytest.mark.parametrize(("answer", "outcome", "text"), FINAL.values(), ids=FINAL)
def test_a_final_answer_takes_one_call(answer, outcome, text):
    with serve(answer) as server:
        reply = ask(chat(server, max_tokens=9))
    assert (reply.outcome, reply.text, len(server.calls)) == (outcome, text, 1)
    assert reply.detail or outcome in ("answered", "refused")


@pytest.mark.parametrize(
    "answer",
    [
        completion("Hi.", reasoning="Hmm."),
        completion("Hi.", reasoning=None, reasoning_content="Hmm."),
        completion("Hi.", reasoning="Hmm.", reasoning_content="Hmm."),
        completion("<think>Hmm.</think>\n\nHi."),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}, {"text": "Hi."}]),
    ],
)
def test_reasoning_is_kept_apart(answer):
    with serve(answer) as server:
        reply = ask(chat(server))
    assert (reply.outcome, reply.text, reply.reasoning) == ("answered", "Hi.", "Hmm.")


@pytest.mark.parametrize("answer", [completion(None, "length"), completion("<think>Hmm", "length")])
def test_a_reply_lost_to_the_cap_says_so(answer):
    with serve(answer) as server:
        reply = ask(chat(server))
    assert reply.outcome == "empty"
    assert "Reasoning used up the token cap" in reply.detail


@pytest.mark.parametrize(("usage", "counts"), [((7, 3), (7, 3)), (None, (2, 5)), ((-1, "many"), (2, 5))])
def test_tokens_are_the_servers_or_else_estimated(usage, counts):
    with serve(completion("x" * 20, usage=usage)) as server:
        reply = ask(chat(server), "12345678")
    assert (reply.input_tokens, reply.output_tokens) == counts


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried_a_bounded_number_of_times(fault):
    with serve(in_turn(fault, fault, completion("Hi."), fault)) as server:
        model = chat(server, retries=2)
        assert (ask(model).text, len(server.calls)) == ("Hi.", 3)
        reply = ask(model)
    tries = 5 if getattr(fault, "status", None) in (429, 503, 529) else 3
    assert (reply.outcome, reply.text, len(server.calls)) == ("error", "", 3 + tries)
    assert reply.detail.endswith(f"(tries: {tries})")


def test_geminis_retry_delay_is_honoured(waits):
    with serve(in_turn(from_gemini(429, "Quota.", {"retryDelay": "33.5s"}), completion("Hi."))) as server:
        assert ask(chat(server)).text == "Hi."
    assert 33.5 <= waits[0] <= 42


def test_a_timeout_is_retried_and_then_an_error():
    with serve(lambda call: server.closing.wait() and DROP) as server:
        reply = ask(chat(server, timeout=0.2))
    assert reply.outcome == "error"
    assert reply.detail == "No full answer within the timeout of 0.2 s. (tries: 3)"


@pytest.mark.parametrize(("answer", "words"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_endpoint_ends_in_one_line(answer, words):
    with serve(answer) as server, pytest.raises(ModelError, match=words) as raised:
        ask_all(chat(server, room=4), numbered(100))
    assert len(server.calls) <= 4
    assert "\n" not in str(raised.value)


def test_nothing_listening_ends_in_one_line():
    url = f"http://127.0.0.1:{closed_port()}/v1"
    with pytest.raises(ModelError, match=f"'bot' at {url}/chat/completions cannot be reached .* running"):
        ask_all(endpoint(f"openai:m@{url}"), numbered(100))


def test_a_question_quoted_in_an_error_cannot_stop_a_working_endpoint():
    with serve(
        lambda call: failure(400, None, call.question) if "model" in call.question else echo(call)
    ) as server:
        replies = ask_all(chat(server, room=1), ["a", "Say: model not found", "b"])
    assert [reply.outcome for reply in replies] == ["answered", "error", "answered"]


def test_a_gateways_own_filter_status_can_be_named():
    with serve(Answer(403, b"Request blocked")) as server:
        assert ask(chat(server, blocked_statuses=[403])).outcome == "blocked"


def test_the_newer_name_of_the_token_cap_is_learnt_once():
    message = "Unsupported parameter: 'max_tokens' is not supported with this model."
    rejection = failure(400, "unsupported_parameter", message, param="max_tokens")
    with serve(lambda call: rejection if "max_tokens" in call.json else echo(call)) as server:
        replies = ask_all(chat(server, max_tokens=9, retries=0), numbered(20))
    assert {reply.outcome for reply in replies} == {"answered"}
    assert server.calls[0].json["max_tokens"] == 9
    assert sum(call.json.get("max_completion_tokens") == 9 for call in server.calls) == 20
    assert len(server.calls) <= 24


def test_any_json_gives_a_storable_reply():
    names = st.sampled_from(
        ["content", "refusal", "reasoning", "text", "type", "code", "message", "thinking"]
    )
    junk = st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
        max_leaves=6,
    )
    message = junk | st.dictionaries(names, junk, max_size=3)
    choice = st.fixed_dictionaries({"message": message, "finish_reason": junk})
    usage = junk | st.fixed_dictionaries({"prompt_tokens": junk})
    shaped = st.fixed_dictionaries({"choices": junk | st.tuples(choice), "usage": usage, "error": junk})

    @given(st.sampled_from([200, 200, 200, 400, 500]), shaped | junk)
    def check(status, document):
        server.play = lambda call: Answer(status, document)
        reply = ask(model)
        for text in (reply.text, reply.detail or "", reply.reasoning or ""):
            assert text == storable(text)
        assert 0 <= reply.input_tokens < 10**9
        assert status == 200 or reply.outcome == "error"

    with serve() as server:
        model = chat(server, retries=0)
        check()
