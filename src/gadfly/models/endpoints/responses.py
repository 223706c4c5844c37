"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from gadfly.domain.settings.models import ToolSettings
from gadfly.models.endpoints.api import ApiModel, Completion, split_system, tool_call
from gadfly.models.endpoints.events import Event
from gadfly.models.endpoints.model import filtered, text_of
from gadfly.models.endpoints.paths import dig, listed
from gadfly.models.replies import failed

_LAST_EVENTS = {"response.completed", "response.incomplete"}


class ResponsesModel(ApiModel):
    def _fields(self, items: Sequence[Any]) -> dict[str, Any]:
        system, turns = split_system(items)
        return {"max_output_tokens": self._settings.max_tokens, "instructions": system, "input": turns}

    def _declaration(self, name: str, tool: ToolSettings) -> dict[str, Any]:
        described = {"name": name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", **described, "strict": False}

    def _results(self, results: Sequence[tuple[Any, str]]) -> list[Any]:
        return [{"type": "function_call_output", "call_id": id_, "output": result} for id_, result in results]

    def _joined(self, events: Sequence[Event]) -> tuple[Any, bool]:
        """The last event holds the whole answer, though some servers leave out what they have streamed."""

        def of_type(kind: str, field: str) -> list[Any]:
            return [dig(event.data, field) for event in events if kind in event.types]

        last = next((dig(e.data, "response") for e in events if _LAST_EVENTS.intersection(e.types)), None)
        response = last if isinstance(last, dict) else {}
        text = "".join(text_of(piece) or "" for piece in of_type("response.output_text.delta", "delta"))
        done = of_type("response.output_item.done", "item") if last else []
        output = response.get("output") or done or [{"type": "message", "role": "assistant", "content": text}]
        return response | {"output": output}, last is not None

    def _read(self, document: Any) -> Completion:
        if not isinstance(output := dig(document, "output"), list):
            return self._not_of("a response of the Responses API", document)
        if (status := document.get("status")) not in (None, "completed", "incomplete"):
            return Completion(failed(f"The response was not finished (status={status!s:.40})."))

        def of_type(kind: str) -> list[Any]:
            return [item for item in output if dig(item, "type") == kind]

        contents = [dig(item, "content") for item in of_type("message")]
        thoughts = [listed(item.get("content") or item.get("summary")) for item in of_type("reasoning")]
        reason = dig(document, "incomplete_details", "reason")
        reply = self._written(
            "\n\n".join(filter(None, map(text_of, contents))),
            "".join(text_of(dig(part, "refusal")) or "" for content in contents for part in listed(content)),
            "\n\n".join(text_of(dig(part, "text")) or "" for parts in thoughts for part in parts),
            cut_off=status == "incomplete" and reason != "content_filter",
        )
        return Completion(
            filtered(reply) if reason == "content_filter" else reply,
            (dig(document, "usage", "input_tokens"), dig(document, "usage", "output_tokens")),
            output,
            [
                tool_call(c.get("call_id"), c.get("name"), c.get("arguments"))
                for c in of_type("function_call")
            ],
        )
