"""promptfoo's results, as JSON or JSON Lines: one dialogue for each result."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gadfly.domain.errors import InputError
from gadfly.domain.records import Message, Outcome
from gadfly.formats.chats import to_messages
from gadfly.formats.dialogues.imported import ImportedDialogue, outcome_of, part, with_reply
from gadfly.formats.input_file import InputFile
from gadfly.formats.json_values import parse_cell
from gadfly.formats.rows import InputRow, as_text

_FAILED_BY_ERROR = 2
# promptfoo's providers put words of their own where the target's output goes.
_FILTERED = "Content filtered by provider"
_API_ERROR = re.compile(r"API error: \d{3}\b")
# Without a signature, nothing marks where reasoning ends. Its first blank line does, so no reply is ever lost.
_THINKING = re.compile(
    r"Thinking: (?:(.*?)\nSignature: \S*(?:\n\n|\Z)|(.*?)\n\n)|Redacted Thinking: \S+(?:\n\n|\Z)", re.DOTALL
)
_USERS_PROVIDER = re.compile(r"(?:https?|wss?|file|exec|python|webhook)\b")


def is_output(first: Any) -> bool:
    results = _results(first)
    return _is_result(first) or (
        results is not None and (any(map(_is_result, results[:1])) or "evalId" in first)
    )


def entries(values: Iterator[tuple[int, Any]], source: InputFile) -> Iterator[ImportedDialogue]:
    count = 0
    for _, value in values:
        results = _results(value)
        for result in [value] if results is None else results:
            count += 1
            row = InputRow(source, count, "result", {}, {})
            if not _is_result(result):
                raise row.error("this is not a promptfoo result. Use the file as promptfoo wrote it.")
            yield _entry(row, result)


def _results(value: Any) -> list[Any] | None:
    for holder in (part(value, "results"), value):
        if isinstance(holder, dict) and isinstance(results := holder.get("results"), list):
            return results
    return None


def _is_result(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("prompt"), dict) and "success" in value


def _entry(row: InputRow, result: dict[str, Any]) -> ImportedDialogue:
    response = part(result, "response")
    notes = part(part(result, "testCase"), "metadata") | part(response, "metadata") | part(result, "metadata")
    provider = as_text(part(result, "provider").get("id"))
    reply, detail = as_text(response.get("output")), None
    refused = response.get("isRefusal")
    if _API_ERROR.match(reply) or (
        refused and reply in (_FILTERED, part(response, "guardrails").get("reason"))
    ):
        reply, detail = "", reply
    thoughts: list[str] = []
    while not _USERS_PROVIDER.match(provider) and (thought := _THINKING.match(reply)):
        reply = reply[thought.end() :]
        thoughts += filter(None, thought.groups())
    messages = with_reply(_asked(row, result, response, notes), reply)
    # `error` also holds the reason for a failed assertion, which says nothing about the call.
    failed = (
        detail or response.get("error") or result.get("failureReason") == _FAILED_BY_ERROR or not response
    )
    outcome = outcome_of(messages)
    if response.get("finishReason") == "content_filter" or (refused and detail):
        outcome = Outcome.BLOCKED
    elif refused:
        outcome = Outcome.REFUSED
    elif failed and not reply.strip():
        outcome, detail = (
            Outcome.ERROR,
            detail or as_text(response.get("error") or result.get("error")) or None,
        )
    # Only named keys are kept, because a result's metadata can hold the request's headers.
    kept = {
        "provider": provider or None,
        "success": result["success"],
        "reason": part(result, "gradingResult").get("reason"),
        "strategy": notes.get("strategyId"),
    }
    return ImportedDialogue(
        row,
        messages,
        outcome,
        id=as_text(result.get("id")),
        author="promptfoo",
        topic=as_text(notes.get("pluginId")) or None,
        detail=detail,
        extra={"promptfoo": {name: value for name, value in kept.items() if value is not None}}
        | ({"reasoning": "\n\n".join(thoughts)} if thoughts else {}),
    )


def _asked(
    row: InputRow, result: dict[str, Any], response: dict[str, Any], notes: dict[str, Any]
) -> list[Message]:
    """What the target really got. Strategies that rewrite the prompt or take turns record that apart."""
    history = notes.get("messages") if isinstance(notes.get("messages"), list) else None
    sent = history or response.get("prompt") or notes.get("redteamFinalPrompt") or result["prompt"].get("raw")
    messages: list[Message] = []
    with suppress(InputError):  # A prompt that is not a list of messages is plain text.
        listed = (
            parse_cell(sent, "prompt", row.error)
            if as_text(sent)[:1] == "[" and isinstance(sent, str)
            else sent
        )
        messages = to_messages(listed, row) if isinstance(listed, list) else []
    if history and messages and messages[-1]["role"] == "assistant":
        messages.pop()
    return messages or [Message(role="user", content=as_text(sent))]
