"""Runs and what comes out of them: samples for the raters, judging, the report and exports."""

from flask import Blueprint, flash, render_template
from flask.typing import ResponseReturnValue

from gadfly.campaign.api import Campaign
from gadfly.domain.errors import GadflyError, describe
from gadfly.domain.study import Person
from gadfly.domain.text import counted
from gadfly.formats.writing import FORMATS
from gadfly.models.threads import in_background
from gadfly.panel import audit, browsing, progress, sampling
from gadfly.panel.errors import EntryError
from gadfly.web.context import app_state, field, go, me, number, or_again, panel
from gadfly.web.lead.downloads import download

pages = Blueprint("results", __name__)

_STARTED, _FINISHED, _FAILED = "started the judge", "the judge finished", "the judge failed"


@pages.get("/results")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/results.html",
        runs=progress.progress(panel()).runs,
        formats=FORMATS,
        unopened=sampling.unopened(panel()),
        judging=audit.latest(panel(), (_STARTED, _FINISHED, _FAILED)),
        failed=_FAILED,
    )


@pages.get("/report")
def report() -> ResponseReturnValue:
    from gadfly.campaign.reports import report_html
    from gadfly.report.html import content_security_policy

    policy = f"{content_security_policy()}; frame-ancestors 'none'"
    html = report_html(app_state().campaign.study.workspace)
    audit.log(panel(), me(), "opened the report")
    return html, {"Content-Security-Policy": policy}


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


@pages.post("/results/withdraw")
@or_again(page)
def withdraw() -> ResponseReturnValue:
    flash(f"Withdrawn from the raters: {counted(sampling.withdraw(panel(), me(), _run()), 'dialogue')}.")
    return go(".page")


@pages.post("/results/judge")
@or_again(page)
def judge() -> ResponseReturnValue:
    run = _run()
    audit.log(panel(), me(), _STARTED, run)
    in_background(_judge, app_state().campaign, me(), run)
    flash("The judge has started. Reload this page to see how it ended.")
    return go(".page")


def _run() -> str:
    if field("run") not in progress.run_names(panel()):
        raise EntryError("Choose a run.")
    return field("run")


def _judge(campaign: Campaign, lead: Person, run: str) -> None:
    own = campaign.study.panel
    try:
        judged = campaign.judges.run(run)
        left = judged.tally.left_out["unjudged"]
        detail = f"{counted(judged.tally.judged, 'dialogue')} scored"
        if left:
            cause = browsing.why_unjudged(own, run, judged.judge) or "It gave no reason."
            detail += f", and {left:,} not. {cause}"
        audit.log(own, lead, _FAILED if left else _FINISHED, f"{run}: {detail}")
    except Exception as error:  # Nobody waits for this thread, so nobody else would tell.
        audit.log(
            own, lead, _FAILED, f"{run}: {error if isinstance(error, GadflyError) else describe(error)}"
        )
