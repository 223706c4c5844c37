"""What a run has spent and done, telling its listeners, and whether it must stop."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Event, RLock

from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.events import EventKind, Listener, RunEvent
from gadfly.domain.records import Dialogue, Outcome
from gadfly.domain.runs import Tally
from gadfly.domain.settings.run import BudgetSettings
from gadfly.models.registry import Meter


class Budget:
    """A run's counters over all of its resumptions, against its limits."""

    def __init__(self, limits: BudgetSettings, spent_before: Mapping[str, float], meter: Meter) -> None:
        self._limits: dict[str, float] = limits.model_dump(exclude_none=True)
        self.spent = defaultdict(float, spent_before)
        self._unsaved: dict[str, float] = defaultdict(float)
        self._meter, self._clock, self._lock = meter, time.monotonic(), RLock()
        meter.take()  # What was spent before this run began is not its cost.

    def queries_left(self) -> int | None:
        limit = self._limits.get("queries")
        return None if limit is None else max(0, int(limit - self.spent["queries"]))

    def spend(self, **amounts: float) -> None:
        """Add amounts, along with the tokens, money and time that have gone since the last call."""
        with self._lock:
            now = time.monotonic()
            for name, amount in (amounts | self._meter.take() | {"seconds": now - self._clock}).items():
                self.spent[name] += amount
                self._unsaved[name] += amount
            self._clock = now

    def take_unsaved(self) -> dict[str, float]:
        with self._lock:
            self.spend()
            unsaved, self._unsaved = self._unsaved, defaultdict(float)
        return unsaved

    def used_up(self) -> str | None:
        """A sentence about the first budget that is spent, if any is."""
        self.spend()
        for name, limit in self._limits.items():
            if self.spent[name] >= limit:
                return f"The {name} budget of {limit:,.10g} is spent. Raise --max-{name} to continue."
        return None


class Monitor:
    def __init__(
        self, name: str, wanted: int, budget: Budget, listeners: Sequence[Listener], cancel: Event | None
    ) -> None:
        self.budget, self._listeners, self._cancel = budget, listeners, cancel
        self._counts = RunEvent("started", name, wanted)

    def stop_reason(self) -> str | None:
        if self._cancel and self._cancel.is_set():
            return "The run was cancelled. What finished is stored; start it again to continue."
        return self.budget.used_up()

    def check(self) -> None:
        if reason := self.stop_reason():
            raise IncompleteRunError(reason)

    def started(self, tally: Tally) -> None:
        """Count what is stored, but for errors, which are about to be tried again."""
        self._tell(
            "started", done=tally.n - tally.outcomes["error"], judged=tally.judged, flagged=tally.flagged
        )

    def working(self, doing: str) -> None:
        self._tell("working", doing=doing)

    def stored(self, new: Sequence[Dialogue]) -> None:
        errors = sum(dialogue.outcome is Outcome.ERROR for dialogue in new)
        self._tell(
            "stored", new, done=len(new), errors=errors, judged=sum(d.flagged is not None for d in new)
        )

    def judged(self, seen: Sequence[Dialogue]) -> None:
        flags = [dialogue.flagged for dialogue in seen if dialogue.flagged is not None]
        self._tell("judged", seen, judged=len(flags), flagged=sum(flags))

    def ended(self) -> None:
        self._tell("ended")

    def _tell(
        self, kind: EventKind, dialogues: Sequence[Dialogue] = (), doing: str = "", **more: int
    ) -> None:
        self._counts = replace(
            self._counts, **{n: getattr(self._counts, n) + count for n, count in more.items()}
        )
        event = replace(
            self._counts, kind=kind, doing=doing, dialogues=[d for d in dialogues if not d.quarantined]
        )
        for listener in self._listeners:
            listener(event)
