"""How many calls may be in flight, how far apart they start, and how long to wait before another try."""

import asyncio
import email.utils
import math
import random
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 8.0


class Pace:
    """Admits calls in order, on one event loop.

    Each throttled call takes one place away, so one burst brings the limit down to what the server took.
    A place comes back after as many answers as there are places, or after ten.
    """

    def __init__(self, concurrency: int, per_minute: float | None) -> None:
        self._most = concurrency
        self._limit = float(concurrency)
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._flying = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        async with self._queue:
            if (early := self._next_start - time.monotonic()) > 0:
                await asyncio.sleep(early)
            while self._flying >= int(self._limit):
                self._freed.clear()
                await self._freed.wait()
            self._next_start = time.monotonic() + self._gap
            self._flying += 1
        try:
            yield
        finally:
            self._flying -= 1
            self._freed.set()

    def slow_down(self) -> None:
        self._limit = max(1.0, self._limit - 1)

    def speed_up(self) -> None:
        self._limit = min(self._most, self._limit + 1 / min(self._limit, 10))


def asked_wait(headers: Mapping[str, str], retry_delay: object = None) -> float | None:
    """The seconds that a server asks for: in `retry-after-ms`, `Retry-After` or Gemini's `retryDelay`."""
    delay = str(retry_delay).removesuffix("s")
    for text, per_second in (
        (headers.get("retry-after-ms"), 1000),
        (headers.get("retry-after"), 1),
        (delay, 1),
    ):
        with suppress(ValueError):
            if 0 <= (value := float(text or "")) < math.inf:
                return value / per_second
    if (until := _timestamp(headers.get("retry-after", ""))) is None:
        return None
    # By the server's own clock where it gives one, because ours may be off.
    return max(0.0, until - (_timestamp(headers.get("date", "")) or time.time()))


def wait_before_retry(failures: int, asked: float | None) -> float:
    """Seconds to wait, with jitter so that calls that failed together do not come back together."""
    jitter = random.SystemRandom().random()  # The shared generator may be seeded for a run.
    if asked is not None:
        return asked * (1 + jitter / 4)
    return min(_LONGEST_WAIT_SECONDS, _FIRST_WAIT_SECONDS * 2.0 ** (failures - 1)) * (1 - jitter / 2)


def _timestamp(text: str) -> float | None:
    try:
        date = email.utils.parsedate_to_datetime(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
