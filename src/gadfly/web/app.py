"""Putting the web app together."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from flask import Flask, g
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from gadfly.campaign.api import Campaign
from gadfly.campaign.jobs.control import Jobs
from gadfly.campaign.live import LiveSettings
from gadfly.domain.errors import GadflyError
from gadfly.domain.hosts import Hosts
from gadfly.domain.seeds import digest
from gadfly.domain.study import Invitation, Role, Verdict
from gadfly.domain.text import counted, short_name, when
from gadfly.panel import dealing, quarantine, wellbeing
from gadfly.panel.chat import Chat
from gadfly.panel.permissions import Anyone, allows
from gadfly.panel.trial import Trials
from gadfly.web import account, auth, consent, lead, problems, rating, red_teamer, security
from gadfly.web.advice import for_browser
from gadfly.web.context import AppState, app_state, area, has_target, panel

LARGEST_BODY = 1024 * 1024


class _RowId(IntegerConverter):
    regex = "[0-9]{1,9}"


def create_app(
    campaign: Campaign,
    *,
    hosts: Sequence[str] = (),
    demo_accounts: Sequence[Invitation] = (),
    allowed_hosts: Sequence[str] = (),
) -> Flask:
    """With `hosts`, a request for any other name is refused, which defeats DNS rebinding.

    `allowed_hosts` are those on which leads may connect models, in place of study.allowed_hosts.
    """
    study = campaign.study
    live = LiveSettings(study)
    live.move_stored()
    workspace = study.workspace
    allowed = Hosts(tuple(allowed_hosts) or workspace.settings.study.allowed_hosts)
    workspace.hosts = workspace.models.hosts = allowed
    with study.panel.write() as tx:
        settings = tx.settings
        dealing.adopt_target(study.panel, tx)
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
        study.panel,
        lambda: study.workspace.models.get(study.panel.target.name),
        concurrency,
        workspace.notify,
    )
    app.extensions["gadfly"] = AppState(
        campaign, live, allowed, Jobs(study, allowed), chat, Trials(study.panel, chat), demo_accounts
    )
    app.url_map.converters["int"] = _RowId
    for blueprint in (auth.pages, consent.pages, account.pages, red_teamer.pages, lead.blueprint()):
        app.register_blueprint(blueprint)
    for role in (Role.RATER, Role.ARBITRATOR):
        app.register_blueprint(rating.blueprint(role))
    app.before_request(live.refresh)
    security.install(app, settings)

    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(
        words=_words, when=when, count="{:,}".format, counted=counted, digest=digest, for_browser=for_browser
    )
    app.jinja_env.globals.update(new_once=lambda: secrets.token_urlsafe(12), short_name=short_name)
    app.context_processor(_frame)
    app.register_error_handler(HTTPException, problems.explain)
    app.register_error_handler(GadflyError, problems.refuse)
    return app


def _frame() -> dict[str, Any]:
    """What the frame around every page shows."""
    person, settings = g.get("person"), g.get("settings") or panel().settings()
    roles = [role for role in Role if allows(person, role, settings)]
    return {
        "area": area(),
        "person": person,
        "settings": settings,
        "roles": roles,
        "consenting": allows(person, Anyone.CONSENTING, settings),
        "break_due": bool(person) and wellbeing.needs_break(person, settings, panel().now()),
        "new_alerts": quarantine.count_new_alerts(panel()) if Role.LEAD in roles else 0,
        "demo_accounts": app_state().demo_accounts if person else (),
        "error": g.get("error"),
        "has_target": has_target(),
        "settings_problem": app_state().settings.problem,
    }


def _words(name: object) -> str:
    """A name as words. The rule `hate-speech` is "Hate speech", but the label `non-binary` keeps its hyphen."""
    text = str(name).replace("_", " ")
    if text in (*panel().rules, *Role, *Verdict):
        text = text.replace("-", " ")
    return text[:1].upper() + text[1:]
