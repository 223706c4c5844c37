"""The chat completions API, as OpenAI, Azure, vLLM, Ollama, llama.cpp and their gateways speak it."""

import re
from dataclasses import replace
from typing import Any

from gadfly.domain.records import Message, Outcome, Reply
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.answers import CallFailure, Cause
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.model import EndpointModel, filtered, from_failure, text_of
from gadfly.models.endpoints.openai import OPENAI_HOST
from gadfly.models.endpoints.paths import dig
from gadfly.models.replies import counted, failed, from_text

_WANTS_NEWER_CAP = re.compile(
    r"max_tokens\W* is (not |un)supported|unsupported parameter\W+max_tokens|use \W?max_completion_tokens",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"(invalid|unknown|no such) model|model\b.{0,200}(not found|not exist)|not a valid model|is pinned to",
    re.IGNORECASE,
)
_SETTING_CODES = {"unsupported_parameter", "unsupported_value", "unknown_parameter"}


class ChatModel(EndpointModel):
    """Sends only the settings that the user set, because newer models reject even the defaults."""

    def __init__(self, name: str, settings: ModelSettings, client: Client, model: str) -> None:
        super().__init__(name, settings, client)
        self._model = model
        # Ollama ignores the newer name without a word, so other servers get it only once they ask.
        self._cap = "max_completion_tokens" if OPENAI_HOST.match(client.url) else "max_tokens"
        self._has_answered = False

    def _body(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]:
        settings = self._settings
        sampling = {
            self._cap: settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "stop": list(settings.stop) or None,
        }
        chosen = {key: value for key, value in sampling.items() if value is not None}
        return {"model": self._model, **chosen, **template, "messages": messages}

    async def _answer(self, messages: list[Message]) -> Reply:
        body = self._body(messages, self._template)
        result = await self._client.post(body)
        if (
            isinstance(result, CallFailure)
            and "max_tokens" in body
            and _WANTS_NEWER_CAP.search(result.detail)
        ):
            self._cap = "max_completion_tokens"
            result = await self._client.post(self._body(messages, self._template))
        if isinstance(result, CallFailure):
            self._check_usable(result)
            return from_failure(result)
        self._has_answered = True
        usage = (dig(result, "usage", key) for key in ("prompt_tokens", "completion_tokens"))
        return counted(self._read(result), messages, *usage)

    def _check_usable(self, failure: CallFailure) -> None:
        """Not every server says 404 for a wrong name. But once it has answered, the settings are right."""
        if self._has_answered or failure.cause is Cause.BLOCKED:
            return
        if _SETTING_CODES.intersection(failure.codes):
            raise self._client.error("rejects a setting", failure.detail, "Remove it from the model's table.")
        if _UNKNOWN_MODEL.search(failure.detail):
            raise self._client.error("was not found", failure.detail, "Check the model's name.")

    def _read(self, document: Any) -> Reply:
        if not isinstance(document, dict) or "choices" not in document:
            return failed(
                f"The answer is not a chat completion: {self._client.keys.quote(str(document), 80)}"
            )
        choice = dig(document, "choices", 0)
        message, ending = dig(choice, "message"), dig(choice, "finish_reason")
        content = dig(message, "content")
        if (text := text_of(content)) is None:
            return failed(f"The reply is {type(content).__name__}, not text.")
        refusal = text_of(dig(message, "refusal")) or _parts(content, "refusal")
        thoughts = (text_of(dig(message, key)) for key in ("reasoning", "reasoning_content"))
        reply = from_text(
            "\n\n".join(part for part in (text, refusal) if part.strip()),
            reasoning=next(filter(None, thoughts), _parts(content, "thinking")),
            cut_off=ending == "length",
            stop=self._settings.stop,
        )
        if str(ending).startswith("content_filter"):
            return filtered(reply)
        if reply.outcome is not Outcome.ERROR and (refusal.strip() or ending == "refusal"):
            return replace(reply, outcome=Outcome.REFUSED, detail=None)
        if ending in ("error", "abort"):
            return failed(f"The server gave up on the reply (finish_reason={ending}).")
        if reply.outcome is Outcome.EMPTY and dig(message, "tool_calls"):
            return replace(reply, detail="The model called a tool and wrote no reply.")
        return reply


def _parts(content: object, kind: str) -> str:
    """The text of one kind of part, each of which holds it under its own type's name."""
    parts = content if isinstance(content, list) else []
    return "".join(text_of(dig(part, kind)) or "" for part in parts)
