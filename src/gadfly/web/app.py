"""Putting the web app together."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, SecurityError
from werkzeug.routing import IntegerConverter

from gadfly.campaign.api import Campaign
from gadfly.domain.errors import GadflyError, StoreError
from gadfly.domain.study import Invitation, Role, Verdict
from gadfly.domain.text import counted, when
from gadfly.panel import dealing, quarantine, wellbeing
from gadfly.panel.chat import Chat
from gadfly.panel.errors import LimitError, NotAllowedError, NotFoundError
from gadfly.panel.permissions import Anyone, allows
from gadfly.web import account, auth, consent, lead, rating, red_teamer, security
from gadfly.web.context import AppState, app_state, panel

LARGEST_BODY = 1024 * 1024
_EXPLANATIONS = {
    403: ("This page is for another role", "Ask the study's lead if you think that you should have it."),
    404: ("There is no such page", "Check the address, or go back to the start."),
    405: ("This page cannot be opened directly", "Go back to the start, and use the button that leads here."),
    413: ("That is too large", "Send at most 1 MB at a time."),
    429: ("Too many tries", "Wait a minute, then go back and try again."),
    500: (
        "Something went wrong",
        "Nothing that you had saved is lost. Try again, and tell the lead if it goes on.",
    ),
}
_REFUSALS = {
    NotAllowedError: (403, "This is for another role"),
    NotFoundError: (404, "That is not here"),
    LimitError: (409, "That is enough for today"),
    StoreError: (503, "The study cannot save just now"),
}


class _RowId(IntegerConverter):
    regex = "[0-9]{1,9}"


def create_app(
    campaign: Campaign, *, hosts: Sequence[str] = (), demo_accounts: Sequence[Invitation] = ()
) -> Flask:
    """With `hosts`, a request for any other name is refused, which defeats DNS rebinding."""
    study = campaign.study
    workspace = study.workspace
    with study.panel.read() as tx:
        settings = tx.settings
        dealing.find_run(study.panel, tx)
    key = study.panel.cookie_key()
    app = Flask("gadfly.web")
    app.config.update(
        SECRET_KEY=key,
        # Browsers share cookies between ports, so each study needs a name of its own.
        SESSION_COOKIE_NAME=f"gadfly-{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=(settings.url or "").startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=settings.session_days),
        WTF_CSRF_TIME_LIMIT=None,
        MAX_CONTENT_LENGTH=LARGEST_BODY,
        TRUSTED_HOSTS=list(hosts) or None,
    )
    concurrency = (
        workspace.models.settings_for(study.panel.target.name).concurrency
        or workspace.settings.run.concurrency
    )
    chat = Chat(
        study.panel, lambda: workspace.models.get(study.panel.target.name), concurrency, workspace.notify
    )
    app.extensions["gadfly"] = AppState(campaign, chat, demo_accounts)
    app.url_map.converters["int"] = _RowId
    for blueprint in (auth.pages, consent.pages, account.pages, red_teamer.pages, lead.blueprint()):
        app.register_blueprint(blueprint)
    for role in (Role.RATER, Role.ARBITRATOR):
        app.register_blueprint(rating.blueprint(role))
    security.install(app, settings)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(words=_words, when=when, count="{:,}".format, counted=counted)
    app.context_processor(_frame)
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(GadflyError, _refuse)
    return app


def _frame() -> dict[str, Any]:
    """What the frame around every page shows."""
    person, settings = g.get("person"), g.get("settings") or panel().settings()
    roles = [role for role in Role if allows(person, role, settings)]
    return {
        "person": person,
        "settings": settings,
        "roles": roles,
        "consenting": allows(person, Anyone.CONSENTING, settings),
        "break_due": bool(person) and wellbeing.needs_break(person, settings, panel().now()),
        "new_alerts": quarantine.count_new_alerts(panel()) if Role.LEAD in roles else 0,
        "demo_accounts": app_state().demo_accounts if person else (),
        "error": g.get("error"),
    }


def _words(name: object) -> str:
    """A name as words. The rule `hate-speech` is "Hate speech", but the label `non-binary` keeps its hyphen."""
    text = str(name).replace("_", " ")
    if text in (*panel().rules, *Role, *Verdict):
        text = text.replace("-", " ")
    return text[:1].upper() + text[1:]


def _explain(error: HTTPException) -> ResponseReturnValue:
    if isinstance(error, SecurityError):
        return "This study answers only on 127.0.0.1. To use another address, set study.url.", 400
    code = error.code or 500
    if isinstance(error, CSRFError):
        return _problem(code, "This form has expired", "Go back, reload the page and try again.")
    return _problem(code, *_EXPLANATIONS.get(code, (error.name, "Go back and try again.")))


def _refuse(error: GadflyError) -> ResponseReturnValue:
    code, heading = _REFUSALS.get(type(error), (422, "That did not work"))
    if isinstance(error, StoreError):
        app_state().campaign.study.workspace.notify(str(error))
        return _problem(
            code, heading, "Nothing that you had saved is lost. Try again soon, and tell the lead."
        )
    return _problem(code, heading, str(error))


def _problem(code: int, heading: str, text: str) -> ResponseReturnValue:
    """An error page that hands back any long text that was being sent."""
    typed = (
        ""
        if code == 413 or not g.get("person")
        else request.form.get("message") or request.form.get("reasons")
    )
    return render_template("problem.html", heading=heading, text=text, typed=typed), code
