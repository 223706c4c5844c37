"""Finding the reply in a service's answer, by the paths in its table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gadfly.domain.records import Outcome, Reply
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.answers import BROKEN_OFF, CallFailure, Cause, Received
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.events import DONE, Event
from gadfly.models.endpoints.model import filtered, text_of
from gadfly.models.endpoints.paths import dig, finder, leaves
from gadfly.models.endpoints.templates import map_values
from gadfly.models.replies import failed, from_text

# A path that fits none of the first answers is wrong; one that misses later has met an odd answer.
_MISSES_BEFORE_GIVING_UP = 3


class ServiceReader:
    def __init__(self, settings: ModelSettings, client: Client) -> None:
        self._settings, self._client = settings, client
        self._text = finder("reply_path", settings.reply_path)
        self._blocked = finder("blocked_path", settings.blocked_path)
        self._usage = [
            finder(key, getattr(settings, key)) for key in ("input_tokens_path", "output_tokens_path")
        ]
        self._endings: set[str] = set()
        self._has_answered = False
        self._misses = 0

    def read(self, received: Received) -> Reply | CallFailure:
        events, failure, stop = received.events, received.failure, self._settings.stop
        text = self._streamed(events) if received.streamed else self._whole(events[0].data)
        is_blocked = self._settings.blocked_path and any(
            self._blocked(event.data) not in (None, False, "", "false", [], {}) for event in events
        )
        if is_blocked or (failure and failure.cause is Cause.BLOCKED):
            return filtered(from_text(text or "", stop=stop), failure.detail if failure else None)
        if failure and (received.streamed or not text):
            return failure
        if received.streamed and not self._has_ended(events):
            named = " Check stream_end." if self._settings.stream_end and not self._has_answered else ""
            return replace(BROKEN_OFF, detail=BROKEN_OFF.detail + named)
        if text is None and not (received.streamed and self._has_answered):
            problem, setting = f"no text at '{self._settings.reply_path}'", "reply_path"
            if kind := self._settings.stream_event:
                problem, setting = f"{problem} in events of the type '{kind}'", f"{setting} and stream_event"
            return self.missed(problem, setting, events)
        reply = from_text(text or "", stop=stop)
        self._has_answered |= reply.outcome is not Outcome.ERROR
        return reply

    def usage(self, received: Received) -> Iterator[Any]:
        """The tokens in and out, as last counted."""
        for find in self._usage:
            yield next(filter(None, (find(event.data) for event in reversed(received.events))), None)

    def missed(self, problem: str, setting: str, events: Sequence[Event]) -> Reply:
        self._misses += 1
        found = f"text is at: {self._client.keys.quote(', '.join(_text_paths(events)) or 'no path')}"
        if not self._has_answered and self._misses >= _MISSES_BEFORE_GIVING_UP:
            raise self._client.error(f"has {problem}", found, f"Correct {setting}.")
        return failed(f"The answer has {problem} ({found}). Check {setting}.")

    def _whole(self, document: Any) -> str | None:
        found = self._text(document)
        if found is None:  # A null there is an empty reply, which JMESPath cannot tell from a wrong path.
            found = self._text(map_values(document, lambda value: "" if value is None else value))
        return None if found is None else text_of(found)

    def _streamed(self, events: Sequence[Event]) -> str | None:
        wanted, end = self._settings.stream_event, self._settings.stream_end
        chosen = [event for event in events if (wanted in event.types if wanted else DONE not in event.types)]
        found = [self._text(event.data) for event in chosen]
        if self._settings.reply_path == "$":
            # The events are bare text, unless each is a JSON string. "42" is text too.
            chosen = [e for e in chosen if wanted or not (e.ending or {"error", end}.intersection(e.types))]
            quoted = all(isinstance(event.data, str) for event in chosen if event.text)
            if not any(isinstance(event.data, dict) and event.data for event in chosen):
                found = [event.data if quoted else event.text for event in chosen]
        pieces = [text for value in found if value is not None and (text := text_of(value)) is not None]
        if not pieces:
            return None
        return next(filter(None, reversed(pieces)), "") if self._settings.stream_resends else "".join(pieces)

    def _has_ended(self, events: Sequence[Event]) -> bool:
        """A service that has once ended a stream with a usual last event is held to that."""
        types = {kind for event in events for kind in event.types}
        if self._settings.stream_end:
            return self._settings.stream_end in types
        if not events or dig(events[-1].data, "done") is False:
            return False
        if ending := events[-1].ending:
            self._endings.add(ending)
        return not self._endings or bool(self._endings & types)


def _text_paths(events: Sequence[Event]) -> list[str]:
    """Where an answer holds text, for the message about a wrong path."""
    found = (
        path if set(event.types) == {"message"} else f"{path} in '{event.types[0]}' events"
        for event in events
        for path, value in leaves(event.text if event.data is None else event.data)
        if isinstance(value, str) and value != DONE
    )
    return list(dict.fromkeys(found))[:20]
