"""Finished dialogues: triage, disagreements and quarantine."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.panel import browsing, progress, quarantine, sampling
from gadfly.store.study.browsing import Filter
from gadfly.web.context import field, go, me, number, or_again, panel

pages = Blueprint("dialogues", __name__)


@pages.get("/dialogues")
def page() -> ResponseReturnValue:
    asked = request.args.get
    wanted = Filter(asked("run"), asked("rule"), asked("verdict"), asked("status"), before=number("before"))
    return render_template(
        "lead/dialogues.html",
        found=browsing.listing(panel(), me(), wanted),
        runs=progress.run_names(panel()),
        rules=panel().rules,
        page_size=browsing.PAGE,
    )


@pages.get("/disagreements")
def disagreements() -> ResponseReturnValue:
    kind = "contested" if request.args.get("kind") == "contested" else "disputed"
    before = number("before")
    wanted = (
        Filter(verdict=kind, before=before) if kind == "contested" else Filter(disputed=True, before=before)
    )
    found = browsing.listing(panel(), me(), wanted)
    return render_template("lead/disagreements.html", found=found, kind=kind, page_size=browsing.PAGE)


@pages.get("/dialogues/<int:dialogue_id>")
def one(dialogue_id: int) -> ResponseReturnValue:
    shown, dialogue = browsing.read(panel(), me(), dialogue_id)
    return render_template("lead/dialogue.html", shown=shown, dialogue=dialogue)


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
    release = field("decision") == "release"
    quarantine.resolve(panel(), me(), dialogue_id, release=release)
    flash("The dialogue is released." if release else "The dialogue stays in quarantine.")
    return go(".alerts")
