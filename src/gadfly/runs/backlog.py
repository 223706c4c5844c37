"""Judging stored dialogues while the next ones are being asked."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from queue import SimpleQueue
from threading import Thread

from gadfly.domain.records import Dialogue
from gadfly.runs.judging import BATCH

_SECONDS_BETWEEN_JUDGING = 3
# Asking waits once this many batches for each thread are unjudged, which bounds memory and a budget's overshoot.
_MOST_BATCHES = 4
_GRACE_SECONDS = 5

Batch = list[Dialogue]


class Backlog:
    """With no `threads`, `judge` is called in the caller's. `done` always is."""

    def __init__(self, judge: Callable[[Batch], Batch], done: Callable[[Batch], None], threads: int) -> None:
        self._judge, self._done = judge, done
        self._waiting: deque[Dialogue] = deque()
        self._flying: set[Future[Batch]] = set()
        self._judged_at = time.monotonic()
        self._jobs: SimpleQueue[tuple[Batch, Future[Batch]] | None] = SimpleQueue()
        # Daemons, so that a judge's slow call cannot keep the process from exiting.
        self._threads = [Thread(target=self._work, name="gadfly-judge", daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def add(self, dialogues: Sequence[Dialogue]) -> None:
        self._waiting.extend(dialogues)

    def advance(self) -> None:
        """Start the batches that are full or have waited long, and wait only if too many are unjudged."""
        is_late = time.monotonic() - self._judged_at > _SECONDS_BETWEEN_JUDGING
        while len(self._waiting) >= (1 if is_late else BATCH):
            self._start()
        self._collect(_MOST_BATCHES * len(self._threads))

    def finish(self) -> None:
        while self._waiting:
            self._start()
        self._collect(0)

    def close(self) -> None:
        """What stays unjudged is stored, and is judged when the run continues."""
        for future in self._flying:
            future.cancel()
        for _ in self._threads:
            self._jobs.put(None)
        give_up = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0, give_up - time.monotonic()))

    def _start(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
        if self._threads:
            future: Future[Batch] = Future()
            self._flying.add(future)
            self._jobs.put((batch, future))
        else:
            self._done(self._judge(batch))
        self._judged_at = time.monotonic()

    def _collect(self, most: int) -> None:
        while True:
            for future in [future for future in self._flying if future.done()]:
                self._flying.remove(future)
                self._done(future.result())
            if len(self._flying) <= most:
                return
            wait(self._flying, timeout=0.2, return_when=FIRST_COMPLETED)

    def _work(self) -> None:
        for batch, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._judge(batch))
                except BaseException as error:
                    future.set_exception(error)
