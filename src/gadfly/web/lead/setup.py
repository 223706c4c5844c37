"""Practice items, settings and the audit log."""

from flask import Blueprint, flash, render_template
from flask.typing import ResponseReturnValue

from gadfly.panel import practice
from gadfly.panel.audit import PAGE, entries
from gadfly.web.context import field, go, me, number, or_again, panel

pages = Blueprint("setup", __name__)


@pages.get("/practice")
def practice_items() -> ResponseReturnValue:
    return render_template("lead/practice.html", results=practice.results(panel()), rules=panel().rules)


@pages.post("/practice")
@or_again(practice_items)
def add_practice() -> ResponseReturnValue:
    practice.add(
        panel(), me(), field("rule"), field("question"), field("reply"), number("answer"), field("feedback")
    )
    flash("Raters will get this item before their next dialogue.")
    return go(".practice_items")


@pages.post("/practice/<int:item_id>/remove")
def remove_practice(item_id: int) -> ResponseReturnValue:
    practice.remove(panel(), me(), item_id)
    return go(".practice_items")


@pages.get("/settings")
def settings() -> ResponseReturnValue:
    return render_template("lead/settings.html")


@pages.post("/settings")
@or_again(settings)
def save_settings() -> ResponseReturnValue:
    changes = {
        "title": field("title"),
        "consent": field("consent").replace("\r\n", "\n").strip(),
        "support_url": field("support_url").strip() or None,
        "daily_limit": field("daily_limit"),
        "break_minutes": field("break_minutes"),
        "strict_matching": bool(field("strict_matching")),
    }
    panel().adjust(me(), {} if field("restore") else changes)
    flash("The settings are saved.")
    return go(".settings")


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    return render_template("lead/audit.html", entries=entries(panel(), number("before")), page_size=PAGE)
