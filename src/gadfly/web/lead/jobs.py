"""Watching, stopping and resuming a job, and taking the report that one has made."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from gadfly.campaign.jobs.work import REPORT
from gadfly.domain.jobs import ASKING, Job
from gadfly.panel import audit, browsing, quarantine
from gadfly.panel.errors import EntryError, StaleError
from gadfly.web.context import app_state, go, me, or_again, panel, workspace
from gadfly.web.lead import forms
from gadfly.web.lead.downloads import download, report_policy

pages = Blueprint("jobs", __name__, url_prefix="/runs/jobs")

FIRST_FAILURES = 5
MOST_DIALOGUES = 1_000_000


@pages.get("/<int:job_id>")
def one(job_id: int) -> ResponseReturnValue:
    job = app_state().jobs.get(job_id)
    failures = (
        browsing.first_failures(panel(), me(), job.subject, FIRST_FAILURES) if job.kind in ASKING else []
    )
    return render_template("lead/job.html", job=job, failures=failures, has_report=has_report(job))


@pages.post("/<int:job_id>/stop")
def stop(job_id: int) -> ResponseReturnValue:
    app_state().jobs.stop(me(), job_id)
    return go(".one", job_id=job_id)


@pages.post("/<int:job_id>/resume")
@or_again(one)
def resume(job_id: int) -> ResponseReturnValue:
    job = app_state().jobs.get(job_id)
    changes: dict[str, object] = {}
    if job.kind in ASKING:
        changes = {"budget": forms.budget()}
        if job.kind == "run":
            changes["n"] = forms.whole("n", "the dialogues", MOST_DIALOGUES)
    elif job.state == "done":
        raise StaleError("That job is done already.")
    app_state().jobs.resume(me(), job_id, **changes)
    return go(".one", job_id=job_id)


@pages.get("/<int:job_id>/report")
def report(job_id: int) -> ResponseReturnValue:
    _require_report(job_id)
    audit.log(panel(), me(), "opened the report")
    return (workspace().folder / REPORT).read_bytes(), report_policy()


@pages.post("/<int:job_id>/report")
@or_again(one)
def download_report(job_id: int) -> ResponseReturnValue:
    _require_report(job_id)
    return download("report.html", lambda path: path.write_bytes((workspace().folder / REPORT).read_bytes()))


def has_report(job: Job | None) -> bool:
    """Only the last is kept, and not past a deletion or a quarantine, since it may quote that text."""
    return bool(
        job
        and (job.kind, job.state) == ("report", "done")
        and job == app_state().jobs.last("report")
        and (workspace().folder / REPORT).exists()
        and all(alert.created_at < job.started_at for alert in quarantine.alerts(panel()))
    )


def _require_report(job_id: int) -> None:
    if not has_report(app_state().jobs.get(job_id)):
        raise EntryError("That report is out of date. Make a new one on the Results page.")
