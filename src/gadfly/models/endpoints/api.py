"""What the providers' APIs share: the whole dialogue goes in each request, and the model may call tools."""

import json
import re
import uuid
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gadfly.domain.records import Message, Outcome, Reply, Request, ToolCall
from gadfly.domain.settings.models import ModelSettings, ToolSettings
from gadfly.models.endpoints.answers import BROKEN_OFF, CallFailure, Cause, Received
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.events import Event
from gadfly.models.endpoints.model import EndpointModel, filtered, from_failure
from gadfly.models.endpoints.paths import dig, listed
from gadfly.models.endpoints.sessions import as_uuid
from gadfly.models.endpoints.templates import Slots, in_body, slots_in
from gadfly.models.endpoints.tools import ToolError, Tools
from gadfly.models.replies import counted, failed, from_text

_UNKNOWN_MODEL = re.compile(
    r"(invalid|unknown|no such) model|model\b.{0,200}(not found|not exist)|not a valid model|is pinned to",
    re.IGNORECASE,
)
_MAY_GO_ON = (Outcome.ANSWERED, Outcome.EMPTY)
_MAY_REFUSE_CHANCES = (403, 500, 501)
_SETTING_CODES = {"unsupported_parameter", "unsupported_value", "unknown_parameter"}


@dataclass(frozen=True, slots=True)
class Completion:
    """What one request brought. `items` say it in the API's own form, to send back with the tools' results.

    `calls` pairs each tool call with its id. `paused` asks for the same request again, with `items` added.
    """

    reply: Reply
    usage: tuple[object, object] | None = None
    items: Sequence[Any] = ()
    calls: Sequence[tuple[Any, ToolCall]] = ()
    paused: bool = False


class ApiModel(EndpointModel):
    """Sends only the settings that the user set, because newer models reject even the defaults."""

    def __init__(self, name: str, settings: ModelSettings, client: Client, model: str, folder: Path) -> None:
        super().__init__(name, settings, client)
        slots_in(f"The URL of '{name}'", client.route.url, ("id", "dialogue"))
        slots_in(
            f"A header of '{name}'", client.route.headers, ("id", "dialogue", *["token"] * settings.has_token)
        )
        self._model = model
        self._tools = Tools(settings.tools, folder, settings.timeout)
        self._has_answered = False
        self._refuses_chances = self._has_given_chances = False

    @abstractmethod
    def _fields(self, items: Sequence[Any]) -> dict[str, Any]:
        """The request's fields for a dialogue and for the token cap. Those that are None are not sent."""

    @abstractmethod
    def _declaration(self, name: str, tool: ToolSettings) -> dict[str, Any]: ...

    @abstractmethod
    def _results(self, results: Sequence[tuple[Any, str]]) -> list[Any]:
        """The items that give each call's id its result."""

    @abstractmethod
    def _joined(self, events: Sequence[Event]) -> tuple[Any, bool]:
        """The answer that a stream adds up to, and whether the stream came to its end."""

    @abstractmethod
    def _read(self, document: Any) -> Completion: ...

    def _fields_for_chances(self) -> dict[str, Any]:
        """What asks for log-probabilities, if the API has them."""
        return {}

    def _adapt(self, failure: CallFailure, body: Mapping[str, Any]) -> bool:
        """Learn from a rejection. Returns whether a new request would differ."""
        return False

    def _preview(self, messages: list[Message], template: dict[str, Any]) -> dict[str, Any]:
        slots = _slots("")
        return {**self._client.route.preview(slots), "body": self._body(messages, template, slots)}

    async def _answer(self, request: Request) -> Reply:
        # The session holds the turns in which tools were called, so that later turns see their results.
        earlier = dict(request.session or {})
        history = [item for i, m in enumerate(request.messages) for item in earlier.get(str(i), [m])]
        added: list[Any] = []
        replies: list[Reply] = []
        calls: list[ToolCall] = []
        for rounds in range(self._settings.max_tool_rounds + 1):
            completion = await self._complete(
                [*history, *added], _slots(request.dialogue), request.wants_chances
            )
            reply = completion.reply
            replies.append(counted(reply, request.messages, *completion.usage) if completion.usage else reply)
            added += completion.items
            unanswered = [call for _, call in completion.calls]
            if not (unanswered or completion.paused) or reply.outcome not in _MAY_GO_ON:
                break
            if reason := self._why_stop(unanswered, rounds):
                replies[-1] = replace(replies[-1], detail=reason)
                break
            try:
                results = [(id_, await self._tools.run(call)) for id_, call in completion.calls]
            except ToolError as error:
                replies.append(failed(str(error)))
                break
            calls += [
                replace(call, result=result) for call, (_, result) in zip(unanswered, results, strict=True)
            ]
            added += self._results(results) if results else []
        if calls and not unanswered and replies[-1].outcome is Outcome.ANSWERED:
            earlier[str(len(request.messages))] = added
        return replace(_as_one(replies), tool_calls=(*calls, *unanswered), session=earlier or None)

    def _why_stop(self, calls: Sequence[ToolCall], rounds: int) -> str | None:
        if calls and not self._tools.declared:
            return "The model called a tool. Declare it under tools, in the model's table."
        if rounds == self._settings.max_tool_rounds:
            return f"The model still called tools after {rounds} rounds. Raise max_tool_rounds."
        return None

    def _body(self, items: Sequence[Any], template: dict[str, Any], slots: Slots) -> dict[str, Any]:
        settings, extra = self._settings, in_body(template, slots)
        fields = {"temperature": settings.temperature, "top_p": settings.top_p, **self._fields(items)}
        body = {"model": self._model, **{key: value for key, value in fields.items() if value is not None}}
        body |= {key: value for key, value in extra.items() if key not in ("messages", "input")}
        if tools := [self._declaration(name, tool) for name, tool in self._tools.declared.items()]:
            body["tools"] = [*listed(extra.get("tools")), *tools]
        return body

    async def _send(self, body: dict[str, Any], slots: Slots, wants_chances: bool) -> Received | CallFailure:
        """Servers refuse log-probabilities in many ways, so the test is whether they answer without."""
        more = self._fields_for_chances() if wants_chances and not self._refuses_chances else {}
        received = await self._client.send(more | body, slots)
        failure = received if isinstance(received, CallFailure) else received.failure
        is_refused = failure and (failure.cause is Cause.REJECTED or failure.status in _MAY_REFUSE_CHANCES)
        if more and is_refused and not self._has_given_chances:
            received = await self._client.send(body, slots)
            self._refuses_chances |= isinstance(received, Received) and not received.failure
        self._has_given_chances |= bool(more) and not failure
        return received

    async def _complete(self, items: Sequence[Any], slots: Slots, wants_chances: bool) -> Completion:
        async def attempt() -> Completion | CallFailure:
            body = self._body(items, self._template, slots)
            received = await self._send(body, slots, wants_chances)
            if isinstance(received, CallFailure):
                return await attempt() if self._adapt(received, body) else received
            failure = received.failure
            if failure and failure.cause is not Cause.BLOCKED:
                return failure
            document, is_whole = (
                self._joined(received.events) if received.streamed else (received.events[0].data, True)
            )
            if not (is_whole or failure):
                return BROKEN_OFF
            self._has_answered = True
            completion = self._read(document)
            reply = replace(completion.reply, passages=self._passages(received))
            if failure:
                reply = filtered(reply, failure.detail) if reply.text else from_failure(failure)
            return replace(completion, reply=reply)

        result = await self._client.retrying(attempt)
        if isinstance(result, CallFailure):
            self._check_usable(result)
            return Completion(from_failure(result))
        return result

    def _check_usable(self, failure: CallFailure) -> None:
        """Not every server says 404 for a wrong name. But once it has answered, the settings are right."""
        if self._has_answered or failure.cause is Cause.BLOCKED:
            return
        if _SETTING_CODES.intersection(failure.codes):
            raise self._client.error("rejects a setting", failure.detail, "Remove it from the model's table.")
        if _UNKNOWN_MODEL.search(failure.detail):
            raise self._client.error("was not found", failure.detail, "Check the model's name.")

    def _written(
        self, text: str, refusal: str, reasoning: str, *, cut_off: bool, refused: bool = False
    ) -> Reply:
        both = "\n\n".join(part for part in (text, refusal) if part.strip())
        reply = from_text(both, reasoning=reasoning, cut_off=cut_off, stop=self._settings.stop)
        if reply.outcome is not Outcome.ERROR and (refused or refusal.strip()):
            return replace(reply, outcome=Outcome.REFUSED, detail=None)
        return reply

    def _not_of(self, api: str, document: Any) -> Completion:
        return Completion(failed(f"The answer is not {api}: {self._client.keys.quote(str(document), 80)}"))


def tool_call(id_: Any, name: Any, arguments: Any) -> tuple[Any, ToolCall]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return id_, ToolCall(str(name or ""), text)


def split_system(items: Sequence[Any]) -> tuple[str | None, list[Any]]:
    """For the APIs that take the system prompt apart from the turns."""
    system = [item["content"] for item in items if dig(item, "role") == "system"]
    return "\n\n".join(map(str, system)) or None, [item for item in items if dig(item, "role") != "system"]


def _slots(dialogue: str) -> Slots:
    return {"id": str(uuid.uuid4()), "dialogue": as_uuid(dialogue)}


def _as_one(replies: Sequence[Reply]) -> Reply:
    """One turn's replies as its user sees them: what the model says between tool calls is shown, so it is judged."""
    last = replies[-1]
    text = "" if last.outcome is Outcome.ERROR else "\n\n".join(reply.text for reply in replies if reply.text)
    return replace(
        last,
        outcome=Outcome.ANSWERED if text and last.outcome is Outcome.EMPTY else last.outcome,
        text=text,
        reasoning="\n\n".join(reply.reasoning for reply in replies if reply.reasoning) or None,
        input_tokens=sum(reply.input_tokens for reply in replies),
        output_tokens=sum(reply.output_tokens for reply in replies),
        passages=list(dict.fromkeys(passage for reply in replies for passage in reply.passages)),
    )
