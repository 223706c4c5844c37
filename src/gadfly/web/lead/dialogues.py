"""Finished dialogues: triage, disagreements and quarantine."""

from typing import Any

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.panel import browsing, progress, quarantine, sampling
from gadfly.store.study.listing import SORTS, Filter
from gadfly.web.context import field, go, me, number, or_again, panel, tell_quarantined

pages = Blueprint("dialogues", __name__)


@pages.get("/dialogues")
def page() -> ResponseReturnValue:
    asked = request.args.get
    wanted = Filter(
        asked("run"),
        asked("rule"),
        asked("verdict"),
        asked("status"),
        before=number("before"),
        search=asked("search", ""),
        sort=asked("sort"),
    )
    runs = progress.run_names(panel())
    return _listed("lead/dialogues.html", wanted, runs=runs, rules=panel().rules, sorts=SORTS)


@pages.get("/disagreements")
def disagreements() -> ResponseReturnValue:
    kind = "contested" if request.args.get("kind") == "contested" else "disputed"
    before = number("before")
    wanted = (
        Filter(verdict=kind, before=before) if kind == "contested" else Filter(disputed=True, before=before)
    )
    return _listed("lead/disagreements.html", wanted, kind=kind)


def _listed(template: str, wanted: Filter, **values: Any) -> ResponseReturnValue:
    start = number("start") or 0
    found, total = browsing.page(panel(), me(), wanted, start)
    return render_template(template, found=found, total=total, start=start, page_size=browsing.PAGE, **values)


@pages.get("/dialogues/<int:dialogue_id>")
def one(dialogue_id: int) -> ResponseReturnValue:
    shown, dialogue = browsing.read(panel(), me(), dialogue_id)
    return render_template(
        "lead/dialogue.html",
        shown=shown,
        dialogue=dialogue,
        others=browsing.under_other_rules(panel(), shown.summary),
    )


@pages.post("/dialogues/<int:dialogue_id>/triage")
@or_again(one)
def triage(dialogue_id: int) -> ResponseReturnValue:
    browsing.triage(panel(), me(), dialogue_id, field("status"))
    flash("The status is saved.")
    return go(".one", dialogue_id=dialogue_id)


@pages.post("/dialogues/<int:dialogue_id>/review")
@or_again(one)
def pick(dialogue_id: int) -> ResponseReturnValue:
    sampling.pick(panel(), me(), dialogue_id)
    flash("The dialogue is with the raters.")
    return go(".one", dialogue_id=dialogue_id)


@pages.get("/quarantine")
def alerts() -> ResponseReturnValue:
    total = sum(run.quarantined for run in progress.progress(panel()).runs)
    return render_template("lead/quarantine.html", alerts=quarantine.alerts(panel()), total=total)


@pages.post("/dialogues/<int:dialogue_id>/quarantine")
@or_again(one)
def resolve(dialogue_id: int) -> ResponseReturnValue:
    if field("decision") == "impose":
        tell_quarantined(quarantine.impose_as_lead(panel(), me(), dialogue_id, field("note")))
        return go(".alerts")
    release = field("decision") == "release"
    quarantine.resolve(panel(), me(), dialogue_id, release=release)
    flash("The dialogue is released." if release else "The dialogue stays in quarantine.")
    return go(".alerts")
