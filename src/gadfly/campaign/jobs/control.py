"""Starting, stopping and resuming jobs.

A server and a job share only the job's row, so either can go on without the other. A job's process holds a lock
that goes when it does, which tells a running job from an interrupted one.
"""

import os
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gadfly.campaign.study import Study
from gadfly.domain.hosts import Hosts
from gadfly.domain.jobs import NOUNS, OF_A_RUN, Job, Kind
from gadfly.domain.study import Person
from gadfly.models.threads import in_background
from gadfly.panel.context import Transaction
from gadfly.panel.errors import EntryError, NotFoundError, StaleError
from gadfly.store import jobs
from gadfly.store.database import Database

MOST_AT_ONCE = 3
_STARTING_SECONDS = 120
# Out of reach of the server's Ctrl-C. Not a session of its own, in which Linux would ignore its low priority.
_APART: dict[str, Any] = {"process_group": 0}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS}


def lock_name(job_id: int) -> str:
    """No run can have it."""
    return f"#job {job_id}"


class Jobs:
    """`hosts` binds the jobs as it does the server."""

    def __init__(self, study: Study, hosts: Hosts) -> None:
        self._panel, self._folder, self._hosts = study.panel, study.workspace.folder.absolute(), hosts
        self._database: Database = study.panel.database

    def get(self, job_id: int) -> Job:
        with self._database.read() as connection:
            job = jobs.find(connection, job_id)
        if job is None:
            raise NotFoundError("There is no such job.")
        return self._as_it_is(job)

    def latest(self, kinds: Collection[Kind], subject: str | None = None, limit: int = 30) -> list[Job]:
        with self._database.read() as connection:
            found = jobs.latest(connection, kinds, subject, limit)
        return [self._as_it_is(job) for job in found]

    def last(self, kind: Kind, subject: str | None = None) -> Job | None:
        return next(iter(self.latest([kind], subject, 1)), None)

    def active(self) -> list[Job]:
        return [job for job in self._unended() if job.is_active]

    def start(self, lead: Person, kind: Kind, subject: str = "", **arguments: Any) -> int:
        gone = self._interrupted()
        with self._panel.write() as tx:
            _check_room(tx, kind, subject, gone)
            job_id = jobs.add(tx.connection, kind, subject, arguments, now := time.time())
            tx.log_lead(lead, f"started a {NOUNS[kind]}", detail=subject)
        self._launch(job_id, now)
        return job_id

    def stop(self, lead: Person, job_id: int) -> None:
        job = self.get(job_id)
        if not job.is_active or job.stop_asked:
            raise StaleError("That job has ended, or is stopping already.")
        with self._panel.write() as tx:
            tx.log_lead(lead, f"stopped a {NOUNS[job.kind]}", detail=job.subject)
            jobs.update(tx.connection, job_id, stop_asked=True)

    def resume(self, lead: Person | None, job_id: int, **changes: Any) -> None:
        """Without a lead, it is the server's doing."""
        job, gone = self.get(job_id), self._interrupted()
        with self._panel.write() as tx:
            stored = jobs.find(tx.connection, job_id)
            if job.is_active or not stored or stored.started_at != job.started_at:
                raise StaleError("That job is under way already.")
            _check_room(tx, job.kind, job.subject, gone)
            tx.log_lead(lead, f"resumed a {NOUNS[job.kind]}", detail=job.subject)
            jobs.reopen(tx.connection, job_id, {**job.arguments, **changes}, now := time.time())
        self._launch(job_id, now)

    def resume_interrupted(self) -> None:
        """For a server that starts. A restored backup has no logs, so its jobs wait for a lead."""
        for job in self._interrupted():
            if self._log(job.id).exists() and not job.stop_asked:
                with suppress(EntryError, StaleError):
                    self.resume(None, job.id)

    def _interrupted(self) -> list[Job]:
        return [job for job in self._unended() if job.state == "interrupted"]

    def _unended(self) -> list[Job]:
        with self._database.read() as connection:
            found = jobs.unended(connection)
        return [self._as_it_is(job) for job in found]

    def _as_it_is(self, job: Job) -> Job:
        if job.state == "starting" and time.time() - job.started_at < _STARTING_SECONDS:
            return job
        if not job.is_active or self._database.is_locked(lock_name(job.id)):
            return job
        with self._database.read() as connection:
            now = jobs.find(connection, job.id) or job  # It may have ended since it was read.
        is_same = (now.state, now.started_at) == (job.state, job.started_at)
        return replace(now, state="interrupted") if is_same else now

    def _launch(self, job_id: int, started_at: float) -> None:
        command = [sys.executable, "-P", "-m", "gadfly.campaign.jobs.process", str(self._folder), str(job_id)]
        environment = {
            "OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) - 1)),  # One core is left to the raters.
            **os.environ,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        try:
            self._log(job_id).parent.mkdir(parents=True, exist_ok=True)
            with self._log(job_id).open("ab") as log:
                process = subprocess.Popen(
                    [*command, *self._hosts.patterns],
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, **_APART,
                )  # fmt: skip
        except OSError as error:
            self._fail_unless_begun(job_id, started_at, str(error.strerror))
            return
        in_background(lambda: self._fail_unless_begun(job_id, started_at, f"Exit code {process.wait()}"))

    def _fail_unless_begun(self, job_id: int, started_at: float, cause: str) -> None:
        with self._database.read() as connection:
            job = jobs.find(connection, job_id)
        if job and (job.state, job.started_at) == ("starting", started_at):
            message = f"Its process did not start. {cause}. The operator can read {self._log(job_id).name}."
            with self._database.write() as connection:
                jobs.update(connection, job_id, state="failed", message=message)

    def _log(self, job_id: int) -> Path:
        return self._folder / ".gadfly" / "jobs" / f"job-{job_id}.log"


def _check_room(tx: Transaction, kind: Kind, subject: str, gone: Collection[Job]) -> None:
    ended = {(job.id, job.started_at) for job in gone}
    active = [job for job in jobs.unended(tx.connection) if (job.id, job.started_at) not in ended]
    for job in active:
        if job.subject == subject and (job.kind == kind or {job.kind, kind} <= set(OF_A_RUN)):
            raise EntryError(f"A {NOUNS[job.kind]} is under way already. Wait for it, or stop it under Runs.")
    if len(active) >= MOST_AT_ONCE:
        raise EntryError(
            f"{MOST_AT_ONCE} jobs are under way, which is the most at once. Wait for one, or stop it under Runs."
        )
