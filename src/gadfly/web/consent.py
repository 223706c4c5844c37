"""What a signed-in person can do before consenting: agree, sign out, or leave for good."""

from flask import Blueprint, flash, g, render_template
from flask.typing import ResponseReturnValue

from gadfly.panel import roster
from gadfly.panel.errors import EntryError
from gadfly.panel.permissions import consent_version
from gadfly.web.context import field, go, me, or_again, panel
from gadfly.web.security import end_session

pages = Blueprint("consent", __name__)


@pages.get("/consent")
def page() -> ResponseReturnValue:
    return render_template("consent.html", version=consent_version(g.settings))


@pages.post("/consent")
@or_again(page)
def agree() -> ResponseReturnValue:
    if not field("agreed"):
        raise EntryError("Tick the box if you agree to take part.")
    roster.consent(panel(), me(), field("version"))
    return go("account.home")


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    end_session()
    return go("auth.sign_in_page")


@pages.get("/leave")
def leaving() -> ResponseReturnValue:
    return render_template("leave.html")


@pages.post("/leave")
@or_again(leaving)
def leave() -> ResponseReturnValue:
    if not field("sure"):
        raise EntryError("Tick the box if you are sure.")
    roster.erase(panel(), me(), me().id)
    end_session()
    flash("Your account has been erased. Thank you for your time.")
    return go("auth.sign_in_page")
