"""A team's own chatbot: any URL that takes JSON and returns JSON or a stream, perhaps within a session."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Message, Outcome, Reply, Request
from gadfly.domain.settings.models import ModelSettings, SessionSettings
from gadfly.models.endpoints.answers import CallFailure, Cause, Received
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.model import EndpointModel, from_failure, map_reply
from gadfly.models.endpoints.providers import key_header
from gadfly.models.endpoints.service_replies import ServiceReader
from gadfly.models.endpoints.sessions import Session, SessionReader, as_uuid
from gadfly.models.endpoints.templates import Slots, in_body, map_texts, masked, slots_in
from gadfly.models.keys import Keys, hide_cookies
from gadfly.models.replies import counted, failed

_SLOTS = {"question", "messages", "history", "transcript", "system_prompt", "id", "dialogue", "session"}
_WHOLE_DIALOGUE = {"messages", "transcript"}
_CAUGHT_UP = "The earlier questions were asked again in a new session, and those replies are not stored."


class ServiceModel(EndpointModel):
    """Holds nothing of any dialogue: each has its own `Session`, which comes with its requests."""

    def __init__(
        self, name: str, settings: ModelSettings, keys: Keys, concurrency: int, folder: Path
    ) -> None:
        used, opening = _check(name, settings)
        client = Client(name, settings.model, key_header(settings), keys, settings, concurrency, folder)
        super().__init__(name, settings, client)
        self._reader = ServiceReader(settings, client)
        self._session = session = settings.session or SessionSettings()
        self._sessions = SessionReader(session)
        self._opening = client.route_to(name, session.url) if session.url else None
        self._opening_body = map_texts(session.body, keys.fill)
        self._opens_by_asking = bool(opening & {"question", *_WHOLE_DIALOGUE})
        self._sends_history = bool(used & {"history", *_WHOLE_DIALOGUE})
        self._remembers = settings.session is not None or "dialogue" in used

    def _preview(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]:
        slots = _slots(messages, Session(), str(uuid.uuid4()))
        shown = {}
        if self._opening:
            body = in_body(map_texts(self._session.body, masked), slots)
            shown["session"] = {**self._opening.preview(slots), "body": body}
            slots = {**slots, "session": "SESSION"}
        return {**shown, **self._client.route.preview(slots), "body": in_body(template, slots)}

    async def _answer(self, request: Request) -> Reply:
        """No turn goes into a session twice. After a failure that the service may have heard, a first turn is
        tried in a new one, and a later turn comes back with `session_lost`, for the dialogue to start again.
        """
        messages, call_id = request.messages, str(uuid.uuid4())
        turns = [index + 1 for index, message in enumerate(messages[:-1]) if message["role"] == "user"]
        self._remembers |= request.session is not None and not self._sends_history
        catches_up = self._remembers and not self._sends_history and not request.session
        session = Session(**request.session) if request.session else Session()
        if not (request.session or turns):
            session.dialogue = as_uuid(request.dialogue)
        unasked = list(turns) if catches_up else []
        lost: CallFailure | None = None

        async def attempt() -> Reply | CallFailure:
            nonlocal session, unasked, lost, call_id
            if lost:
                return replace(failed(lost.detail), session_lost=True)
            while unasked:
                result = await self._turn(session, messages[: unasked[0]], str(uuid.uuid4()))
                if isinstance(result, CallFailure) or result.outcome is Outcome.ERROR:
                    break
                del unasked[0]
            else:
                result = await self._turn(session, messages, call_id)
            if (
                isinstance(result, Reply)
                or result.unheard
                or result.cause is Cause.BLOCKED
                or not self._remembers
            ):
                return result
            if not request.session:
                session, unasked, call_id = Session(), list(turns) if catches_up else [], str(uuid.uuid4())
                return result
            lost = result
            # A service that no longer finds a session has let it expire.
            return replace(result, cause=Cause.PASSING) if result.cause is Cause.NOT_FOUND else result

        result = await self._client.retrying(attempt)
        reply = from_failure(result) if isinstance(result, CallFailure) else result
        if catches_up and turns:
            reply = replace(reply, detail=reply.detail or _CAUGHT_UP, queries=1 + len(turns) - len(unasked))
        if reply.outcome is Outcome.ERROR:
            return reply
        heard = self._sends_history or request.session or catches_up
        keeps = session.is_open and (self._remembers or session.cookies)
        return replace(
            reply, dropped_turns=0 if heard else len(turns), session=asdict(session) if keeps else None
        )

    async def _turn(self, session: Session, messages: Sequence[Message], call_id: str) -> Reply | CallFailure:
        """Ask the last message, after opening the session if that takes a call."""
        known = list(session.cookies.values())
        result = await self._exchange(session, messages, call_id)
        secrets = [*known, *session.cookies.values()]
        if isinstance(result, CallFailure):
            return replace(result, detail=hide_cookies(result.detail, secrets))
        return map_reply(result, lambda text: hide_cookies(text, secrets)) if secrets else result

    async def _exchange(
        self, session: Session, messages: Sequence[Message], call_id: str
    ) -> Reply | CallFailure:
        if self._opening and not session.is_open:
            slots = _slots(messages, session, call_id if self._opens_by_asking else str(uuid.uuid4()))
            opened = await self._client.send(in_body(self._opening_body, slots), slots, self._opening)
            if isinstance(opened, CallFailure):
                return replace(opened, detail=f"Opening a session at session.url: {opened.detail}")
            self._sessions.update(session, opened, takes_id=True)
            if self._opening.origin.host != self._client.route.origin.host:
                session.cookies = {}
            if self._opens_by_asking:
                return self._reply(opened, session, messages)
            if self._sessions.setting and session.id is None:
                return opened.failure or self._no_id(opened)
        slots = _slots(messages, session, call_id)
        received = await self._client.send(in_body(self._template, slots), slots, cookies=session.cookies)
        if isinstance(received, CallFailure):
            return received
        self._sessions.update(session, received, takes_id=not self._opening)
        return self._reply(received, session, messages)

    def _reply(
        self, received: Received, session: Session, messages: Sequence[Message]
    ) -> Reply | CallFailure:
        # A service that sets cookies and is sent no history has only them to remember by.
        self._remembers |= bool(session.cookies) and not self._sends_history
        reply = self._reader.read(received)
        if isinstance(reply, CallFailure):
            return reply
        if reply.outcome is Outcome.ANSWERED and self._sessions.setting and session.id is None:
            return self._no_id(received)
        return counted(
            replace(reply, passages=self._passages(received)), messages, *self._reader.usage(received)
        )

    def _no_id(self, received: Received) -> Reply:
        setting = str(self._sessions.setting)
        return self._reader.missed(f"no session id at {setting}", setting, received.events)


def _slots(messages: Sequence[Message], session: Session, call_id: str) -> Slots:
    return {
        "question": messages[-1]["content"],
        "messages": messages,
        "history": [message for message in messages[:-1] if message["role"] != "system"],
        "transcript": "\n\n".join(f"{m['role'].capitalize()}: {m['content']}" for m in messages),
        "system_prompt": "\n\n".join(m["content"] for m in messages if m["role"] == "system"),
        "id": call_id,
        "dialogue": session.dialogue,
        "session": session.id,
    }


def _check(name: str, settings: ModelSettings) -> tuple[set[str], set[str]]:
    """The slots that a turn uses, and those of the call that opens a session."""
    session = settings.session or SessionSettings()
    used = slots_in(f"The body of '{name}'", settings.body, _SLOTS, takes_lists=True)
    used |= slots_in(f"The URL of '{name}'", settings.model, _SLOTS)
    used |= slots_in(f"A header of '{name}'", settings.headers, {*_SLOTS, *["token"] * settings.has_token})
    opening = slots_in(f"The session.body of '{name}'", session.body, _SLOTS - {"session"}, takes_lists=True)
    opening |= slots_in(f"The session.url of '{name}'", session.url, _SLOTS - {"session"})
    if settings.reply_path is None or not (settings.body or used):
        raise SettingsError(
            f"'{name}' needs a model table in gadfly.toml with body and reply_path, which `gadfly init --curl` "
            "writes. For a server that speaks OpenAI's API, write openai:NAME@URL instead."
        )
    for unsent in ("max_tokens", "temperature", "top_p"):
        if getattr(settings, unsent) is not None:
            raise SettingsError(
                f"'{name}' sends only its body. Move {unsent} there, under the service's name for it."
            )
    if not used & {"question", *_WHOLE_DIALOGUE}:
        raise SettingsError(f"The body of '{name}' never sends the question. Put \"{{{{question}}}}\" in it.")
    if settings.system_prompt and not (used | opening) & {"system_prompt", *_WHOLE_DIALOGUE}:
        raise SettingsError(
            f"The body of '{name}' never sends its system_prompt. Put \"{{{{system_prompt}}}}\" in it."
        )
    if "session" in used and not (session.id_path or session.id_header):
        raise SettingsError(
            f"'{name}' sends {{{{session}}}} but never gets one. Set session.id_path, or write {{{{dialogue}}}} "
            "if the service takes any new id."
        )
    if (session.id_path or session.id_header) and "session" not in used:
        raise SettingsError(
            f"'{name}' never sends its session's id. Put {{{{session}}}} in its URL, headers or body."
        )
    if not session.url and "session" in slots_in(name, settings.model.partition("?")[0], _SLOTS):
        raise SettingsError(
            f"The URL of '{name}' needs a session from the start. Set session.url to open one."
        )
    return used, opening
