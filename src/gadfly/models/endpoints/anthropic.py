"""Anthropic's Messages API."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gadfly.domain.settings.models import ToolSettings
from gadfly.models.endpoints.api import ApiModel, Completion, split_system, tool_call
from gadfly.models.endpoints.events import Event
from gadfly.models.endpoints.model import text_of
from gadfly.models.endpoints.paths import dig
from gadfly.models.replies import failed

_MAX_TOKENS = 4096  # The API has no default.
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicModel(ApiModel):
    def _fields(self, items: Sequence[Any]) -> dict[str, Any]:
        system, turns = split_system(items)
        return {
            "max_tokens": self._settings.max_tokens or _MAX_TOKENS,
            "stop_sequences": list(self._settings.stop) or None,
            "system": system,
            "messages": turns,
        }

    def _declaration(self, name: str, tool: ToolSettings) -> dict[str, Any]:
        return {"name": name, "description": tool.description, "input_schema": tool.parameters}

    def _results(self, results: Sequence[tuple[Any, str]]) -> list[Any]:
        blocks = [{"type": "tool_result", "tool_use_id": id_, "content": result} for id_, result in results]
        return [{"role": "user", "content": blocks}]

    def _joined(self, events: Sequence[Event]) -> tuple[Any, bool]:
        blocks: dict[str, dict[str, Any]] = {}
        usage: dict[str, Any] = {}
        ending = None
        for event in events:
            index, delta = str(dig(event.data, "index")), dig(event.data, "delta")
            if isinstance(block := dig(event.data, "content_block"), dict):
                blocks[index] = block
            for field in ("text", "thinking", "signature", "partial_json"):
                if isinstance(piece := dig(delta, field), str):
                    block = blocks.setdefault(index, {"type": "text"})
                    block[field] = (text_of(block.get(field)) or "") + piece
            ending = dig(delta, "stop_reason") or ending
            if isinstance(counts := dig(event.data, "message", "usage") or dig(event.data, "usage"), dict):
                usage |= {key: count for key, count in counts.items() if count is not None}
        for block in blocks.values():
            if arguments := block.pop("partial_json", None):
                block["input"] = arguments
                with suppress(ValueError, TypeError, RecursionError):
                    block["input"] = json.loads(arguments)
        is_whole = any("message_stop" in event.types for event in events)
        return {"content": list(blocks.values()), "stop_reason": ending, "usage": usage}, is_whole

    def _read(self, document: Any) -> Completion:
        content = dig(document, "content")
        if not isinstance(content, list) or (text := text_of(content)) is None:
            return self._not_of("a message of the Messages API", document)
        if (ending := document.get("stop_reason")) == "schema_enforcement_failed":
            return Completion(failed(f"The server gave up on the reply (stop_reason={ending})."))
        cut_off = ending in ("max_tokens", "model_context_window_exceeded")
        reasoning = "\n\n".join(filter(None, (text_of(dig(block, "thinking")) for block in content)))
        sent = [count for key in _INPUT_COUNTS if isinstance(count := dig(document, "usage", key), int)]
        # A call that the cap cut off lacks some of its arguments.
        calls = [block for block in content if dig(block, "type") == "tool_use" and not cut_off]
        return Completion(
            self._written(text, "", reasoning, cut_off=cut_off, refused=ending == "refusal"),
            (sum(sent), dig(document, "usage", "output_tokens")),
            [{"role": "assistant", "content": content}],
            [tool_call(call.get("id"), call.get("name"), call.get("input")) for call in calls],
            paused=ending == "pause_turn",
        )
