"""A Python function as a model: it takes the list of message dicts and returns the reply."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any

from gadfly.domain.errors import ModelError, describe
from gadfly.domain.records import Reply, Request
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.keys import Keys
from gadfly.models.replies import counted, failed, from_text, with_system_prompt
from gadfly.models.threads import BackgroundLoop, as_finished, in_background


@dataclass(frozen=True, slots=True)
class _Failure:
    detail: str


class PythonModel:
    """An async function gets `concurrency` calls at once. A plain one may not be thread-safe, so it is
    called in the asking thread, one call at a time, unless `settings.concurrency` allows more.
    """

    def __init__(
        self, name: str, function: Callable[..., Any], settings: ModelSettings, concurrency: int
    ) -> None:
        _check_signature(name, function)
        self.name = name
        self._function = function
        self._settings = settings
        self._async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._room = settings.concurrency or (concurrency if self._async else 1)
        self._keys = Keys(os.environ)
        self._loop = BackgroundLoop()
        self._slots = asyncio.Semaphore(self._room)
        self._turn = threading.RLock()

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]:
        if self._async or self._room > 1:
            yield from as_finished(
                requests, lambda request: self._loop.start(self._answer(request)), self._room
            )
            return
        for request in requests:
            with self._turn:
                result = self._call(request)
                if inspect.isawaitable(result):
                    [[(_, result)]] = as_finished([result], lambda one: self._loop.start(self._wait(one)), 1)
            yield [(request, self._read(request, result))]

    async def _answer(self, request: Request) -> Reply:
        async with self._slots:
            if self._async:
                result = self._call(request)
            else:
                result = await asyncio.wrap_future(in_background(self._call, request))
            return self._read(request, await self._wait(result) if inspect.isawaitable(result) else result)

    def _call(self, request: Request) -> object:
        try:
            return self._function(with_system_prompt(request.messages, self._settings.system_prompt))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return self._raised(error)

    async def _wait(self, result: Awaitable[object]) -> object:
        try:
            async with asyncio.timeout(self._settings.timeout) as limit:
                return await result
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if limit.expired():
                return _Failure(f"The function took longer than the timeout of {self._settings.timeout:g} s.")
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._raised(error)

    def _raised(self, error: BaseException) -> _Failure:
        return _Failure(f"The function raised {self._keys.quote(describe(error, limit=100_000))}")

    def _read(self, request: Request, result: object) -> Reply:
        if isinstance(result, _Failure):
            return failed(result.detail)
        if isinstance(result, dict) and "content" in result:
            result = result["content"]
        if result is None or isinstance(result, str):
            reply = from_text(self._keys.hide(result or ""), stop=self._settings.stop)
            return counted(reply, request.messages, None, None)
        return failed(f"The function returned {type(result).__name__}. Return the reply as a string.")


def _check_signature(name: str, function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind([])
    except TypeError:
        raise ModelError(
            f"'{name}' must take one argument, the list of messages. Change its signature."
        ) from None
    except ValueError:
        pass  # Functions written in C may not tell.
