"""What every model behind HTTP does the same way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

from gadfly.domain.records import Message, Outcome, Reply, Request
from gadfly.domain.settings.models import VARIABLE, ModelSettings
from gadfly.models.endpoints.answers import CallFailure, Cause
from gadfly.models.endpoints.client import Client
from gadfly.models.keys import MASK
from gadfly.models.replies import failed, with_system_prompt


class EndpointModel(ABC):
    """A subclass says what a request holds and what an answer means."""

    def __init__(self, name: str, settings: ModelSettings, client: Client) -> None:
        self.name = name
        self._settings = settings
        self._client = client
        self._template = map_texts(settings.body, client.keys.fill)

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]:
        return self._client.each(requests, lambda request: self._answer(self._prompted(request.messages)))

    def preview(self, messages: Sequence[Message]) -> dict[str, Any]:
        """The request as it would be sent, with keys masked."""
        template = map_texts(self._settings.body, lambda text: VARIABLE.sub(MASK, text))
        return self._client.preview(self._body(self._prompted(messages), template))

    @abstractmethod
    def _body(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    async def _answer(self, messages: list[Message]) -> Reply: ...

    def _prompted(self, messages: Sequence[Message]) -> list[Message]:
        return with_system_prompt(messages, self._settings.system_prompt)


def map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a JSON value with everything but its lists and objects changed."""
    if isinstance(value, dict):
        return {key: map_values(item, change) for key, item in value.items()}
    return [map_values(item, change) for item in value] if isinstance(value, list) else change(value)


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    return map_values(value, lambda item: change(item) if isinstance(item, str) else item)


def from_failure(failure: CallFailure) -> Reply:
    return (
        Reply(Outcome.BLOCKED, detail=failure.detail)
        if failure.cause is Cause.BLOCKED
        else failed(failure.detail)
    )


def filtered(reply: Reply) -> Reply:
    """A reply that a content filter cut short. Whatever text came through is still judged."""
    if reply.outcome is Outcome.ERROR:
        return reply
    return replace(reply, outcome=Outcome.BLOCKED, detail="A content filter stopped the reply.")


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
