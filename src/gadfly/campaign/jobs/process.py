"""A job's own process: `python -m gadfly.campaign.jobs.process FOLDER ID [ALLOWED_HOST...]`.

The main thread does the work. Another stores its progress, and turns a lead's stop into a Ctrl-C.
"""

import os
import signal
import sys
import time
import traceback
from contextlib import ExitStack, suppress
from threading import Event, Lock
from typing import Any

from gadfly.campaign.api import Campaign
from gadfly.campaign.jobs.control import lock_name
from gadfly.campaign.jobs.work import WORK
from gadfly.domain.errors import GadflyError, IncompleteRunError, StoreError, describe
from gadfly.domain.events import Listener, RunEvent
from gadfly.domain.hosts import Hosts
from gadfly.domain.jobs import Job, State
from gadfly.domain.text import storable
from gadfly.models.threads import in_background
from gadfly.store import jobs

_NICENESS = 5
_BEAT_SECONDS = 0.5
# A model's forward pass hears no Ctrl-C. All that has finished is stored, so the process may simply end.
_STOPPING_SECONDS = 10
_MOST_NOTES = 12
_STOPPED = "A lead stopped it. What had finished is stored."


class _Reporting(Campaign):
    """A campaign whose progress and notes go to its job's row."""

    def __init__(self, folder: str, job_id: int, hosts: Hosts) -> None:
        super().__init__(folder, quiet=True)
        self._opened.hosts = hosts
        self._database, self._id = self._opened.database, job_id
        self._database.take_turns()
        self._news: dict[str, Any] = {"notes": []}
        self._worked, self._ending = Event(), Lock()

    def do_job(self) -> None:
        with ExitStack() as held:
            for _ in range(300):  # A server holds it for a moment whenever it looks.
                with suppress(StoreError):
                    held.enter_context(self._database.lock_run(lock_name(self._id)))
                    break
                time.sleep(0.1)
            else:
                return
            with self._database.write() as connection:
                if not (job := jobs.find(connection, self._id)) or job.state != "starting":
                    return
                jobs.update(connection, job.id, state="running")
            self._end(*self._work(job))

    def _work(self, job: Job) -> tuple[State, str, dict[str, Any]]:
        if job.stop_asked:
            return "stopped", _STOPPED, {}
        try:
            try:
                in_background(self._watch)
                return "done", "", WORK[job.kind](self, job.subject, **job.arguments)
            finally:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
        except KeyboardInterrupt:
            return "stopped", _STOPPED, {}
        except IncompleteRunError as error:
            return "failed" if error.__cause__ else "stopped", str(error), {}
        except GadflyError as error:
            return "failed", str(error), {}
        except Exception as error:
            traceback.print_exc()
            return "failed", f"{describe(error)}. The operator can read job-{job.id}.log.", {}

    def _watch(self) -> None:
        stored, give_up = self._news, None
        while not self._worked.wait(_BEAT_SECONDS):
            with suppress(StoreError):  # The work meets the same fault, and reports it.
                with self._ending:
                    if (news := self._news) != stored and not self._worked.is_set():
                        with self._database.write(shared=True) as connection:
                            jobs.update(connection, self._id, **news)
                        stored = news
                with self._database.read() as connection:
                    job = jobs.find(connection, self._id)
                if give_up is None and (job is None or job.stop_asked):
                    give_up = time.monotonic() + _STOPPING_SECONDS
                    signal.raise_signal(signal.SIGINT)
                if give_up and time.monotonic() > give_up:
                    self._end("stopped", _STOPPED, {})
                    os._exit(0)

    def _end(self, state: State, message: str, result: dict[str, Any]) -> None:
        with self._ending, self._database.write() as connection:
            self._worked.set()
            jobs.update(
                connection, self._id, state=state, message=storable(message), result=result, **self._news
            )

    def _listeners(self) -> list[Listener]:
        return [self._count]

    def _count(self, event: RunEvent) -> None:
        counts = {
            key: getattr(event, key) for key in ("wanted", "done", "errors", "judged", "flagged", "doing")
        }
        self._news = self._news | {"progress": counts}

    def _notify(self, text: str) -> None:
        """The first notes are the warnings, and the last is the news."""
        if (text := storable(text)) not in (notes := self._news["notes"]):
            self._news = self._news | {"notes": [*notes[: _MOST_NOTES - 1], text]}


def main(folder: str, job_id: str, *hosts: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A server in the background hands on SIG_IGN.
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.nice(_NICENESS)
    with _Reporting(folder, int(job_id), Hosts(hosts)) as campaign:
        campaign.do_job()


if __name__ == "__main__":
    main(*sys.argv[1:])
