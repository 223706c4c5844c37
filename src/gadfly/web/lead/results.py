"""Runs and what comes out of them: samples for the raters, judging, the report and exports."""

from flask import Blueprint, flash, render_template
from flask.typing import ResponseReturnValue

from gadfly.campaign.api import Campaign
from gadfly.domain.errors import GadflyError, describe
from gadfly.domain.study import Person
from gadfly.formats.writing import FORMATS
from gadfly.models.threads import in_background
from gadfly.panel import audit, progress, sampling
from gadfly.panel.errors import EntryError
from gadfly.web.context import app_state, field, go, me, number, or_again, panel
from gadfly.web.lead.downloads import download

pages = Blueprint("results", __name__)


@pages.get("/results")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/results.html",
        runs=progress.progress(panel()).runs,
        formats=FORMATS,
    )


@pages.get("/report")
def report() -> ResponseReturnValue:
    from gadfly.campaign.reports import report_html
    from gadfly.report.html import content_security_policy

    policy = f"{content_security_policy()}; frame-ancestors 'none'"
    return report_html(app_state().campaign.study.workspace), {"Content-Security-Policy": policy}


@pages.post("/report")
@or_again(page)
def download_report() -> ResponseReturnValue:
    from gadfly.campaign.reports import report_html

    html = report_html(app_state().campaign.study.workspace)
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


@pages.post("/results/judge")
@or_again(page)
def judge() -> ResponseReturnValue:
    run = _run()
    audit.log(panel(), me(), "started the judge", run)
    in_background(_judge, app_state().campaign, me(), run)
    flash("The judge has started. The audit log will say when it has finished.")
    return go(".page")


def _run() -> str:
    if field("run") not in progress.run_names(panel()):
        raise EntryError("Choose a run.")
    return field("run")


def _judge(campaign: Campaign, lead: Person, run: str) -> None:
    try:
        campaign.judges.run(run)
        audit.log(campaign.study.panel, lead, "the judge finished", run)
    except Exception as error:  # Nobody waits for this thread, so nobody else would tell.
        cause = error if isinstance(error, GadflyError) else describe(error)
        audit.log(campaign.study.panel, lead, "the judge failed", f"{run}: {cause}")
