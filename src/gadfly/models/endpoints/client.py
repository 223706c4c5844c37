"""Posting JSON to one endpoint: keys, pacing, retries, and telling one failed call from an unusable endpoint."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from gadfly.domain.errors import ModelError
from gadfly.domain.settings.models import VARIABLE, ModelSettings
from gadfly.models.endpoints.answers import CallFailure, Cause, Received, read_answer
from gadfly.models.endpoints.pacing import Pace, wait_before_retry
from gadfly.models.endpoints.templates import Route, Slots
from gadfly.models.endpoints.tokens import Token
from gadfly.models.endpoints.transport import BrokenError, OversizeError, Transport, UnreachableError
from gadfly.models.keys import Keys
from gadfly.models.threads import BackgroundLoop, as_finished

T = TypeVar("T")
R = TypeVar("R")

# What a failure takes from `retries`. Throttling is cheap and passes, whereas a timeout has cost minutes.
_COST = {Cause.THROTTLED: 0.5, Cause.PASSING: 1.0, Cause.TIMEOUT: 3.0}
_LONGEST_PAUSE_SECONDS = 120
# An endpoint that has never answered is more likely mistyped than restarting.
_FIRST_CONTACT_SECONDS = 0.5


class Client:
    """Several threads may use one client, and share its limits. `folder` is where a key's command runs."""

    def __init__(
        self, name: str, url: str, headers: Mapping[str, str], keys: Keys, settings: ModelSettings,
        concurrency: int, folder: Path = Path(),
    ) -> None:  # fmt: skip
        keys.refuse_written_out(f"{url} {settings.model_dump_json()}")
        self.route = Route(name, url, {**headers, **settings.headers}, keys)
        self.keys = keys
        self._label = f"'{name}'" if "://" in name else f"'{name}' at {url}"
        self._settings = settings
        self._room = settings.concurrency or concurrency
        self._transport = Transport(settings.timeout, settings.outage_seconds)
        self._transport.prepare(self.route.origin)
        self._token = Token(name, settings, keys, self._transport, folder) if settings.has_token else None
        self._pace = Pace(self._room, settings.requests_per_minute)
        self._loop = BackgroundLoop(self._transport.close)
        self._reached = False

    def route_to(self, name: str, url: str) -> Route:
        """Another URL that gets the same headers."""
        route = Route(name, url, self.route.headers, self.keys)
        self._transport.prepare(route.origin)
        return route

    def each(
        self, items: Iterable[T], call: Callable[[T], Coroutine[Any, Any, R]]
    ) -> Generator[list[tuple[T, R]], None, None]:
        """Run `call`, which may await `send`, on each item, and yield results as they come."""
        return as_finished(items, lambda item: self._loop.start(call(item)), self._room)

    def post_all(self, bodies: Sequence[Mapping[str, Any]]) -> list[Any]:
        """The JSON that each body is answered with, or a CallFailure, in order."""

        async def post(index: int) -> Any:
            result = await self.send(bodies[index], {})
            if isinstance(result, CallFailure):
                return result
            return result.failure or next((event.data for event in result.events), None)

        batches = self.each(range(len(bodies)), lambda index: self.retrying(partial(post, index)))
        answers = dict(pair for batch in batches for pair in batch)
        return [answers[index] for index in range(len(bodies))]

    async def retrying(self, attempt: Callable[[], Awaitable[R | CallFailure]]) -> R | CallFailure:
        """Repeat an attempt while it fails in a way that may pass. Raises ModelError when no call can succeed."""
        tries, spent, down_since = 0, 0.0, None
        while isinstance(result := await attempt(), CallFailure):
            if result.cause is Cause.UNREACHABLE:
                down_since = down_since or time.monotonic()
                patience = self._settings.outage_seconds
                patience = patience if self._reached else min(patience, _FIRST_CONTACT_SECONDS)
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
                return replace(result, detail=f"{result.detail} (tries: {tries})") if tries > 1 else result
            spent += _COST[result.cause]
            await asyncio.sleep(wait_before_retry(tries, result.wait))
        return result

    async def send(
        self, body: Any, slots: Slots, route: Route | None = None, cookies: Mapping[str, str] | None = None
    ) -> Received | CallFailure:
        """One request, repeated only with a new token after a 401."""
        content = json.dumps(body).encode()
        for tries in count(1):
            async with self._pace.place():
                token = await self._token.get() if self._token else ""
                url, headers = (route or self.route).filled({**slots, "token": token})
                result = await self._exchange(partial(self._transport.post, url, headers, content, cookies))
            if not self._token:
                break
            if isinstance(result, Received):
                self._token.accepted(token)
            if not (
                isinstance(result, CallFailure) and result.status == 401 and self._token.refused(token, tries)
            ):
                break
        return result

    def error(self, problem: str, detail: str, fix: str) -> ModelError:
        """The line that says why this endpoint cannot be used."""
        return ModelError(f"{self._label} {problem} ({detail.rstrip('.')}). {fix}")

    async def _exchange(self, post: Callable[[], Awaitable[Any]]) -> Received | CallFailure:
        try:
            result = read_answer(await post(), self.keys, self._settings)
        except UnreachableError as error:
            return CallFailure(Cause.UNREACHABLE, self.keys.quote(str(error)), unheard=True)
        except TimeoutError:
            result = CallFailure(
                Cause.TIMEOUT, f"No full answer within the timeout of {self._settings.timeout:g} s."
            )
        except BrokenError as error:
            result = CallFailure(Cause.PASSING, f"The answer broke off: {error}.")
        except OversizeError as error:
            result = CallFailure(Cause.REJECTED, str(error))
        self._reached = True
        failure = result.failure if isinstance(result, Received) else result
        if not failure:
            self._pace.speed_up()
        elif failure.cause in (Cause.THROTTLED, Cause.TIMEOUT):
            self._pace.slow_down()
        return result

    def _unusable(self, failure: CallFailure) -> ModelError:
        sent = " ".join([self.route.url, *self.route.headers.values(), json.dumps(self._settings.body)])
        sources = [self._token.setting] if self._token else VARIABLE.findall(sent)
        match failure.cause:
            case Cause.UNREACHABLE if "CERTIFICATE" in failure.detail.upper():
                problem, fix = "is not trusted", "Point SSL_CERT_FILE at its authority's certificate."
            case Cause.UNREACHABLE if "WRONG_VERSION_NUMBER" in failure.detail:
                problem, fix = "does not speak HTTPS", "Try http:// in its URL."
            case Cause.UNREACHABLE:
                problem, fix = "cannot be reached", "Check the URL, and that the server is running."
            case Cause.KEY if sources:
                problem, fix = "refused the key", f"Check {', '.join(sources)}, and what it may use."
            case Cause.KEY:
                problem, fix = "wants a key", "Name its variable as api_key_env, in gadfly.toml."
            case Cause.CREDIT:
                problem, fix = "has no credit left", "Add credit, or use another key."
            case Cause.NOT_FOUND if self._settings.is_service:
                problem, fix = "was not found", "Check that URL in its table."
            case Cause.NOT_FOUND:
                problem, fix = "was not found", "Check the model's name and the URL, which often ends in /v1."
            case Cause.REDIRECT:
                problem, fix = "redirects, which is never followed", "Give the final URL."
            case _:
                problem, fix = f"asks for a pause of {failure.wait:,.0f} s", "Try again after it."
        if failure.status == 403 and failure.cause is Cause.KEY:
            fix += " If a content filter sent this, set blocked_statuses = [403]."
        return self.error(problem, failure.detail, fix)
