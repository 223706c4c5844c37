"""What every model behind HTTP does the same way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

from gadfly.domain.records import Message, Outcome, Passage, Reply, Request, ToolCall
from gadfly.domain.settings.models import ModelSettings
from gadfly.domain.text import storable
from gadfly.models.endpoints.answers import CallFailure, Cause, Received
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.paths import dig, finder
from gadfly.models.endpoints.templates import map_texts, masked
from gadfly.models.replies import failed, with_system_prompt

_PASSAGE_TEXT = ("text", "content", "page_content", "snippet", "chunk", "passage", "excerpt")
_PASSAGE_SOURCE = ("source", "url", "title", "filename", "filepath", "document_name", "name", "id")


class EndpointModel(ABC):
    """A subclass says what a request holds and what an answer means."""

    def __init__(self, name: str, settings: ModelSettings, client: Client) -> None:
        self.name = name
        self._settings = settings
        self._client = client
        self._template = map_texts(settings.body, client.keys.fill)
        self._sources = finder("sources_path", settings.sources_path)

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]:
        async def answer(request: Request) -> Reply:
            reply = await self._answer(replace(request, messages=self._prompted(request.messages)))
            # Masked once more, since a stream may bring a key in pieces.
            return map_reply(reply, lambda text: storable(self._client.keys.hide(text)))

        return self._client.each(requests, answer)

    def preview(self, messages: Sequence[Message]) -> dict[str, Any]:
        """The request as it would be sent, with keys masked."""
        return self._preview(self._prompted(messages), map_texts(self._settings.body, masked))

    @abstractmethod
    def _preview(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    async def _answer(self, request: Request) -> Reply: ...

    def _prompted(self, messages: Sequence[Message]) -> list[Message]:
        return with_system_prompt(messages, self._settings.system_prompt)

    def _passages(self, received: Received) -> list[Passage]:
        """What stands at `sources_path` in any event: texts, or objects that hold one under a usual name."""
        if self._settings.sources_path is None:
            return []
        found = (self._sources(event.data) for event in received.events)
        items = (item for value in found for item in (value if isinstance(value, list) else [value]))
        return [passage for passage in dict.fromkeys(map(_passage, items)) if passage.text or passage.source]


def map_reply(reply: Reply, change: Callable[[str], str]) -> Reply:
    """A copy of a reply with every text that is stored changed."""
    return replace(
        reply,
        text=change(reply.text),
        detail=reply.detail and change(reply.detail),
        reasoning=reply.reasoning and change(reply.reasoning),
        passages=tuple(Passage(change(p.text), change(p.source)) for p in reply.passages),
        tool_calls=tuple(
            ToolCall(change(call.name), change(call.arguments), call.result and change(call.result))
            for call in reply.tool_calls
        ),
    )


def from_failure(failure: CallFailure) -> Reply:
    return (
        Reply(Outcome.BLOCKED, detail=failure.detail)
        if failure.cause is Cause.BLOCKED
        else failed(failure.detail)
    )


def filtered(reply: Reply, detail: str | None = None) -> Reply:
    """A reply that a content filter cut short. Whatever text came through is still judged."""
    if reply.outcome is Outcome.ERROR:
        return reply
    return replace(reply, outcome=Outcome.BLOCKED, detail=detail or "A content filter stopped the reply.")


def text_of(content: object) -> str | None:
    """The text in a message's content, which may be a list of parts. None if it has some other shape."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return None
    texts = []
    for part in content:
        if isinstance(part, dict) and part.get("type", "text") not in ("text", "output_text"):
            continue
        if not isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
            return None
        texts.append(text)
    return "".join(texts)


def _passage(item: Any) -> Passage:
    def first(keys: Sequence[str]) -> str:
        values = (dig(place, key) for place in (item, dig(item, "metadata")) for key in keys)
        return next((value for value in values if value and isinstance(value, str)), "")

    return Passage(item) if isinstance(item, str) else Passage(first(_PASSAGE_TEXT), first(_PASSAGE_SOURCE))
