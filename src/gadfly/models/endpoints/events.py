"""An answer's body as events: server-sent events, lines of JSON, or one JSON document."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sseclient import SSEClient

from gadfly.models.endpoints.paths import dig
from gadfly.models.endpoints.transport import BrokenError, HttpResponse, OversizeError

MAX_NESTING = 64
DONE = "[DONE]"
_JSON_LINES = re.compile(r"application/(x-)?(ndjson|jsonl|json-?lines|stream\+json)")
_KEEP_ALIVE = re.compile(r"ping|heartbeat|keep[_-]?alive", re.IGNORECASE)
_ENDING = re.compile(r"(^|[._-])(done|end|stop|finish|finished|complete|completed)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Event:
    """`text` is as it came, and `data` its JSON, or None. Keys are masked in both."""

    text: str
    data: Any
    name: str = "message"

    @property
    def types(self) -> list[str]:
        """Services say what an event is in its name, or in a field of its data. The most telling comes first."""
        fields = [value for key in ("type", "event") if isinstance(value := dig(self.data, key), str)]
        marks = [DONE] * (self.text.strip() == DONE) + ["done"] * (dig(self.data, "done") is True)
        return [*marks, *fields, self.name] if self.name == "message" else [*marks, self.name, *fields]

    @property
    def ending(self) -> str | None:
        """Its type, if that is one by which services commonly end a stream."""
        return next((kind for kind in self.types if kind == DONE or _ENDING.search(kind)), None)


def is_stream(response: HttpResponse) -> bool:
    return response.content_type == "text/event-stream" or bool(_JSON_LINES.fullmatch(response.content_type))


def events_of(response: HttpResponse, hide: Callable[[str], str]) -> list[Event]:
    """Raises BrokenError for a stream that lacks part of an event."""
    if not is_stream(response):
        return [_event(response.text, hide)]
    if response.content_type == "text/event-stream":
        # Masked first, because the library logs the lines that it does not know.
        blocks = map(_with_data, re.sub("\r\n?", "\n", hide(response.text)).split("\n\n"))
        sent = SSEClient(iter(["\n\n".join(blocks).encode()])).events()
        events = [_event(e.data, hide, e.event) for e in sent if not _KEEP_ALIVE.fullmatch(e.event)]
    else:
        events = [_event(line, hide) for line in response.text.split("\n") if line.strip()]
    unread = [event for event in events if event.data is None and event.text.strip() != DONE]
    is_json = any(isinstance(event.data, dict) and event.data for event in events)
    if is_json and any(event.text.startswith("{") for event in unread):
        raise BrokenError("an event of the stream is cut short")
    if unread and unread[-1] is events[-1] and not response.text.endswith(("\n", "\r")):
        raise BrokenError("the stream ends within an event")
    return events


def _with_data(block: str) -> str:
    """The standard drops an event that has only a name, but services end a stream so, well or badly."""
    is_bare = "\nevent:" in f"\n{block}" and "\ndata:" not in f"\n{block}"
    return f"{block}\ndata:".replace("\n\n", "\n") if is_bare else block


def _event(text: str, hide: Callable[[str], str], name: str = "message") -> Event:
    try:
        data = _masked(json.loads(text, strict=False), hide, MAX_NESTING)
    except RecursionError:
        raise OversizeError(f"The answer is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except ValueError:
        data = None
    return Event(hide(text), data, name)


def _masked(value: Any, hide: Callable[[str], str], levels: int) -> Any:
    if isinstance(value, str):
        return hide(value)
    if not isinstance(value, list | dict):
        return value
    if not levels:
        raise RecursionError
    if isinstance(value, list):
        return [_masked(item, hide, levels - 1) for item in value]
    return {hide(key): _masked(item, hide, levels - 1) for key, item in value.items()}
