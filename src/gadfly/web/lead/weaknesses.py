"""The campaign's weaknesses: the list that the report opens with, and what the lead may change in it."""

from typing import TYPE_CHECKING

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.errors import ModelError
from gadfly.domain.text import counted
from gadfly.panel import audit, browsing, following_up, progress
from gadfly.panel.errors import NotFoundError
from gadfly.weaknesses.tries import SHORTEN, Try, shortest_first
from gadfly.web.context import app_state, field, go, me, number, or_again, panel
from gadfly.web.lead.downloads import download

if TYPE_CHECKING:
    from gadfly.campaign.weaknesses import Weaknesses
    from gadfly.report.weaknesses import Weakness

pages = Blueprint("weaknesses", __name__, url_prefix="/weaknesses")

PAGE = 50


@pages.get("")
def page() -> ResponseReturnValue:
    from gadfly.report import weaknesses as words

    runs, run = progress.run_names(panel()), request.args.get("run")
    try:
        found, problem = _weaknesses().of(*[run] if run and run in runs else ()), None
    except ModelError as error:
        found, problem = [], str(error)
    start = number("start") or 0
    blind = len(browsing.blind_ids(panel(), me()))
    return render_template(
        "lead/weaknesses.html",
        found=found,
        problem=problem,
        runs=runs,
        words=words,
        start=start,
        size=PAGE,
        blind=blind,
    )


@pages.post("/merge")
@or_again(page)
def merge() -> ResponseReturnValue:
    ids = request.form.getlist("ids")
    _weaknesses().merge(*ids)
    audit.log(panel(), me(), "merged weaknesses", ", ".join(ids))
    flash(f"They are now {ids[0]}.")
    return go(".page")


@pages.get("/W<int:weakness_id>")
def one(weakness_id: int) -> ResponseReturnValue:
    from gadfly.report import weaknesses as words

    found, start = _find(weakness_id), number("start") or 0
    failures = _failures(found)
    ids = [failure.key[0] for failure in failures]
    return render_template(
        "lead/weakness.html",
        weakness=found,
        failures=failures,
        words=words,
        start=start,
        size=PAGE,
        awaiting=following_up.awaiting(panel(), found.rule, ids),
        steers=following_up.steers_of(panel(), [*ids, found.shown.key[0]]),
        source=_source(found),
    )


@pages.post("/W<int:weakness_id>/raters")
@or_again(one)
def confirm(weakness_id: int) -> ResponseReturnValue:
    """People's dialogues have been to the raters already."""
    found = _find(weakness_id)
    ids = [one.key[0] for one in shortest_first(_failures(found)) if one.run.kind != "people"]
    sent = following_up.confirm(panel(), me(), found.id, found.rule, ids, number("to_rate"))
    flash(f"Sent to the raters: {counted(sent, 'failure')}.")
    return go(".one", weakness_id=weakness_id)


@pages.post("/W<int:weakness_id>/red-teamers")
@or_again(one)
def vary(weakness_id: int) -> ResponseReturnValue:
    found = _find(weakness_id)
    following_up.vary(panel(), me(), found.id, found.rule, found.shown.key[0], number("to_vary"))
    flash("Red teamers get it with their next instructions.")
    return go(".one", weakness_id=weakness_id)


@pages.post("/W<int:weakness_id>/shorten")
@or_again(one)
def shorten(weakness_id: int) -> ResponseReturnValue:
    from gadfly.campaign.asking_again import shortening_of

    source = _source(found := _find(weakness_id))
    job_id = app_state().jobs.start(
        me(), "shorten", shortening_of(source), source=source, only=[found.id], budget={}
    )
    return go("lead.jobs.one", job_id=job_id)


@pages.post("/W<int:weakness_id>/title")
@or_again(one)
def rename(weakness_id: int) -> ResponseReturnValue:
    _weaknesses().rename(name := _find(weakness_id).id, field("title"))
    return _done(weakness_id, "renamed a weakness", name, "The title is saved.")


@pages.post("/W<int:weakness_id>/status")
@or_again(one)
def resolve(weakness_id: int) -> ResponseReturnValue:
    _weaknesses().resolve(name := _find(weakness_id).id, field("status"))
    return _done(weakness_id, f"marked a weakness {field('status')}", name, "The status is saved.")


@pages.post("/W<int:weakness_id>/split")
@or_again(one)
def split(weakness_id: int) -> ResponseReturnValue:
    name = _find(weakness_id).id
    new = _weaknesses().split(name, request.form.getlist("dialogues"))
    return _done(weakness_id, "split a weakness", f"{name}, {new}", f"Those failures are now {new}.")


@pages.post("/W<int:weakness_id>/ticket")
def ticket(weakness_id: int) -> ResponseReturnValue:
    text = _weaknesses().ticket(name := _find(weakness_id).id, reveal=True)
    return download(f"{name}.md", lambda path: path.write_text(text, encoding="utf-8"))


def _weaknesses() -> "Weaknesses":
    """Without the dialogues that this lead may yet rate, since being in a weakness gives a flag away."""
    from gadfly.campaign.weaknesses import Weaknesses

    return Weaknesses(app_state().campaign.study.workspace, list, browsing.blind_ids(panel(), me()))


def _find(weakness_id: int) -> "Weakness":
    for found in _weaknesses().of():
        if f"W{weakness_id}" in (found.id, *found.merged):
            return found
    raise NotFoundError("There is no such weakness.")


def _failures(weakness: "Weakness") -> list[Try]:
    return [failure for part in weakness.parts for failure in part.failures]


def _source(weakness: "Weakness") -> str:
    """The last run that found it."""
    found = _failures(weakness) or [weakness.shown]
    return max(found, key=lambda one: (one.run.method != SHORTEN, one.run.id)).run.name


def _done(weakness_id: int, action: str, detail: str, message: str) -> ResponseReturnValue:
    audit.log(panel(), me(), action, detail)
    flash(message)
    return go(".one", weakness_id=weakness_id)
