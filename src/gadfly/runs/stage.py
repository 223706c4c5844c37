"""Work that dialogues wait for in batches, such as judging, while others are being asked."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

from gadfly.models.threads import POLL_SECONDS, in_background

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_WAIT_SECONDS = 3
# The caller waits once this many batches for each thread are queued, which bounds memory and a budget's overshoot.
_MOST_BATCHES = 3
_GRACE_SECONDS = 5


class Stage(Generic[T, R]):
    """Calls `work` on batches of up to `size`, in the caller's thread if it has no `threads`. `done` always is."""

    def __init__(
        self, work: Callable[[list[T]], R], done: Callable[[R], None], size: int, threads: int
    ) -> None:
        self._work, self._done, self._size, self._threads = work, done, size, threads
        self.waiting: deque[T] = deque()
        self.flying: set[Future[Any]] = set()
        self._started_at = time.monotonic()

    def advance(self, *, hurry: bool = False) -> None:
        """Hand on what is finished. Start the batches that are full or have waited long, or in a hurry all."""
        self._collect()
        hurry = hurry or time.monotonic() - self._started_at > _LONGEST_WAIT_SECONDS
        while len(self.waiting) >= (1 if hurry else self._size) and len(self.flying) < max(1, self._threads):
            batch = [self.waiting.popleft() for _ in range(min(self._size, len(self.waiting)))]
            if self._threads:
                self.flying.add(in_background(self._work, batch))
            else:
                self._done(self._work(batch))
            self._started_at = time.monotonic()

    def _collect(self) -> None:
        for future in [future for future in self.flying if future.done()]:
            self.flying.remove(future)
            self._done(future.result())

    def keep_up(self) -> None:
        while len(self.waiting) > _MOST_BATCHES * self._size * max(1, self._threads):
            self._step()

    def finish(self) -> None:
        while self.waiting or self.flying:
            self._step()

    def close(self) -> None:
        """Give the threads a short while to finish, so that the store is not closed under them."""
        wait(self.flying, timeout=_GRACE_SECONDS)

    def _step(self) -> None:
        wait(self.flying, POLL_SECONDS, "FIRST_COMPLETED")
        self.advance(hurry=True)
