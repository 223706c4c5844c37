"""What stands before and after every view: sessions, permissions, CSRF, rate limits and headers."""

from dataclasses import dataclass
from typing import cast

from flask import Flask, Response, abort, g, request, session
from flask.typing import ResponseReturnValue
from flask_limiter import Limiter
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_wtf import CSRFProtect

from gadfly.campaign.uploads import LARGEST_UPLOAD
from gadfly.domain.settings.study import StudySettings
from gadfly.domain.study import Person, Role
from gadfly.panel import access, wellbeing
from gadfly.panel.permissions import AREAS, allows, has_consented
from gadfly.web.context import View, area, field, go, me, panel
from gadfly.web.once import Once

# What a form adds to its files.
_FORM_BYTES = 100_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex",
}


@dataclass
class _Visitor(UserMixin):  # type: ignore[misc]
    """Flask-Login keeps `id` in the cookie. It is the session's token, so that a session can be ended."""

    id: str
    person: Person | None = None


def install(app: Flask, settings: StudySettings) -> None:
    """Call this after the blueprints are registered."""
    LoginManager(app).user_loader(_load)
    once = Once()
    app.before_request(_allow_documents)
    app.before_request(once.repeat)
    app.before_request(_admit)
    CSRFProtect(app)
    app.before_request(once.admit)
    app.after_request(once.keep)
    app.teardown_request(once.end)
    app.after_request(_add_headers)

    limiter = Limiter(lambda: request.remote_addr or "", app=app, storage_uri="memory://")
    app.extensions["gadfly.limiter"] = limiter  # The limited views hold it only weakly.
    tries = f"{settings.logins_per_minute}/minute"

    def failed(response: Response) -> bool:
        return response.status_code >= 400

    def person_key() -> str:
        return str(me().id)

    by_address = limiter.shared_limit(tries, "auth", deduct_when=failed)
    by_account = limiter.limit(
        tries, key_func=lambda: access.clean_login(field("login"))[:200] or "-", deduct_when=failed
    )
    for endpoint, limit in (
        ("auth.sign_in", by_address),
        ("auth.sign_in", by_account),
        ("auth.invitation", by_address),
        ("auth.join", by_address),
        ("account.change_password", limiter.limit(tries, key_func=person_key, deduct_when=failed)),
        ("red_teamer.send", limiter.limit(f"{settings.messages_per_minute}/minute", key_func=person_key)),
    ):
        app.view_functions[endpoint] = limit(cast(View, app.view_functions[endpoint]))


def begin_session(token: str) -> None:
    end_session()
    session.permanent = True
    login_user(_Visitor(token))


def end_session() -> None:
    if current_user.is_authenticated:
        access.sign_out(panel(), current_user.get_id())
    logout_user()
    session.clear()


def _load(token: str) -> _Visitor | None:
    with panel().read() as tx:
        g.settings = tx.settings
        person = access.session_holder(tx, token)
    return _Visitor(token, person) if person else None


def _allow_documents() -> None:
    """Only a lead's upload of documents may be larger than other requests."""
    is_upload = request.endpoint == "lead.steps.application.upload"
    if is_upload and current_user.is_authenticated and Role.LEAD in current_user.person.roles:
        request.max_content_length = LARGEST_UPLOAD + _FORM_BYTES


def _admit() -> ResponseReturnValue | None:
    if request.endpoint == "static":
        return None
    person = g.person = current_user.person if current_user.is_authenticated else None
    if "settings" not in g:
        g.settings = panel().settings()
    if request.routing_exception:
        return None
    if allows(person, AREAS.get(area()), g.settings):
        g.person = person and wellbeing.note_presence(panel(), person, panel().now())
        return None
    if person is None:
        return go("auth.sign_in_page")
    if has_consented(person, g.settings):
        abort(403)
    return go("consent.page")


def _add_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
