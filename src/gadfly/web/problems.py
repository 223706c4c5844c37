"""The page that says why a request was refused, and hands back what was typed."""

from typing import Any

from flask import g, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, SecurityError

from gadfly.domain.errors import GadflyError, StoreError
from gadfly.panel.errors import LimitError, NotAllowedError, NotFoundError, StaleError
from gadfly.web.context import app_state, area, field

_EXPLANATIONS = {
    403: ("This page is for another role", "Ask the study's lead if you think that you should have it."),
    404: ("There is no such page", "Check the address, or go back to the start."),
    405: ("This page cannot be opened directly", "Go back to the start, and use the button that leads here."),
    413: ("That is too large", "Send at most 1 MB at a time, or 20 MB of documents."),
    429: ("Too many tries", "Wait a minute, then go back and try again."),
    500: (
        "Something went wrong",
        "Nothing that you had saved is lost. Try again, and tell the lead if it goes on.",
    ),
}
_REFUSALS = {
    NotAllowedError: (403, "This is for another role"),
    NotFoundError: (404, "That is not here"),
    StaleError: (409, "Nothing was changed"),
    LimitError: (409, "That is enough for today"),
    StoreError: (503, "The study cannot save just now"),
}


def explain(error: HTTPException) -> ResponseReturnValue:
    if isinstance(error, SecurityError):
        return "This study answers only on 127.0.0.1. To use another address, set study.url.", 400
    code = error.code or 500
    if isinstance(error, CSRFError):
        if g.get("person") and request.endpoint in ("auth.sign_in", "consent.sign_out"):
            text = f"Nothing was changed, and you are signed in as {g.person.name}. To leave, press Sign out."
            return _problem(code, "This form has expired", text)
        return _problem(code, "This form has expired", "Go back, reload the page and try again.")
    return _problem(code, *_EXPLANATIONS.get(code, (error.name, "Go back and try again.")))


def refuse(error: GadflyError, **offers: Any) -> ResponseReturnValue:
    code, heading = _REFUSALS.get(type(error), (422, "That did not work"))
    if isinstance(error, StoreError):
        app_state().campaign.study.workspace.notify(str(error))
        return _problem(
            code, heading, "Nothing that you had saved is lost. Try again soon, and tell the lead."
        )
    if isinstance(error, NotFoundError) and area() != "auth":
        offers["onward"] = "/".join(request.path.split("/")[: 3 if area() == "lead" else 2])
    if isinstance(error, StaleError) and request.method == "GET":  # As after the browser's Back button.
        code, heading = 200, "That task is closed"
    return _problem(code, heading, str(error), **offers)


def _problem(code: int, heading: str, text: str, **offers: Any) -> ResponseReturnValue:
    """`offers` are addresses: `onward`, and `quarantine` for a dialogue that the person has seen."""
    typed = (
        "" if code == 413 or not g.get("person") else field("message") or field("reasons") or field("note")
    )
    return render_template("problem.html", heading=heading, text=text, typed=typed, **offers), code
