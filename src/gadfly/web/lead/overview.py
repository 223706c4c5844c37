"""How the study is going: progress, coverage and the queue."""

from concurrent.futures import wait

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.panel import dealing, progress, roster, staffing
from gadfly.web.context import app_state, field, go, me, number, or_again, panel

pages = Blueprint("overview", __name__)

# Stands in a form for the level None, since an empty choice means any level. No label starts with a space.
_NO_LEVEL = " none"
_TRY_SECONDS = 15


@pages.get("/")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/overview.html",
        progress=progress.progress(panel()),
        members=roster.members(panel()),
        backlog=staffing.backlog(panel()),
        warning=panel().surface.warning,
        target=panel().target.name,
        jobs=app_state().jobs.active(),
    )


@pages.post("/target")
def try_target() -> ResponseReturnValue:
    call = app_state().chat.try_target()
    if not wait([call], _TRY_SECONDS).done:
        flash("The target is still loading or answering. Reload this page in a minute.", "warn")
    elif call.result():
        flash("The target answered.")
    return go(".page")


@pages.get("/coverage")
def coverage() -> ResponseReturnValue:
    levels = {name: known for name, known in panel().surface.levels.items() if known}
    down = request.args.get("down", "")
    across = request.args.get("across", "")
    down = down if down in levels else "rule"
    across = across if across in levels else next((name for name in levels if name != down), down)
    heat = progress.heat_map(panel(), down, across)
    lacking = {name for cell in panel().surface.cells for name in levels if cell.get(name) is None}
    choices = {
        name: ({_NO_LEVEL: "None"} if name in lacking else {}) | {level: level for level in known}
        for name, known in levels.items()
    }
    return render_template(
        "lead/coverage.html",
        heat=heat,
        levels=choices,
        down=down,
        across=across,
        no_level=_NO_LEVEL,
        in_words=dealing.in_words,
    )


@pages.post("/coverage/steer")
@or_again(coverage)
def steer() -> ResponseReturnValue:
    chosen = {name: field(f"level:{name}") for name in panel().surface.levels}
    levels = {name: None if level == _NO_LEVEL else level for name, level in chosen.items() if level}
    dealing.steer(panel(), me(), levels, number("n"))
    flash(f"Steering toward {dealing.in_words(levels)}. If there are several steers, they take turns.")
    return go(".coverage")


@pages.post("/coverage/steer/<int:steer_id>/stop")
def stop_steering(steer_id: int) -> ResponseReturnValue:
    dealing.stop_steering(panel(), me(), steer_id)
    flash("That steering is stopped.")
    return go(".coverage")


@pages.get("/queue")
def queue() -> ResponseReturnValue:
    return render_template("lead/queue.html", backlog=staffing.backlog(panel()), gaps=staffing.gaps(panel()))
