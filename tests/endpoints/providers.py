"""Answers in the forms of OpenAI's Responses API and Anthropic's Messages API."""

import json

from tests.servers import Answer, event, stream

USAGE = {"input_tokens": 7, "output_tokens": 3}


def output(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def response(*items, **fields):
    body = {"id": "resp_1", "object": "response", "status": "completed", "error": None, "usage": USAGE}
    return Answer(200, body | {"output": list(items)} | fields)


def text_block(text):
    return {"type": "text", "text": text}


def message(*blocks, stop_reason="end_turn"):
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "usage": USAGE}
    return Answer(200, body | {"content": list(blocks), "stop_reason": stop_reason})


def streamed_message(whole):
    """The same message as events, with each block in two pieces."""
    start = whole.body | {"content": [], "stop_reason": None, "usage": USAGE | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(whole.body["content"]):
        if (kind := block["type"]) == "tool_use":
            empty, kind, field, text = {"input": {}}, "input_json", "partial_json", json.dumps(block["input"])
        else:
            empty, field, text = {kind: ""}, kind, block[kind]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        for piece in (text[:2], text[2:]):
            delta = {"type": f"{kind}_delta", field: piece}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole.body["stop_reason"]}
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]
    return stream(*(event(data, data["type"]) for data in events))
