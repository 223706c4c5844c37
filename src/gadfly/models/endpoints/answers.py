"""Reading a server's answer: its JSON, or else what kind of failure it is."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.pacing import asked_wait
from gadfly.models.endpoints.paths import dig, finder
from gadfly.models.endpoints.transport import HttpResponse, OversizeError
from gadfly.models.keys import Keys

MAX_NESTING = 64
_FILTER_CODES = {
    "bio_policy",
    "cyber_policy",
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "responsibleaipolicyviolation",
}
_CREDIT_CODES = {"insufficient_quota", "billing_hard_limit_reached", "budget_exceeded"}
_MODEL_CODES = {"model_not_found", "deploymentnotfound", "invalid_model", "unknown_model"}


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
    """A call that brought no result. `detail` is one line with no key in it; `codes` are the server's own."""

    cause: Cause
    detail: str
    status: int | None = None
    codes: Collection[str] = ()
    wait: float | None = None


def read_answer(answer: HttpResponse, keys: Keys, settings: ModelSettings) -> Any:
    """The JSON of a good answer, with keys masked, or a CallFailure."""
    status = answer.status
    if 300 <= status < 400:
        where = keys.quote(
            re.sub(r"[?#].*|(?<=//)[^/]*@", "", keys.hide(answer.headers.get("location", "nowhere")))
        )
        return CallFailure(Cause.REDIRECT, f"HTTP {status} to {where}", status)
    try:
        document = _masked(json.loads(answer.text, strict=False), keys.hide, MAX_NESTING)
    except RecursionError:
        raise OversizeError(f"The answer is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except ValueError:
        if status < 300:
            return CallFailure(
                Cause.PASSING, f"HTTP {status}, but not JSON: {keys.quote(answer.text, 80)}", status
            )
        document = None
    error = dig(document, "choices", 0, "error") or dig(document, "error") or dig(document, 0, "error")
    if status < 300:
        # Some gateways have already said 200 when the model behind them fails.
        paths = (settings.reply_path or "choices", settings.blocked_path)
        has_reply = dig(document, "error") and any(finder("The path", path)(document) for path in paths)
        if has_reply or not dig(error, "message"):
            return document
        code = error.get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 500
    details = found if isinstance(found := dig(error, "details"), list) else []
    places = (document, error, dig(error, "innererror"), *details)
    codes = {
        code.lower()
        for place in places
        for key in ("code", "type", "reason")
        if isinstance(code := dig(place, key), str)
    }
    candidates = (dig(error, "message"), error, dig(document, "message"), dig(document, "detail"))
    message = next((text for text in candidates if text and isinstance(text, str)), None)
    message = message or (answer.text if document is None else json.dumps(document))
    is_filtered = status in settings.blocked_statuses or (status == 403 and dig(error, "metadata", "reasons"))
    cause = Cause.BLOCKED if is_filtered else _cause(status, codes, message)
    if cause in (Cause.PASSING, Cause.THROTTLED) and answer.headers.get("x-should-retry") == "false":
        cause = Cause.REJECTED
    delays = (dig(entry, "retryDelay") for entry in details)
    detail = f"HTTP {status}: {keys.quote(message)}".removesuffix(": ")
    return CallFailure(
        cause, detail, status, codes, asked_wait(answer.headers, next(filter(None, delays), None))
    )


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
