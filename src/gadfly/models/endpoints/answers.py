"""Reading a server's answer: its events, and what kind of failure it tells of."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.events import Event, events_of, is_stream
from gadfly.models.endpoints.pacing import asked_wait
from gadfly.models.endpoints.paths import dig, listed
from gadfly.models.endpoints.transport import HttpResponse
from gadfly.models.keys import Keys


class Cause(Enum):
    """Why a call failed, which decides what happens next."""

    # Worth another try.
    THROTTLED = auto()
    TIMEOUT = auto()
    PASSING = auto()
    UNREACHABLE = auto()
    # The end of this call.
    BLOCKED = auto()
    REJECTED = auto()
    # The end of every call.
    KEY = auto()
    CREDIT = auto()
    NOT_FOUND = auto()
    REDIRECT = auto()


_FILTER_CODES = {
    "bio_policy", "content_filter", "content_policy_violation", "cyber_policy", "invalid_prompt",
    "misalignment_policy_violation", "responsibleaipolicyviolation",
}  # fmt: skip
_CREDIT_CODES = {"insufficient_quota", "billing_error", "billing_hard_limit_reached", "budget_exceeded"}
_MODEL_CODES = {"model_not_found", "deploymentnotfound", "invalid_model", "unknown_model"}
# What an error that comes after a 200 would have been sent with.
_STATUS_OF = {
    "overloaded_error": 529, "rate_limit_error": 429, "rate_limit_exceeded": 429, "context_length_exceeded": 400,
    "invalid_request_error": 400,
}  # fmt: skip
# Anthropic and Gemini send these as a plain 400. Only the start counts, since a message may quote the question.
_UNCODED = {
    "Output blocked by content filtering policy": Cause.BLOCKED,
    "Your credit balance is too low": Cause.CREDIT,
    "You have reached your specified": Cause.CREDIT,
    "API key not valid": Cause.KEY,
    "Please pass a valid API key": Cause.KEY,
}


@dataclass(frozen=True, slots=True)
class CallFailure:
    """A call that brought no result. `detail` is one line with no key in it; `codes` are the server's own.

    `unheard` says that the service cannot have acted on the request.
    """

    cause: Cause
    detail: str
    status: int | None = None
    codes: Collection[str] = ()
    wait: float | None = None
    unheard: bool = False


BROKEN_OFF = CallFailure(Cause.PASSING, "The answer broke off: the stream lacks its last event.")


@dataclass(frozen=True, slots=True)
class Received:
    """An answer with a good status. Unless it is streamed, it is one event. `failure` is any error within it."""

    response: HttpResponse
    events: Sequence[Event]
    streamed: bool
    failure: CallFailure | None


def read_answer(response: HttpResponse, keys: Keys, settings: ModelSettings) -> Received | CallFailure:
    status = response.status
    if 300 <= status < 400:
        where = re.sub(r"[?#].*|(?<=//)[^/]*@", "", keys.hide(response.headers.get("location", "nowhere")))
        return CallFailure(Cause.REDIRECT, f"HTTP {status} to {keys.quote(where)}", status)
    if status >= 400:
        [event] = events_of(replace(response, content_type=""), keys.hide)
        return _failure(event, response, keys, settings)
    events, streamed = events_of(response, keys.hide), is_stream(response)
    failure = None
    if streamed:
        if told := next((event for event in events if _ends_badly(event, events[-2:])), None):
            failure = _failure(told, response, keys, settings)
    elif events[0].data is None and events[0].text.strip() != "null":
        failure = CallFailure(
            Cause.PASSING, f"HTTP {status}, but not JSON: {keys.quote(response.text, 80)}", status
        )
    elif dig(_error_in(dig(events[0].data, "choices", 0) or events[0].data), "message"):
        # Some gateways have already said 200 when the model behind them fails.
        failure = _failure(events[0], response, keys, settings)
    return Received(response, events, streamed, failure)


def _ends_badly(event: Event, last: Sequence[Event]) -> bool:
    """An error in an event of some other type, such as a tool's, counts only if no more of the answer follows."""
    if "error" in event.types:
        return True
    is_last = event is last[-1] or (event is last[0] and last[-1].ending is not None)
    if _error_in(event.data):
        return is_last or set(event.types) == {"message"}
    return is_last and event.types[0].lower().endswith(("error", "failed"))


def _error_in(document: Any) -> Any:
    places = (dig(document, "choices", 0), document, dig(document, 0), dig(document, "response"))
    return next((error for place in places if (error := dig(place, "error"))), None)


def _failure(event: Event, response: HttpResponse, keys: Keys, settings: ModelSettings) -> CallFailure:
    document, status = event.data, response.status
    error = _error_in(document)
    details = listed(dig(error, "details"))
    codes = {
        code.lower()
        for place in (document, error, dig(error, "innererror"), *details)
        for key in ("code", "type", "reason")
        if isinstance(code := dig(place, key), str)
    }
    if status < 300:
        told = (dig(error, "code"), dig(document, "status"), *map(_STATUS_OF.get, sorted(codes)))
        status = next((code for code in told if isinstance(code, int) and 400 <= code < 600), 500)
    candidates = (dig(error, "message"), error, dig(document, "message"), dig(document, "detail"))
    message = next((text for text in candidates if text and isinstance(text, str)), None)
    message = message or (event.text if document is None else json.dumps(document))
    is_filtered = status in settings.blocked_statuses or (status == 403 and dig(error, "metadata", "reasons"))
    cause = Cause.BLOCKED if is_filtered else _cause(status, codes, message)
    if cause in (Cause.PASSING, Cause.THROTTLED) and response.headers.get("x-should-retry") == "false":
        cause = Cause.REJECTED
    where = (
        "The stream ended in an error" if response.status < 300 and is_stream(response) else f"HTTP {status}"
    )
    wait = asked_wait(response.headers, next(filter(None, (dig(d, "retryDelay") for d in details)), None))
    detail = f"{where}: {keys.quote(message)}".removesuffix(": ")
    return CallFailure(cause, detail, status, codes, wait, unheard=response.status == 429)


def _cause(status: int, codes: set[str], message: str) -> Cause:
    for start, cause in _UNCODED.items():
        if message.startswith(start):
            return cause
    if codes & _FILTER_CODES:
        return Cause.BLOCKED
    if status == 402 or codes & _CREDIT_CODES:
        return Cause.CREDIT
    if status in (404, 405, 410) or codes & _MODEL_CODES:
        return Cause.NOT_FOUND
    if status in (401, 403, 407) or "api_key_invalid" in codes:
        return Cause.KEY
    if status in (429, 503, 529):
        return Cause.THROTTLED
    return Cause.PASSING if status in (408, 409) or status >= 500 else Cause.REJECTED
