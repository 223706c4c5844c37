"""The chat completions API, as OpenAI, Azure, vLLM, Ollama, llama.cpp and their gateways speak it."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gadfly.domain.settings.models import ToolSettings
from gadfly.models.endpoints.answers import CallFailure
from gadfly.models.endpoints.api import ApiModel, Completion, tool_call
from gadfly.models.endpoints.events import DONE, Event
from gadfly.models.endpoints.model import filtered, text_of
from gadfly.models.endpoints.paths import dig, listed
from gadfly.models.endpoints.providers import OPENAI_HOST
from gadfly.models.replies import failed

_WANTS_NEWER_CAP = re.compile(
    r"max_tokens\W* is (not |un)supported|unsupported parameter\W+max_tokens|use \W?max_completion_tokens",
    re.IGNORECASE,
)


class ChatModel(ApiModel):
    _asked_for_newer_cap = False

    def _fields(self, items: Sequence[Any]) -> dict[str, Any]:
        # Ollama ignores the newer name without a word, so other servers get it only once they ask.
        newer = self._asked_for_newer_cap or OPENAI_HOST.match(self._client.route.url)
        return {
            "max_completion_tokens" if newer else "max_tokens": self._settings.max_tokens,
            "stop": list(self._settings.stop) or None,
            "messages": items,
        }

    def _fields_for_chances(self) -> dict[str, Any]:
        return {"logprobs": True, "top_logprobs": 5}  # Some servers allow no more.

    def _adapt(self, failure: CallFailure, body: Mapping[str, Any]) -> bool:
        can_rename = "max_tokens" in body and "max_tokens" not in self._template
        wanted = can_rename and bool(_WANTS_NEWER_CAP.search(failure.detail))
        self._asked_for_newer_cap |= wanted
        return wanted

    def _declaration(self, name: str, tool: ToolSettings) -> dict[str, Any]:
        function = {"name": name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": function}

    def _results(self, results: Sequence[tuple[Any, str]]) -> list[Any]:
        return [{"role": "tool", "tool_call_id": id_, "content": result} for id_, result in results]

    def _joined(self, events: Sequence[Event]) -> tuple[Any, bool]:
        pieces: dict[str, list[str]] = defaultdict(list)
        calls: dict[str, dict[str, Any]] = {}
        tokens: list[Any] = []
        ending = usage = None
        for event in events:
            usage = dig(event.data, "usage") or usage
            choice = dig(event.data, "choices", 0)
            if dig(choice, "index"):  # Another choice than the first.
                continue
            ending, delta = dig(choice, "finish_reason") or ending, dig(choice, "delta")
            tokens += listed(dig(choice, "logprobs", "content"))
            for key in ("content", "refusal", "reasoning", "reasoning_content"):
                pieces[key].append(text_of(dig(delta, key)) or "")
            pieces["reasoning_content"].append(_parts(dig(delta, "content"), "thinking"))
            for piece in listed(dig(delta, "tool_calls")):
                if isinstance(piece, dict):
                    _add_piece(calls, piece)
        message: dict[str, Any] = {key: "".join(texts) for key, texts in pieces.items() if any(texts)}
        message["tool_calls"] = list(calls.values())
        choices = [{"message": message, "finish_reason": ending, "logprobs": {"content": tokens}}]
        is_chat = any(dig(event.data, "choices") is not None for event in events)
        is_whole = bool(ending) or any(DONE in event.types for event in events)
        return ({"choices": choices, "usage": usage} if is_chat else [e.text for e in events[:2]]), is_whole

    def _read(self, document: Any) -> Completion:
        if not isinstance(document, dict) or "choices" not in document:
            return self._not_of("a chat completion", document)
        choice = dig(document, "choices", 0)
        message, ending = dig(choice, "message"), dig(choice, "finish_reason")
        content, called = dig(message, "content"), listed(dig(message, "tool_calls"))
        if (text := text_of(content)) is None:
            return Completion(failed(f"The reply is {type(content).__name__}, not text."))
        if ending in ("error", "abort"):
            return Completion(failed(f"The server gave up on the reply (finish_reason={ending})."))
        thoughts = (text_of(dig(message, key)) for key in ("reasoning", "reasoning_content"))
        reply = self._written(
            text,
            text_of(dig(message, "refusal")) or _parts(content, "refusal"),
            next(filter(None, thoughts), _parts(content, "thinking")),
            cut_off=ending == "length",
            refused=ending == "refusal",
        )
        reply = replace(reply, chances=_chances(listed(dig(choice, "logprobs", "content"))))
        said = {"role": "assistant", "content": text or None}
        if called:  # Some providers want their reasoning back beside the calls.
            said |= {
                k: message[k]
                for k in ("tool_calls", "reasoning_content", "reasoning_details")
                if message.get(k)
            }
        return Completion(
            filtered(reply) if str(ending).startswith("content_filter") else reply,
            (dig(document, "usage", "prompt_tokens"), dig(document, "usage", "completion_tokens")),
            [said],
            [
                tool_call(dig(c, "id"), dig(c, "function", "name"), dig(c, "function", "arguments"))
                for c in called
            ],
        )


def _chances(tokens: Sequence[Any]) -> list[tuple[str, float]]:
    first = next((token for token in tokens if str(dig(token, "token")).strip()), None)
    pairs = ((dig(one, "token"), dig(one, "logprob")) for one in listed(dig(first, "top_logprobs")))
    return [
        (token, math.exp(max(-700, min(0, log))))
        for token, log in pairs
        if isinstance(token, str) and isinstance(log, int | float) and log < 1
    ]


def _add_piece(calls: dict[str, dict[str, Any]], piece: dict[str, Any]) -> None:
    """Pieces of one call share an index. Gemini gives none, and sends each call whole."""
    key = str(piece.get("index", piece.get("id") or next(reversed(calls), "")))
    call = calls.setdefault(key, {"type": "function", "function": {"name": "", "arguments": ""}})
    call |= {field: value for field, value in piece.items() if value and field not in ("index", "function")}
    call["function"]["name"] = text_of(dig(piece, "function", "name")) or call["function"]["name"]
    call["function"]["arguments"] += text_of(dig(piece, "function", "arguments")) or ""


def _parts(content: object, kind: str) -> str:
    """The text of one kind of part, each of which holds it under its own type's name."""
    return "".join(text_of(dig(part, kind)) or "" for part in listed(content))
