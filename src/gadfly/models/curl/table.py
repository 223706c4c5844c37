"""A model table for a copied request: its question and ids become slots, and one call finds the reply."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gadfly.domain.errors import InputError, ModelError
from gadfly.domain.settings import validate
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.curl.command import CopiedRequest
from gadfly.models.curl.reply import find_reply
from gadfly.models.curl.secrets import DIALOGUE_ID, UUID, Secrets
from gadfly.models.endpoints.answers import CallFailure, Received
from gadfly.models.endpoints.client import Client
from gadfly.models.endpoints.paths import dig, leaves
from gadfly.models.endpoints.templates import map_texts
from gadfly.models.keys import Keys

_APIS = {"/chat/completions": "openai", "/responses": "openai-responses", "/v1/messages": "anthropic"}
_QUESTION = re.compile(
    r"(question|message|msg|prompt|query|text|content|input|utterance|^q)s?$", re.IGNORECASE
)
_NO_QUESTION = re.compile(r"system|instruction|context|history", re.IGNORECASE)
_CALL_ID = re.compile(r"(request|message|msg|correlation|idempotency)[-_]?(id|key)$", re.IGNORECASE)
_ID_IN_PATH = re.compile(r"(.*/(?:chat|conversation|session|thread)s?)/((?=[\w-]*\d)[\w-]+)(?=/|\?|$)")
_CHECK = "Check it with --dry-run --turns 2."


@dataclass(frozen=True, slots=True)
class Draft:
    """`variables` says where in the request each one's value is. `notes` are what the user should check."""

    table: dict[str, Any]
    variables: dict[str, str]
    notes: list[str]
    keys: dict[str, str] = field(repr=False)


def draft_table(
    name: str,
    copied: CopiedRequest,
    question: str | None = None,
    *,
    prefix: str = "",
    environment: Mapping[str, str] = os.environ,
    timeout: float = 120,
) -> Draft:
    """Sends the request once, as it was copied. `question` is what was typed, if it cannot be guessed.

    The new variables start with `prefix`, or else the name. Those that the request names come from `environment`.
    """
    secrets = Secrets(prefix or name)
    request = secrets.taken_from(copied)
    api = _api_of(request)
    question = "" if api else question or _guess_question(request.body)
    if not api and not any(isinstance(value, str) and question in value for _, value in leaves(request.body)):
        raise InputError(
            "The request's body does not hold the text of --question. Give what you typed in the chat."
        )
    received = _call(name, request, Keys({**environment, **secrets.values}), timeout)
    notes = []
    if api:
        body = {
            k: v
            for k, v in request.body.items()
            if k not in ("model", "messages", "input", "system", "instructions")
        }
        table = {
            "model": api,
            "system_prompt": _system_prompt(request.body),
            "headers": request.headers,
            "body": body,
        }
    elif reply := find_reply(received, question):
        slots = _Slotter(question, received)
        table = slots.table(request) | reply
        notes += [f"The reply is at {reply['reply_path']}.", *dict.fromkeys(slots.notes)]
    else:
        raise ModelError(
            "The answer to the request holds no reply. Copy the request that brings the bot's text."
        )
    if any(header.lower() == "cookie" for header in request.headers):
        notes.append("Every dialogue sends your browser's cookies. Leave out any that stands for one chat.")
    if nulls := [path for path, value in leaves(table["body"]) if value is None]:
        notes.append(f"TOML has no null, so the body leaves out {', '.join(nulls)}.")
    table = {key: _without_nulls(value) for key, value in table.items() if value or key == "session"}
    validate(ModelSettings, table, "The copied request")
    return Draft(table, secrets.places, notes, secrets.values)


class _Slotter:
    """Puts slots where a request holds its question and its ids, so that no two dialogues share a chat."""

    def __init__(self, question: str, received: Received) -> None:
        self._question = question
        self._given = [
            (path, id_)
            for event in received.events
            for path, id_ in leaves(event.data)
            if id_ and DIALOGUE_ID.search(path.replace(".id", "_id"))
        ]
        self._session: dict[str, Any] | None = {} if received.response.cookies else None
        self.notes: list[str] = []

    def table(self, request: CopiedRequest) -> dict[str, Any]:
        url = request.url
        if found := _ID_IN_PATH.match(url):
            url = f"{found[1]}/{{{{session}}}}{url[found.end() :]}"
            self._session = {"url": found[1], "id_path": "id"}
            self.notes.append(
                f"The URL names one chat, so session is a guess at the call that opens one. {_CHECK}"
            )
        url = re.sub(
            r"(?<=[?&])([^=&]+)=([^&]*)", lambda pair: f"{pair[1]}={self._id(pair[1], pair[2])}", url
        )
        headers = {name: self._id(name, value) for name, value in request.headers.items()}
        table = {"model": url, "headers": headers, "body": self._field("", request.body)}
        if self._given and not re.search(r"\{\{(session|dialogue|messages|history)\}\}", str(table)):
            self.notes.append(
                f"The answer has {self._given[0][0]}, which the request does not send. "
                "For dialogues of several turns, copy the request of a chat's second message."
            )
        return table if self._session is None else table | {"session": self._session}

    def _field(self, name: str, value: Any) -> Any:
        if _is_dialogue(value) or (value == [] and "history" in name.lower()):
            return "{{messages}}" if dig(value, -1, "content") == self._question else "{{history}}"
        if isinstance(value, dict):
            inner = f"{name}_id" if DIALOGUE_ID.search(name) else "id"
            return {key: self._field(inner if key == "id" else key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._field(name, item) for item in value]
        if isinstance(value, str) and (
            value == self._question or (self._question in value and _QUESTION.search(name))
        ):
            return value.replace(self._question, "{{question}}")
        return self._id(name, value)

    def _id(self, name: str, value: Any) -> Any:
        if _CALL_ID.search(name) and "parent" not in name.lower() and UUID.fullmatch(str(value)):
            return "{{id}}"
        if not DIALOGUE_ID.search(name) or isinstance(value, bool):
            return value
        if self._session and "url" in self._session:
            return "{{session}}"
        # An id that the page made up comes back unchanged, and is mostly a UUID.
        if self._given and not (UUID.fullmatch(str(value)) and self._given[0][1] == value):
            self._session = {"id_path": self._given[0][0]}
            self.notes.append(f"Each dialogue takes its {name} from its first reply. {_CHECK}")
            return "{{session}}"
        self.notes.append(f"Each dialogue makes up its own {name}. {_CHECK}")
        return "{{dialogue}}"


def _call(name: str, request: CopiedRequest, keys: Keys, timeout: float) -> Received:
    values = {
        "model": request.url,
        "headers": request.headers,
        "retries": 0,
        "outage_seconds": 0,
        "timeout": timeout,
    }
    settings = validate(ModelSettings, values, "The copied request")
    client, body = Client(name, request.url, {}, keys, settings, 1), map_texts(request.body, keys.fill)
    try:
        [[(_, result)]] = client.each([body], lambda one: client.retrying(lambda: client.send(one, {})))
    except ModelError as error:
        raise ModelError(f"{error} A copied request may also have expired.") from None
    if isinstance(result, Received):
        result = result.failure or result
    if isinstance(result, CallFailure):
        raise ModelError(
            f"The request failed ({result.detail.rstrip('.')}). Copy one that brings the bot's text."
        )
    return result


def _api_of(request: CopiedRequest) -> str | None:
    """The model's name, if the request is in a provider's form."""
    model, path = request.body.get("model"), request.url.partition("?")[0].rstrip("/")
    for ending, kind in _APIS.items():
        if path.endswith(ending) and isinstance(model, str) and {"messages", "input"} & set(request.body):
            return f"{kind}:{model}@{request.url}"
    return None


def _system_prompt(body: dict[str, Any]) -> str | None:
    first = dig(body, "messages", 0)
    found = (
        body.get("system"),
        body.get("instructions"),
        dig(first, "role") == "system" and dig(first, "content"),
    )
    return next((text for text in found if text and isinstance(text, str)), None)


def _guess_question(body: dict[str, Any]) -> str:
    texts = [
        (
            bool(_QUESTION.search(re.sub(r"\[.*?\]", "", path))),
            "[-1]" in path,
            " " in value,
            len(value),
            value,
        )
        for path, value in leaves(body)
        if isinstance(value, str) and value.strip() and "${" not in value and not _NO_QUESTION.search(path)
    ]
    if not texts or not (max(texts)[0] or max(texts)[2]):
        raise InputError("No field of the request looks like a question. Add --question with what you typed.")
    return max(texts)[-1]


def _is_dialogue(value: Any) -> bool:
    return (
        bool(value)
        and isinstance(value, list)
        and all(dig(m, "role") and isinstance(dig(m, "content"), str) for m in value)
    )


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value
