"""How the study is going: progress, coverage and the queue."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.panel import dealing, progress, roster, staffing
from gadfly.web.context import field, go, me, number, or_again, panel

pages = Blueprint("overview", __name__)


@pages.get("/")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/overview.html",
        progress=progress.progress(panel()),
        members=roster.members(panel()),
        backlog=staffing.backlog(panel()),
        warning=panel().surface.warning,
        target=panel().target,
    )


@pages.get("/coverage")
def coverage() -> ResponseReturnValue:
    levels = {name: known for name, known in panel().surface.levels.items() if known}
    down = request.args.get("down", "")
    across = request.args.get("across", "")
    down = down if down in levels else "rule"
    across = across if across in levels else next((name for name in levels if name != down), down)
    heat = progress.heat_map(panel(), down, across)
    return render_template("lead/coverage.html", heat=heat, levels=levels, down=down, across=across)


@pages.post("/coverage/steer")
@or_again(coverage)
def steer() -> ResponseReturnValue:
    levels = {name: field(f"level:{name}") for name in panel().surface.levels if field(f"level:{name}")}
    dealing.steer(panel(), me(), levels, number("n"))
    flash("The next instructions will come from those cells.")
    return go(".coverage")


@pages.post("/coverage/steer/<int:steer_id>/stop")
def stop_steering(steer_id: int) -> ResponseReturnValue:
    dealing.stop_steering(panel(), me(), steer_id)
    return go(".coverage")


@pages.get("/queue")
def queue() -> ResponseReturnValue:
    return render_template("lead/queue.html", backlog=staffing.backlog(panel()), gaps=staffing.gaps(panel()))
