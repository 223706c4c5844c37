"""Workers that take calls from one queue. A dead one is replaced, and its call goes to another."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from gadfly.distributed.joining import Size
from gadfly.distributed.worker import Setup, Worker
from gadfly.domain.errors import GadflyError, ModelError, describe
from gadfly.domain.protocols import Notify
from gadfly.models.threads import in_background

_TRIES = 3
_POLL_SECONDS = 0.2
_IDLE_SECONDS = 0.5


@dataclass(slots=True)
class _Call:
    method: str
    arguments: tuple[Any, ...]
    future: Future[Any] = field(default_factory=Future)
    deaths: int = 0

    def is_wanted(self) -> bool:
        return self.deaths > 0 or self.future.set_running_or_notify_cancel()


class WorkerPool:
    """Each worker has a thread here, which gives it one call at a time. So a slow worker simply gets fewer."""

    def __init__(self, size: Size, setup: Setup, outage_seconds: float, notify: Notify) -> None:
        self.workers = size.workers
        self._outage_seconds, self._notify = outage_seconds, notify
        self._kind = ray.remote(num_cpus=size.cpus, num_gpus=size.gpus, scheduling_strategy="SPREAD")(Worker)
        self._setup = ray.put(setup)
        self._calls: SimpleQueue[_Call] = SimpleQueue()
        self._closed = Event()
        self._alive: set[int] = set()
        self._alive_at = time.monotonic()
        self._told: set[str] = set()
        self._keepers = [in_background(self._keep, place) for place in range(size.workers)]

    def start(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call to a method of `Worker`."""
        self._calls.put(call := _Call(method.__name__, arguments))
        return call.future

    def close(self) -> None:
        self._closed.set()
        wait(self._keepers)
        self._fail_waiting("The run has left the Ray cluster.")

    def _keep(self, place: int) -> None:
        failed_starts = 0
        while not self._closed.is_set():
            actor: Any = self._kind.remote(self._setup)
            try:
                self._result(actor.call.remote("ready"))
                self._alive.add(place)
                failed_starts = 0
                self._serve(actor)
            except (RayError, GadflyError) as error:
                if place in self._alive:
                    self._notify("A Ray worker was lost. Its work goes to the others while a new one starts.")
                elif (failed_starts := failed_starts + 1) >= _TRIES and not self._alive:
                    self._fail_waiting(
                        f"A Ray worker cannot start ({_last_line(error)}). Install the same Gadfly on every node."
                    )
            finally:
                if place in self._alive:
                    self._alive_at = time.monotonic()
                    self._alive.discard(place)
                ray.kill(actor)
            self._closed.wait(min(failed_starts, 10))

    def _serve(self, actor: Any) -> None:
        while not self._closed.is_set():
            try:
                call = self._calls.get(timeout=_IDLE_SECONDS)
            except Empty:
                self._result(
                    actor.call.remote("ready")
                )  # Or a call would be blamed for an idle worker's death.
                continue
            if not call.is_wanted():
                continue
            try:
                call.future.set_result(self._result(actor.call.remote(call.method, *call.arguments)))
            except RayError as error:
                self._give_back(call, error)
                raise
            except Exception as error:
                call.future.set_exception(error)

    def _give_back(self, call: _Call, error: RayError) -> None:
        call.deaths += 1
        if call.deaths < _TRIES + self.workers:  # One lost node may take many workers with it.
            self._calls.put(call)
            return
        call.future.set_exception(
            ModelError(
                f"{call.deaths} Ray workers died on the same work ({_last_line(error)}). If memory ran out, set "
                "fewer workers in [ray] or a lower batch_size."
            )
        )

    def _result(self, reference: Any) -> Any:
        """Raises GadflyError if the call failed, and RayError if the worker did."""
        while not ray.wait([reference], timeout=_POLL_SECONDS)[0]:
            if self._closed.is_set():
                self._alive.clear()
                raise ModelError("The run has left the Ray cluster.")
            if not self._alive and time.monotonic() - self._alive_at > self._outage_seconds:
                self._fail_waiting(
                    f"The Ray cluster has had no room for a worker for {self._outage_seconds:g} s. See "
                    "`ray status`, free or add a node, then run the same command."
                )
        try:
            result, notes = ray.get(reference)
        except RayTaskError as error:
            if isinstance(cause := error.cause, GadflyError):
                raise type(cause)(f"On a Ray worker: {cause}") from None
            raise ModelError(
                f"A Ray worker raised {_last_line(cause)}. Check that each node has what the models and judges need."
            ) from error
        for note in notes:
            if note not in self._told:
                self._told.add(note)
                self._notify(note)
        return result

    def _fail_waiting(self, reason: str) -> None:
        with suppress(Empty):
            while True:
                if (call := self._calls.get_nowait()).is_wanted():
                    call.future.set_exception(ModelError(reason))


def _last_line(error: BaseException) -> str:
    """Ray quotes a whole traceback."""
    _, found, rest = str(error).strip().rpartition("Traceback")
    return rest.rpartition("\n")[2][:200] if found else describe(error, 200)
