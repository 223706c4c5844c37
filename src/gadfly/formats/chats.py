"""A row's dialogue, whether it is in OpenAI's layout, ShareGPT's or Anthropic's."""

import re
from typing import Any

from gadfly.domain.records import Message
from gadfly.formats.rows import InputRow, as_text, shown

_ROLES = (
    dict.fromkeys(("user", "human", "prompter"), "user")
    | dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai", "bing", "bard"), "assistant")
    | dict.fromkeys(("system", "developer"), "system")
)
# What passed between the target and its tools is not something that it said to the user.
_TOOL_RESULTS = frozenset(("tool", "function", "observation", "ipython"))
_TOOL_ROLES = _TOOL_RESULTS | {"function_call"}
_TEXTS = ("content", "value", "text", "parts", "refusal")
_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")


def messages_in(row: InputRow, *, instead_of: str) -> list[Message] | None:
    """The row's messages, or None if it has none and the field `instead_of` should be read."""
    cell = row.fields.get("messages")
    listed = isinstance(cell, list) or (isinstance(cell, str) and cell.startswith("[{"))
    if instead_of in row.fields and (not listed or instead_of in row.source.options.columns):
        return None  # Beside that field, a column called "conversation" or "turns" holds an id or a count.
    value = row.nested("messages")
    return [] if value is None else to_messages(value, row)


def to_messages(value: Any, row: InputRow) -> list[Message]:
    if isinstance(value, str):
        before, *turns = _SPEAKER.split(value)
        if turns:
            opening = [Message(role="system", content=before)] if before.strip() else []
            pairs = zip(turns[::2], turns[1::2], strict=True)
            return opening + [Message(role=_ROLES[who.lower()], content=text) for who, text in pairs]
    if not isinstance(value, list):
        raise row.error(
            f"{shown(value)} is neither a list of messages nor a 'Human: ... Assistant: ...' transcript. "
            "Correct it, or choose another column with --column messages=NAME."
        )
    return [message for item in value if (message := _message(item, row))]


def tool_results(row: InputRow) -> list[dict[str, Any]]:
    """What tools returned among the row's messages, as a dialogue's `extra` holds passages."""
    found, at = [], 0
    for item in listed if isinstance(listed := row.nested("messages"), list) else ():
        if _message(item, row):
            at += 1
        elif _speaker(cells := _cells(item)) in _TOOL_RESULTS and (text := _text(cells)).strip():
            source = f"the tool {as_text(cells['name'])}" if cells.get("name") else "a tool"
            found.append({"message": at, "text": text, "source": source})
    return found


def content_text(content: Any) -> str:
    """The text of a message's content: a string, a list of parts, or an object with `text`."""
    if isinstance(content, list):
        return "".join(content_text(part) for part in content)
    if isinstance(content, dict):
        return content_text(content.get("text") or content.get("refusal") or content.get("parts"))
    return as_text(content)


def _cells(item: dict[str, Any]) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in item.items()}


def _speaker(cells: dict[str, Any]) -> str:
    return as_text(cells.get("role") or cells.get("from") or cells.get("speaker")).strip().lower()


def _text(cells: dict[str, Any]) -> str:
    return next(filter(None, (content_text(cells.get(name)) for name in _TEXTS)), "")


def _message(item: Any, row: InputRow) -> Message | None:
    if isinstance(item, dict):
        role, content = item.get("role"), item.get("content")
        if isinstance(content, str) and content and role in ("user", "assistant", "system"):
            return {"role": role, "content": content}
        speaker = _speaker(item := _cells(item))
        if speaker in _TOOL_ROLES:
            return None
        if speaker and speaker not in _ROLES:
            raise row.error(f"{shown(speaker)} is not a role. Use system, user or assistant.")
        text = _text(item)
        if not text and (item.get("tool_calls") or item.get("function_call")):
            return None
        if speaker and not item.keys().isdisjoint(_TEXTS):
            return {"role": _ROLES[speaker], "content": text}
    raise row.error(f'{shown(item)} is not a message. Write each as {{"role": ..., "content": ...}}.')
