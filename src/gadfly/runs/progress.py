"""Telling the user how far a run is: a live bar on a terminal, otherwise a line now and then."""

import sys
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from gadfly.domain.protocols import Notify
from gadfly.domain.records import Tally
from gadfly.domain.text import percent

_SECONDS_BETWEEN_LINES = 10
# The first dialogues carry the cost of loading and of a whole round's questions, and would mislead.
_ENOUGH_TO_ESTIMATE = 30


class Progress:
    def __init__(self, name: str, wanted: int, notify: Notify, *, live: bool) -> None:
        self._name, self._wanted, self._notify = name, wanted, notify
        self._done = self._done_at_start = self._flagged = self._judged = self._errors = 0
        self._started = self._last_line = time.monotonic()
        self._bar = Bar(
            BarColumn(bar_width=12),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not (live and sys.stderr.isatty()),
        )
        self._task = self._bar.add_task("", total=wanted)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def start_from(self, tally: Tally) -> None:
        """Count what is stored, but for errors, which are about to be tried again."""
        self._done = self._done_at_start = tally.n - tally.outcomes["error"]
        self._flagged, self._judged, self._started = tally.flagged, tally.judged, time.monotonic()
        self.add()

    def add(
        self, *, done: int = 0, errors: int = 0, flagged: int = 0, judged: int = 0, doing: str = ""
    ) -> None:
        self._done += done
        self._errors += errors
        self._flagged += flagged
        self._judged += judged
        now = time.monotonic()
        if not self._bar.disable:
            self._bar.update(self._task, completed=self._done, description=self._line(now, doing))
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._notify(self._line(now, doing))

    def _line(self, now: float, doing: str) -> str:
        parts = [f"{self._name}: {self._done:,}/{self._wanted:,}"]
        if self._judged:
            parts.append(f"{percent(self._flagged / self._judged)} flagged")
        if self._errors:
            parts.append(f"{self._errors:,} errors")
        new = self._done - self._done_at_start
        if new > min(_ENOUGH_TO_ESTIMATE, (self._wanted - self._done_at_start) // 10):
            minutes, seconds = divmod(
                round((now - self._started) / new * max(0, self._wanted - self._done)), 60
            )
            parts.append(f"{minutes}:{seconds:02} left")
        return ", ".join([*parts, doing] if doing else parts)
