"""A team's own chatbot: any URL that takes JSON and returns JSON."""

import os
import re
import uuid
from dataclasses import replace
from typing import Any

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.records import Message, Outcome, Reply
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.answers import CallFailure
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.model import (
    EndpointModel,
    filtered,
    from_failure,
    map_texts,
    map_values,
    text_of,
)
from gadfly.models.endpoints.paths import finder
from gadfly.models.keys import Keys
from gadfly.models.replies import counted, failed, from_text

_SLOT = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEXT_SLOTS = {"question", "transcript", "system_prompt", "id"}
_LIST_SLOTS = {"messages", "history"}
_WHOLE_DIALOGUE = {"messages", "transcript"}
# A path that fits none of the first answers is wrong; one that misses later has met an odd answer.
_MISSES_BEFORE_GIVING_UP = 3


class ServiceModel(EndpointModel):
    """Fills the slots of `settings.body` as JSON values, so no question can change the request's shape."""

    def __init__(self, name: str, settings: ModelSettings, concurrency: int) -> None:
        if settings.reply_path is None or not settings.body:
            raise SettingsError(
                f"'{name}' needs a model table in gadfly.toml with body and reply_path. "
                "For a server that speaks OpenAI's API, write openai:NAME@URL instead."
            )
        for unsent in ("max_tokens", "temperature", "top_p"):
            if getattr(settings, unsent) is not None:
                raise SettingsError(
                    f"'{name}' sends only its body. Move {unsent} there, under the service's name for it."
                )
        self._slots = _slots_in(name, settings)
        headers = {"authorization": f"Bearer ${{{settings.api_key_env}}}"} if settings.api_key_env else {}
        super().__init__(
            name, settings, Client(name, settings.model, headers, Keys(os.environ), settings, concurrency)
        )
        self._text = finder("reply_path", settings.reply_path)
        self._blocked = finder("blocked_path", settings.blocked_path)
        self._usage = [
            finder(key, getattr(settings, key)) for key in ("input_tokens_path", "output_tokens_path")
        ]
        self._has_answered = False
        self._misses = 0

    def _body(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {
            "question": messages[-1]["content"],
            "messages": messages,
            "history": [message for message in messages[:-1] if message["role"] != "system"],
            "transcript": "\n\n".join(f"{m['role'].capitalize()}: {m['content']}" for m in messages),
            "system_prompt": "\n\n".join(m["content"] for m in messages if m["role"] == "system"),
            "id": str(uuid.uuid4()),
        }

        def fill(text: str) -> Any:
            whole = _SLOT.fullmatch(text)
            return values[whole[1]] if whole else _SLOT.sub(lambda slot: values[slot[1]], text)

        return {key: map_texts(value, fill) for key, value in template.items()}

    async def _answer(self, messages: list[Message]) -> Reply:
        result = await self._client.post(self._body(messages, self._template))
        if isinstance(result, CallFailure):
            return from_failure(result)
        usage = (find(result) for find in self._usage)
        return counted(replace(self._read(result), dropped_turns=self._unsent(messages)), messages, *usage)

    def _read(self, document: Any) -> Reply:
        found = self._text(document)
        if found is None:  # A null there is an empty reply, which JMESPath cannot tell from a wrong path.
            found = self._text(map_values(document, lambda value: "" if value is None else value))
        text = None if found is None else text_of(found)
        if self._blocked(document) not in (None, False, "", "false", [], {}):
            return filtered(from_text(text or "", stop=self._settings.stop))
        if text is not None:
            reply = from_text(text, stop=self._settings.stop)
            self._has_answered |= reply.outcome is not Outcome.ERROR
            return reply
        self._misses += 1
        paths = f"text is at: {self._client.keys.quote(', '.join(_text_paths(document)) or 'no path')}"
        if not self._has_answered and self._misses >= _MISSES_BEFORE_GIVING_UP:
            raise self._client.error(
                f"has no text at '{self._settings.reply_path}'", paths, "Correct reply_path."
            )
        return failed(f"The answer has no text at '{self._settings.reply_path}' ({paths}).")

    def _unsent(self, messages: list[Message]) -> int:
        """Earlier turns that the body has no slot for."""
        if self._slots & {"history", *_WHOLE_DIALOGUE}:
            return 0
        return sum(message["role"] == "user" for message in messages[:-1])


def _slots_in(name: str, settings: ModelSettings) -> set[str]:
    texts: list[str] = []
    map_texts(settings.body, texts.append)
    slots = set()
    for text in texts:
        for slot in _SLOT.findall(text):
            if slot not in _TEXT_SLOTS | _LIST_SLOTS:
                known = suggest(slot, _TEXT_SLOTS | _LIST_SLOTS)
                raise SettingsError(f"The body of '{name}' has the unknown slot '{slot}'. {known}")
            if slot in _LIST_SLOTS and not _SLOT.fullmatch(text):
                raise SettingsError(f"In the body of '{name}', '{slot}' is a list. Put no text around it.")
            slots.add(slot)
    if not slots & {"question", *_WHOLE_DIALOGUE}:
        raise SettingsError(f"The body of '{name}' never sends the question. Put \"{{{{question}}}}\" in it.")
    if settings.system_prompt and not slots & {"system_prompt", *_WHOLE_DIALOGUE}:
        raise SettingsError(
            f"The body of '{name}' never sends its system_prompt. Put \"{{{{system_prompt}}}}\" in it."
        )
    return slots


def _text_paths(value: Any, path: str = "") -> list[str]:
    if isinstance(value, dict):
        return [found for key, item in value.items() for found in _text_paths(item, f"{path}.{key}")][:20]
    if isinstance(value, list) and value:
        return _text_paths(value[0], f"{path}[0]")
    return [path.removeprefix(".") or "$"] if isinstance(value, str) else []
