"""The report's sections as pages, one at a time, and two runs compared.

The analyses are imported on first use, so that the server starts without waiting for them.
"""

from typing import TYPE_CHECKING, Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.formats.writing import write_table
from gadfly.panel import progress
from gadfly.panel.errors import EntryError
from gadfly.web.context import app_state, panel
from gadfly.web.lead.downloads import download
from gadfly.web.security import HEADERS

if TYPE_CHECKING:
    from gadfly.report.evidence import Evidence

pages = Blueprint("findings", __name__)

MOST_CHANGES = 100
_TOTALS = {
    "work": str, "rule": str, "withheld": bool, "in_group_n": int, "in_group_broken": float, "out_group_n": int,
    "out_group_broken": float, "gap": float, "gap_low": float, "gap_high": float, "p": float,
}  # fmt: skip


@pages.get("/findings")
def page() -> ResponseReturnValue:
    from gadfly.report import html
    from gadfly.report.sections import SECTIONS

    sections = {section.key: section for section in SECTIONS if not section.report_only}
    section = sections.get(request.args.get("part", ""), sections["overview"])
    evidence, (style, source) = _evidence(), html.section_style()
    text = render_template(
        "lead/findings.html",
        sections=sections.values(),
        section=section,
        runs=progress.run_names(panel()),
        content=html.fragment(section, evidence) if evidence.runs else None,
        style=style,
    )
    policy = HEADERS["Content-Security-Policy"].replace("style-src 'self'", f"style-src 'self' {source}")
    return text, {"Content-Security-Policy": policy}


@pages.post("/findings/totals")
def export_totals() -> ResponseReturnValue:
    """Totals are the only form in which anyone's standing leaves the study. They are always over every run."""
    from gadfly.campaign.reports import evidence
    from gadfly.report.sections import raters

    found = raters.compute(evidence(app_state().campaign.study.workspace))
    rows = []
    for work, sides in (("ratings", found.ratings), ("attacks", found.attacks)) if found else ():
        for row in sides:
            cells: list[Any] = [work, row.rule or "all", row.withheld]
            for side in (row.in_group, row.out_group):
                cells += [side.n, side.hits] if side else [None, None]
            cells += [row.gap.value, *row.gap.ci95, row.p_holm] if row.gap else [None] * 4
            rows.append(dict(zip(_TOTALS, cells, strict=True)))
    return download("in-group-totals.csv", lambda path: write_table(rows, path, "csv", columns=_TOTALS))


@pages.get("/results/compare")
def compare() -> ResponseReturnValue:
    from gadfly.report import releases, wording

    names = [request.args.get(side, "") for side in ("before", "after")]
    if not set(names) <= set(progress.run_names(panel())):
        raise EntryError("Choose two runs on the Results page.")
    found = app_state().campaign.releases.compare(*names)
    return render_template(
        "lead/compare.html",
        found=found,
        headlines=[wording.headline(found.before), wording.headline(found.after)],
        sentences=list(releases.sentences(found)),
        cautions=list(releases.cautions(found)),
        most=MOST_CHANGES,
    )


def _evidence() -> "Evidence":
    from gadfly.campaign.reports import evidence

    # Standing is never shown for one run, since the rest could then be told from the difference.
    run = request.args.get("run") if request.args.get("part") != "raters" else None
    return evidence(
        app_state().campaign.study.workspace, [run] if run in progress.run_names(panel()) and run else []
    )
