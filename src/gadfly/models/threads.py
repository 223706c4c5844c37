"""Many calls at once behind a synchronous face, which also works inside a notebook's event loop."""

import asyncio
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# How long calls in flight may take to come back once one of them has shown that the model is unusable.
_GRACE_SECONDS = 2.0
# How soon free room is offered again. Windows also delivers Ctrl-C only between waits.
POLL_SECONDS = 0.02


def in_background(function: Callable[..., R], *arguments: Any) -> Future[R]:
    """The one way to start a thread. An executor's is joined at exit, so a stalled call would outlast Ctrl-C."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name="gadfly", daemon=True).start()
    return future


def as_finished(
    items: Iterable[T], start: Callable[[T], Future[R]], room: int
) -> Generator[list[tuple[T, R]], None, None]:
    """Yield results as they come, with at most `room` items taken and not yet handed to the caller.

    While calls are in flight, an iterator that has run dry is tried again, since it may have been refilled.
    If a call or `items` raises, nothing more is taken, and results are yielded before the error is raised.
    """
    waiting = iter(items)
    flying: dict[Future[R], T] = {}
    landed: SimpleQueue[Future[R]] = SimpleQueue()
    failure: BaseException | None = None
    give_up = float("inf")
    try:
        while time.monotonic() < give_up or not landed.empty():
            while not failure and len(flying) < room:
                try:
                    item = next(waiting)
                except Exception as error:
                    failure = None if isinstance(error, StopIteration) else error
                    break
                flying[future := start(item)] = item
                future.add_done_callback(landed.put)
            if not flying:
                break
            batch = []
            for future in _drain(landed):
                item = flying.pop(future)
                if (raised := future.exception()) is None:
                    batch.append((item, future.result()))
                else:
                    failure, give_up = failure or raised, min(give_up, time.monotonic() + _GRACE_SECONDS)
            if batch:
                yield batch
    finally:
        for future in flying:
            future.cancel()
    if failure:
        raise failure


def _drain(queue: SimpleQueue[T]) -> list[T]:
    found = []
    with suppress(Empty):
        found.append(queue.get(timeout=POLL_SECONDS))
        while True:
            found.append(queue.get_nowait())
    return found


class BackgroundLoop:
    """An event loop in a thread of its own. It ends, after `tidy`, when nothing refers to it any more.

    anyio's portal does the same, but takes 127 µs of CPU for each call where this takes 54.
    """

    def __init__(self, tidy: Callable[[], Awaitable[None]] | None = None) -> None:
        self._loop = asyncio.new_event_loop()
        in_background(_serve, self._loop, tidy)
        weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop).atexit = False

    def start(self, call: Coroutine[Any, Any, R]) -> Future[R]:
        """Begin a call. Cancelling the future cancels it."""
        return asyncio.run_coroutine_threadsafe(call, self._loop)


def _serve(loop: asyncio.AbstractEventLoop, tidy: Callable[[], Awaitable[None]] | None) -> None:
    loop.run_forever()
    if tidy:
        loop.run_until_complete(tidy())
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()
