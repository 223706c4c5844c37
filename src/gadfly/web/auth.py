"""The only pages that need no session: signing in, and taking up a link."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from gadfly.panel import access
from gadfly.web.context import field, go, or_again, panel
from gadfly.web.security import begin_session

pages = Blueprint("auth", __name__)


@pages.get("/sign-in")
def sign_in_page() -> ResponseReturnValue:
    return render_template("sign_in.html")


@pages.post("/sign-in")
@or_again(sign_in_page)
def sign_in() -> ResponseReturnValue:
    begin_session(access.sign_in(panel(), field("login"), field("password")))
    return go("account.home")


@pages.get("/join/<token>")
def invitation(token: str) -> ResponseReturnValue:
    """Opening a link does not spend it, because mail scanners open links too."""
    return render_template(
        "join.html", invitee=access.invited(panel(), token), shortest=access.SHORTEST_PASSWORD
    )


@pages.post("/join/<token>")
@or_again(invitation)
def join(token: str) -> ResponseReturnValue:
    begin_session(
        access.join(panel(), token, name=field("name"), login=field("login"), password=field("password"))
    )
    return go("account.home")
