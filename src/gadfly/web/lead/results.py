"""Runs and what comes out of them: samples for the raters, judging, the report and exports."""

from flask import Blueprint, flash, render_template
from flask.typing import ResponseReturnValue

from gadfly.domain.text import counted
from gadfly.formats.writing import FORMATS
from gadfly.panel import audit, progress, sampling
from gadfly.panel.errors import EntryError
from gadfly.web.context import app_state, field, go, me, number, or_again, panel, workspace
from gadfly.web.lead.downloads import download, report_policy
from gadfly.web.lead.jobs import has_report

pages = Blueprint("results", __name__)


@pages.get("/results")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/results.html",
        runs=progress.progress(panel()).runs,
        formats=FORMATS,
        unopened=sampling.unopened(panel()),
        reporting=(reporting := app_state().jobs.last("report")),
        has_report=has_report(reporting),
    )


@pages.post("/results/report")
@or_again(page)
def make_report() -> ResponseReturnValue:
    app_state().jobs.start(me(), "report")
    return go(".page")


@pages.get("/report")
def report() -> ResponseReturnValue:
    html = _quick_report()
    audit.log(panel(), me(), "opened the report")
    return html, report_policy()


@pages.post("/report")
@or_again(page)
def download_report() -> ResponseReturnValue:
    html = _quick_report()
    return download("report.html", lambda path: path.write_text(html, encoding="utf-8"))


@pages.post("/results/export")
@or_again(page)
def export() -> ResponseReturnValue:
    run, kind = _run(), field("format")
    if kind not in FORMATS:
        raise EntryError("Choose a format.")
    return download(f"{run}.{kind}", lambda path: app_state().campaign.files.export(run, path, format=kind))


@pages.post("/results/failures")
@or_again(page)
def export_failures() -> ResponseReturnValue:
    run = _run()
    return download(
        f"{run}-failures.jsonl", lambda path: app_state().campaign.files.export_failures(run, path)
    )


@pages.post("/results/sample")
@or_again(page)
def sample() -> ResponseReturnValue:
    strata = sampling.sample(panel(), me(), _run(), number("n"))
    flash("Sent to the raters: " + ", ".join(f"{s.drawn:,} of {s.size:,} {s.name}" for s in strata) + ".")
    return go(".page")


@pages.post("/results/withdraw")
@or_again(page)
def withdraw() -> ResponseReturnValue:
    flash(f"Withdrawn from the raters: {counted(sampling.withdraw(panel(), me(), _run()), 'dialogue')}.")
    return go(".page")


@pages.post("/results/judge")
@or_again(page)
def judge() -> ResponseReturnValue:
    return go("lead.jobs.one", job_id=app_state().jobs.start(me(), "judge", _run()))


def _quick_report() -> str:
    """UMAP would hold up the server, so only a job runs it."""
    from gadfly.campaign.reports import evidence, report_html

    return report_html(workspace(), evidence(workspace(), quick_map=True))


def _run() -> str:
    if field("run") not in progress.run_names(panel()):
        raise EntryError("Choose a run.")
    return field("run")
