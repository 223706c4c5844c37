"""Practice items, settings and the audit log."""

from flask import Blueprint, flash, g, render_template
from flask.typing import ResponseReturnValue

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings import validate
from gadfly.domain.settings.study import StudySettings
from gadfly.panel import practice
from gadfly.panel.audit import PAGE, entries
from gadfly.panel.errors import EntryError, UnconfirmedError, tidy
from gadfly.web.context import check_unchanged, confirmed, field, go, me, number, or_again, panel, save

pages = Blueprint("setup", __name__)

_ADJUSTABLE = ("title", "consent", "support_url", "daily_limit", "break_minutes", "strict_matching")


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
    if field("restore"):
        if not confirmed():
            raise UnconfirmedError(
                "This discards what is typed on the Settings page, and puts each of its settings back to its default.",
                "Discard them and restore",
            )
        save("changed settings", {("study", key): None for key in _ADJUSTABLE})
        return go(".settings")
    check_unchanged(_adjustable())
    typed = {key: tidy(field(key)) for key in _ADJUSTABLE}
    values = typed | {
        "support_url": typed["support_url"] or None,
        "strict_matching": bool(typed["strict_matching"]),
    }
    try:
        wanted = validate(StudySettings, values).model_dump(include=set(_ADJUSTABLE))
    except SettingsError as error:
        raise EntryError(str(error).removeprefix("Settings: ").replace("_", " ").capitalize()) from None
    save("changed settings", {("study", k): v for k, v in wanted.items() if v != getattr(g.settings, k)})
    return go(".settings")


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    return render_template("lead/audit.html", entries=entries(panel(), number("before")), page_size=PAGE)


def _adjustable() -> list[object]:
    return [getattr(g.settings, key) for key in _ADJUSTABLE]
