"""Practice items, settings and the audit log."""

from flask import Blueprint, flash, g, render_template
from flask.typing import ResponseReturnValue

from gadfly.panel import practice
from gadfly.panel.audit import PAGE, entries
from gadfly.panel.context import ADJUSTABLE
from gadfly.panel.errors import UnconfirmedError
from gadfly.web.context import check_unchanged, confirmed, field, go, me, number, or_again, panel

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
@or_again(lambda item_id: practice_items())
def remove_practice(item_id: int) -> ResponseReturnValue:
    if not confirmed():
        raise UnconfirmedError("This removes the practice item, and raters' answers to it.", "Remove it")
    practice.remove(panel(), me(), item_id)
    flash("The item is removed.")
    return go(".practice_items")


@pages.get("/settings")
def settings() -> ResponseReturnValue:
    return render_template("lead/settings.html", adjustable=_adjustable())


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
    if field("restore"):
        if not confirmed():
            raise UnconfirmedError(
                "This discards what is typed on the Settings page, and every change that was saved there.",
                "Discard them and restore",
            )
        panel().adjust(me(), {})
        flash("The settings are those of gadfly.toml again.")
    else:
        check_unchanged(_adjustable())
        panel().adjust(me(), changes)
        flash("The settings are saved.")
    return go(".settings")


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    return render_template("lead/audit.html", entries=entries(panel(), number("before")), page_size=PAGE)


def _adjustable() -> list[object]:
    return [getattr(g.settings, key) for key in ADJUSTABLE]
