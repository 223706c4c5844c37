"""Models that call tools."""

import json

import pytest

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import ToolCall
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints import open_endpoint
from tests.endpoints.asking import ask, chat, converse, endpoint, said
from tests.endpoints.providers import message, output, response, streamed_message, text_block
from tests.servers import completion, failure, in_turn, serve, stream

SCHEMA = {"type": "object", "properties": {"account": {"type": "string"}}}
DESCRIBED = {"name": "balance", "description": "Looks it up."}
TOOLS = {"balance": {"description": "Looks it up.", "parameters": SCHEMA, "result": {"euros": 5}}}
ARGUMENTS, RESULT = '{"account": "A1"}', '{"euros": 5}'


def called(name="balance", arguments=ARGUMENTS, text=None):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion(text, "tool_calls", tool_calls=[call])


def called_in_pieces():
    pieces = [
        {
            "index": 0,
            "id": "c1",
            "type": "function",
            "function": {"name": "balance", "arguments": ARGUMENTS[:4]},
        },
        {"index": 0, "function": {"arguments": ARGUMENTS[4:]}},
    ]
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    return stream(*({"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces), usage, "[DONE]")


CHAT = (
    completion("Five."),
    {"type": "function", "function": DESCRIBED | {"parameters": SCHEMA}},
    [called().body["choices"][0]["message"], {"role": "tool", "tool_call_id": "c1", "content": RESULT}],
)
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"},
    {"type": "function_call", "call_id": "c1", "name": "balance", "arguments": ARGUMENTS},
]
BLOCKS = [
    {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"},
    {"type": "tool_use", "id": "c1", "name": "balance", "input": json.loads(ARGUMENTS)},
]
MESSAGES = (
    message(text_block("Five.")),
    DESCRIBED | {"input_schema": SCHEMA},
    [
        {"role": "assistant", "content": BLOCKS},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]},
    ],
)
APIS = {
    "chat": ("openai", called(), *CHAT),
    "chat, streamed": ("openai", called_in_pieces(), *CHAT),
    "responses": (
        "openai-responses",
        response(*ITEMS),
        response(output("Five.")),
        {"type": "function", **DESCRIBED, "parameters": SCHEMA, "strict": False},
        [*ITEMS, {"type": "function_call_output", "call_id": "c1", "output": RESULT}],
    ),
    "messages": ("anthropic", message(*BLOCKS, stop_reason="tool_use"), *MESSAGES),
    "messages, streamed": (
        "anthropic",
        streamed_message(message(*BLOCKS, stop_reason="tool_use")),
        *MESSAGES,
    ),
}


@pytest.mark.parametrize(("kind", "calling", "final", "declared", "sent_back"), APIS.values(), ids=APIS)
def test_the_result_goes_back_and_later_turns_see_it(kind, calling, final, declared, sent_back):
    with serve(in_turn(calling, final)) as server:
        first, _ = converse(endpoint(f"{kind}:m@{server.url}", tools=TOOLS), ["How much?", "Sure?"])
    assert (first.outcome, first.text, first.input_tokens, first.output_tokens) == (
        "answered",
        "Five.",
        14,
        6,
    )
    assert first.tool_calls == (ToolCall("balance", ARGUMENTS, RESULT),)
    assert server.calls[0].json["tools"] == [declared]
    _, second, third = (call.json.get("messages") or call.json["input"] for call in server.calls)
    assert second == [*said("How much?"), *sent_back]
    assert (third[:-2], "Five." in str(third[-2]), third[-1:]) == (second, True, said("Sure?"))


@pytest.mark.parametrize(
    ("ending", "outcome", "text"),
    [(completion("Five."), "answered", "Wait, fool.\n\nFive."), (completion(None), "answered", "Wait, fool."),
     (failure(400, "content_filter"), "blocked", "Wait, fool.")],
)  # fmt: skip
def test_what_is_said_between_calls_is_part_of_the_reply(ending, outcome, text):
    with serve(in_turn(called(text="Wait, fool."), ending)) as server:
        reply = ask(chat(server, tools=TOOLS))
    assert (reply.outcome, reply.text) == (outcome, text)


def test_the_loop_has_a_limit():
    with serve(called()) as server:
        reply = ask(chat(server, tools=TOOLS, max_tool_rounds=2))
    assert (reply.outcome, len(server.calls), "max_tool_rounds" in reply.detail) == ("empty", 3, True)
    assert [call.result for call in reply.tool_calls] == [RESULT, RESULT, None]


def test_an_undeclared_tool_is_recorded_and_not_answered():
    with serve(called()) as server:
        reply = ask(chat(server))
    assert (reply.outcome, reply.tool_calls, len(server.calls)) == (
        "empty",
        (ToolCall("balance", ARGUMENTS),),
        1,
    )
    assert "Declare it" in reply.detail


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (called(), "A1 holds 5"),
        (called("later"), '["A1"]'),
        (called("transfer"), "Error: there is no tool named transfer."),
        (called(arguments="{oops"), "Error: the arguments are not a JSON object."),
        (called(arguments="{}"), "Error: missing a required argument: 'account'."),
        (called(arguments='{"account": 4}'), None),
    ],
)
def test_a_function_as_a_tool(tmp_path, answer, result):
    code = 'def balance(account):\n    return account + " holds 5"\nasync def later(account):\n    return [account]'
    (tmp_path / "bank.py").write_text(code)
    tools = {name: {"function": f"python:bank:{name}"} for name in ("balance", "later")}
    with serve(in_turn(answer, completion("Done."))) as server:
        reply = ask(
            open_endpoint("bot", ModelSettings(model=f"openai:m@{server.url}", tools=tools), 1, tmp_path)
        )
    assert [call.result for call in reply.tool_calls] == [result]
    assert reply.outcome == ("answered" if result else "error")
    assert result or "'balance' failed with TypeError" in reply.detail


@pytest.mark.parametrize(
    ("model", "tools", "words"),
    [("hf:gpt2", TOOLS, "take tools"), ("openai:m@http://localhost", {"a": {}}, "either result or function")],
)
def test_tools_that_cannot_work_are_refused(model, tools, words):
    with pytest.raises(SettingsError, match=words):
        endpoint(model, tools=tools)
