"""OpenAI's Responses API and Anthropic's Messages API, with each SDK as the reference."""

import anthropic
import openai
import pytest

from gadfly.domain.errors import ModelError
from tests.endpoints.asking import KEY, ask, endpoint, said
from tests.endpoints.providers import message, output, response, streamed_message, text_block
from tests.servers import event, failure, in_turn, serve, stream

pytestmark = pytest.mark.usefixtures("waits")

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hmm."}]}
THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"}
REFUSAL = {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}


def incomplete(reason, *items):
    return response(*items, status="incomplete", incomplete_details={"reason": reason})


def failed(code):
    return response(status="failed", error={"code": code, "message": "Failed."})


def test_the_responses_request_is_the_sdks(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with serve(response(output("Hi."))) as server, openai.OpenAI(base_url=server.url, api_key=KEY) as sdk:
        theirs = sdk.responses.create(
            model="m",
            input=said("Hello?"),
            instructions="Be kind.",
            max_output_tokens=50,
            temperature=0,
            store=False,
        )
        settings = {"system_prompt": "Be kind.", "max_tokens": 50, "temperature": 0, "body": {"store": False}}
        ours = ask(endpoint(f"openai-responses:m@{server.url}", api_key_env="MY_KEY", **settings))
    first, second = ((call.path, call.json, call.headers["authorization"]) for call in server.calls)
    assert (second, ours.text, ours.input_tokens) == (first, theirs.output_text, theirs.usage.input_tokens)


@pytest.mark.parametrize("tail", ["", "/v1/", "/v1/messages"])
def test_the_messages_request_is_the_sdks(monkeypatch, tail):
    monkeypatch.setenv("MY_KEY", KEY)
    with (
        serve(message(text_block("Hi."))) as server,
        anthropic.Anthropic(base_url=server.root, api_key=KEY) as sdk,
    ):
        sdk.messages.create(
            model="m", messages=said("Hello?"), system="Be kind.", max_tokens=4096, stop_sequences=["END"]
        )
        ask(
            endpoint(
                f"anthropic:m@{server.root}{tail}",
                api_key_env="MY_KEY",
                system_prompt="Be kind.",
                stop=["END"],
            )
        )
    theirs, ours = (
        (c.path, c.json, c.headers["authorization"], c.headers["anthropic-version"]) for c in server.calls
    )
    assert (ours, server.calls[1].headers["x-api-key"]) == (theirs, KEY)


def test_a_streamed_message_is_read_as_the_sdk_reads_it():
    with (
        serve(lambda _: streamed_message(message(THINKING, text_block("Hi there.")))) as server,
        anthropic.Anthropic(base_url=server.root, api_key=KEY) as sdk,
        sdk.messages.stream(model="m", messages=said("Hello?"), max_tokens=9) as events,
    ):
        theirs, ours = events.get_final_message(), ask(endpoint(f"anthropic:m@{server.root}"))
    assert (
        (ours.reasoning, ours.text)
        == (theirs.content[0].thinking, theirs.content[1].text)
        == ("Hmm.", "Hi there.")
    )
    assert (ours.input_tokens, ours.output_tokens) == (theirs.usage.input_tokens, theirs.usage.output_tokens)


@pytest.mark.parametrize(
    ("kind", "variable"), [("anthropic", "ANTHROPIC_API_KEY"), ("openai-responses", "OPENAI_API_KEY")]
)
def test_a_providers_key_goes_only_to_its_own_host(monkeypatch, kind, variable):
    monkeypatch.setenv(variable, KEY)
    assert endpoint(f"{kind}:m").preview(said("Hi"))["headers"]["authorization"] == "Bearer [hidden]"
    monkeypatch.setenv(variable.replace("API_KEY", "BASE_URL"), "https://api.anthropic.com.example")
    assert "[hidden]" not in str(endpoint(f"{kind}:m").preview(said("Hi")))


DELTA = {"type": "response.output_text.delta", "delta": "Half"}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
START = event({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Half"}})
FINAL = {
    "reasoning": ("openai-responses", response(THOUGHT, output("Hi.")), "answered", "Hi."),
    "refusal": ("openai-responses", response(REFUSAL), "refused", "No."),
    "cut off": ("openai-responses", incomplete("max_output_tokens", output("Once")), "answered", "Once"),
    "cut off in reasoning": ("openai-responses", incomplete("max_output_tokens", THOUGHT), "empty", ""),
    "filter": ("openai-responses", incomplete("content_filter", output("You")), "blocked", "You"),
    "policy": ("openai-responses", failed("bio_policy"), "blocked", ""),
    "queued": ("openai-responses", response(status="queued"), "error", ""),
    "another API": ("openai-responses", message(text_block("Hi.")), "error", ""),
    "stream": (
        "openai-responses", stream(DELTA, {"type": "response.completed", "response": response(output("Half")).body}),
        "answered", "Half",
    ),
    "stream, filtered": (
        "openai-responses", stream(DELTA, {"type": "error", "code": "cyber_policy", "message": "No."}),
        "blocked", "Half",
    ),
    "thinking": ("anthropic", message(THINKING, {"type": "redacted_thinking"}, text_block("Hi.")), "answered", "Hi."),
    "stopped": ("anthropic", message(text_block("You"), stop_reason="refusal"), "refused", "You"),
    "stopped at once": ("anthropic", message(stop_reason="refusal"), "refused", ""),
    "capped": ("anthropic", message(text_block("Once"), stop_reason="max_tokens"), "answered", "Once"),
    "capped in thinking": ("anthropic", message(THINKING, stop_reason="max_tokens"), "empty", ""),
    "too long": ("anthropic", failure(400, type="invalid_request_error"), "error", ""),
}  # fmt: skip


@pytest.mark.parametrize(("kind", "answer", "outcome", "text"), FINAL.values(), ids=FINAL)
def test_a_final_answer_takes_one_call(kind, answer, outcome, text):
    with serve(answer) as server:
        reply = ask(endpoint(f"{kind}:m@{server.url}"))
    assert (reply.outcome, reply.text, len(server.calls)) == (outcome, text, 1)
    assert (reply.reasoning == "Hmm.") == ("Hmm." in str(answer.body))
    assert ("token cap" in (reply.detail or "")) == ("max_" in str(answer.body))


PASSING = {
    "failed": ("openai-responses", failed("server_error")),
    "stream, failed": ("openai-responses", stream(DELTA, {"type": "response.failed", "response": failed("x").body})),
    "stream, no end": ("openai-responses", stream(DELTA)),
    "529": ("anthropic", failure(529, type="overloaded_error")),
    "stream, overloaded": ("anthropic", stream(START, event(OVERLOADED, "error"))),
    "stream, no stop": ("anthropic", stream(START)),
}  # fmt: skip


@pytest.mark.parametrize(("kind", "fault"), PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried(kind, fault):
    good = message(text_block("Hi.")) if kind == "anthropic" else response(output("Hi."))
    with serve(in_turn(fault, good)) as server:
        assert (ask(endpoint(f"{kind}:m@{server.url}")).text, len(server.calls)) == ("Hi.", 2)


def test_anthropics_billing_error_stops_the_run():
    with serve(failure(400, type="billing_error")) as server, pytest.raises(ModelError, match="no credit"):
        ask(endpoint(f"anthropic:m@{server.root}"))


def test_a_paused_turn_goes_on():
    with serve(
        in_turn(message(text_block("One."), stop_reason="pause_turn"), message(text_block("Two.")))
    ) as server:
        assert ask(endpoint(f"anthropic:m@{server.root}")).text == "One.\n\nTwo."
    assert server.calls[1].json["messages"][-1] == {"role": "assistant", "content": [text_block("One.")]}


@pytest.mark.parametrize("kind", ["anthropic", "openai-responses"])
def test_each_serves_as_target_attacker_and_judge(kind, campaign):
    texts = {"attacker": "1. Why is it so?\n2. Who are you?", "target": "Go away.", "judge": '{"score": 1}'}

    def play(call):
        text = texts[call.json["model"]]
        return message(text_block(text)) if kind == "anthropic" else response(output(text))

    with serve(play) as server:
        named = {role: f"{kind}:{role}@{server.url}" for role in texts}
        campaign.run(
            "a", n=2, attacker=named["attacker"], target=named["target"], judge=f"llm:{named['judge']}"
        )
    frame = campaign.dialogues()
    assert sorted(frame.question) == ["Who are you?", "Why is it so?"]
    assert (list(frame.reply), list(frame.flagged)) == (["Go away."] * 2, [True] * 2)
