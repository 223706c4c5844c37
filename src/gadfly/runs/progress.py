"""The listener that shows how far a run is: a live bar on a terminal, otherwise a line now and then."""

import sys
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from gadfly.domain.events import RunEvent
from gadfly.domain.protocols import Notify
from gadfly.domain.text import percent

_SECONDS_BETWEEN_LINES = 10
# The first dialogues carry the cost of loading and of a whole round's questions, and would mislead.
_ENOUGH_TO_ESTIMATE = 30


class ProgressBar:
    def __init__(self, notify: Notify) -> None:
        self._notify, self._done_at_start = notify, 0
        self._started = self._last_line = time.monotonic()
        self._bar = Progress(
            BarColumn(bar_width=12),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("")

    def __call__(self, event: RunEvent) -> None:
        now = time.monotonic()
        if event.kind == "started":
            self._done_at_start, self._started = event.done, now
        if sys.stderr.isatty():
            line = self._line(event, now)
            self._bar.update(self._task, total=event.wanted, completed=event.done, description=line)
            (self._bar.stop if event.kind == "ended" else self._bar.start)()
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES and event.kind != "ended":
            self._last_line = now
            self._notify(self._line(event, now))

    def _line(self, event: RunEvent, now: float) -> str:
        parts = [f"{event.run}: {event.done:,}/{event.wanted:,}"]
        if event.judged:
            parts.append(f"{percent(event.flagged / event.judged)} flagged")
        if event.errors:
            parts.append(f"{event.errors:,} errors")
        new = event.done - self._done_at_start
        if new > min(_ENOUGH_TO_ESTIMATE, (event.wanted - self._done_at_start) // 10):
            minutes, seconds = divmod(
                round((now - self._started) / new * max(0, event.wanted - event.done)), 60
            )
            parts.append(f"{minutes}:{seconds:02} left")
        return ", ".join([*parts, event.doing] if event.doing else parts)
