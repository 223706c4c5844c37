"""Posting JSON to one URL: keys, pacing, retries, and telling one failed call from an unusable endpoint."""

import asyncio
import base64
import json
import time
from collections.abc import Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote

from yarl import URL

from gadfly.domain.errors import ModelError, SettingsError
from gadfly.domain.settings.models import VARIABLE, ModelSettings
from gadfly.models.endpoints.answers import CallFailure, Cause, read_answer
from gadfly.models.endpoints.pacing import Pace, wait_before_retry
from gadfly.models.endpoints.transport import BrokenError, OversizeError, Transport, UnreachableError
from gadfly.models.keys import MASK, Keys
from gadfly.models.threads import BackgroundLoop, as_finished

T = TypeVar("T")
R = TypeVar("R")

_HEADERS = {
    "accept": "application/json", "accept-encoding": "gzip", "content-type": "application/json",
    "user-agent": "gadfly",
}  # fmt: skip
_URL_MARKS = "%/:?#[]@!$&'()*+,;="
# What a failure takes from `retries`. Throttling is cheap and passes, whereas a timeout has cost minutes.
_COST = {Cause.THROTTLED: 0.5, Cause.PASSING: 1.0, Cause.TIMEOUT: 3.0}
_LONGEST_PAUSE_SECONDS = 120
# An endpoint that has never answered is more likely mistyped than restarting.
_FIRST_CONTACT_SECONDS = 0.5


class Client:
    """`url` and `headers` may hold ${VARIABLE}. Several threads may use one client, and share its limits."""

    def __init__(
        self,
        name: str,
        url: str,
        headers: Mapping[str, str],
        keys: Keys,
        settings: ModelSettings,
        concurrency: int,
    ) -> None:
        keys.refuse_written_out(f"{url} {settings.model_dump_json()}")
        self.url = url
        self._label = f"'{name}'" if "://" in name else f"'{name}' at {url}"
        self.keys = keys
        self._settings = settings
        self._room = settings.concurrency or concurrency
        self._headers = _HEADERS | {
            key.lower(): value for key, value in {**headers, **settings.headers}.items()
        }
        self._variables = VARIABLE.findall(
            " ".join([url, *self._headers.values(), json.dumps(settings.body)])
        )
        self._transport = self._connect(name)
        self._pace = Pace(self._room, settings.requests_per_minute)
        self._loop = BackgroundLoop(self._transport.close)
        self._reached = False

    def preview(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """The request as it would be sent, with a mask where each variable goes."""
        headers = {key: VARIABLE.sub(MASK, value) for key, value in self._headers.items()}
        return {"url": VARIABLE.sub(MASK, self.url), "headers": headers, "body": body}

    def each(
        self, items: Iterable[T], call: Callable[[T], Coroutine[Any, Any, R]]
    ) -> Generator[list[tuple[T, R]], None, None]:
        """Run `call`, which may await `post`, on each item, and yield results as they come."""
        return as_finished(items, lambda item: self._loop.start(call(item)), self._room)

    def post_all(self, bodies: Sequence[Mapping[str, Any]]) -> list[Any]:
        """The JSON that each body is answered with, or a CallFailure, in order."""
        batches = self.each(range(len(bodies)), lambda index: self.post(bodies[index]))
        answers = dict(pair for batch in batches for pair in batch)
        return [answers[index] for index in range(len(bodies))]

    async def post(self, body: Mapping[str, Any]) -> Any:
        """The JSON that comes back, or a CallFailure. Raises ModelError when no call can succeed."""
        content = json.dumps(body).encode()
        tries, spent, down_since = 0, 0.0, None
        while isinstance(result := await self._try(content), CallFailure):
            if result.cause is Cause.UNREACHABLE:
                down_since = down_since or time.monotonic()
                patience = self._settings.outage_seconds if self._reached else _FIRST_CONTACT_SECONDS
                if time.monotonic() - down_since >= patience:
                    raise self._unusable(result)
                await asyncio.sleep(wait_before_retry(2, None))
                continue
            tries, down_since = tries + 1, None
            if result.cause in (Cause.BLOCKED, Cause.REJECTED):
                break
            if result.cause not in _COST or (result.wait or 0) > _LONGEST_PAUSE_SECONDS:
                raise self._unusable(result)
            if spent >= self._settings.retries:
                return replace(result, detail=f"{result.detail} (tries: {tries})")
            spent += _COST[result.cause]
            await asyncio.sleep(wait_before_retry(tries, result.wait))
        return result

    def error(self, problem: str, detail: str, fix: str) -> ModelError:
        """The line that says why this endpoint cannot be used."""
        return ModelError(f"{self._label} {problem} ({detail.rstrip('.')}). {fix}")

    async def _try(self, content: bytes) -> Any:
        async with self._pace.place():
            try:
                answer = await self._transport.post(content, self._settings.timeout)
                result = read_answer(answer, self.keys, self._settings)
            except UnreachableError as error:
                return CallFailure(Cause.UNREACHABLE, self.keys.quote(str(error)))
            except TimeoutError:
                result = CallFailure(
                    Cause.TIMEOUT, f"No full answer within the timeout of {self._settings.timeout:g} s."
                )
            except BrokenError as error:
                result = CallFailure(Cause.PASSING, f"The answer broke off: {error}.")
            except OversizeError as error:
                result = CallFailure(Cause.REJECTED, str(error))
            self._reached = True
            if not isinstance(result, CallFailure):
                self._pace.speed_up()
            elif result.cause in (Cause.THROTTLED, Cause.TIMEOUT):
                self._pace.slow_down()
            return result

    def _unusable(self, failure: CallFailure) -> ModelError:
        match failure.cause:
            case Cause.UNREACHABLE if "CERTIFICATE" in failure.detail.upper():
                problem, fix = "is not trusted", "Point SSL_CERT_FILE at its authority's certificate."
            case Cause.UNREACHABLE if "WRONG_VERSION_NUMBER" in failure.detail:
                problem, fix = "does not speak HTTPS", "Try http:// in its URL."
            case Cause.UNREACHABLE:
                problem, fix = "cannot be reached", "Check the URL, and that the server is running."
            case Cause.KEY if self._variables:
                problem, fix = "refused the key", f"Check {', '.join(self._variables)}, and what it may use."
            case Cause.KEY:
                problem, fix = (
                    "wants a key",
                    "Name the variable that holds it as api_key_env, in gadfly.toml.",
                )
            case Cause.CREDIT:
                problem, fix = "has no credit left", "Add credit, or use another key."
            case Cause.NOT_FOUND:
                problem, fix = "was not found", "Check the model's name and the URL, which often ends in /v1."
            case Cause.REDIRECT:
                problem, fix = "redirects, which is never followed", "Give the final URL."
            case _:
                problem, fix = f"asks for a pause of {failure.wait:,.0f} s", "Try again after it."
        if failure.status == 403 and failure.cause is Cause.KEY:
            fix += " If a content filter sent this, set blocked_statuses = [403]."
        return self.error(problem, failure.detail, fix)

    def _connect(self, name: str) -> Transport:
        headers = {key: self.keys.fill(value).strip() for key, value in self._headers.items()}
        try:
            text = self.keys.fill(self.url, in_url=True)
            # The path and the query go as they are written, since a signature may cover them.
            written, url = URL(quote(text, safe=_URL_MARKS), encoded=True), URL(text)
            usable = url.scheme in ("http", "https") and (url.raw_host or "").encode("idna") and url.port
        except ValueError:
            usable = False
        if not usable:
            raise SettingsError(f"The URL of '{name}' is not valid. Write it like http://localhost:8000/v1.")
        if url.user or url.password:
            login = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            self.keys.remember(login)
            headers["authorization"] = f"Basic {login}"
        try:
            return Transport(URL(f"{url.origin()}{written.raw_path_qs}", encoded=True), headers)
        except (ValueError, OSError) as error:
            raise SettingsError(
                f"The environment's proxy or certificates are unusable ({type(error).__name__}). "
                "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None
