"""What the views share: the study behind the app, the person asking, and ways to read and redo a form."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from flask import current_app, flash, g, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from gadfly.campaign.api import Campaign
from gadfly.campaign.jobs.control import Jobs
from gadfly.campaign.live import LiveSettings
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.hosts import Hosts
from gadfly.domain.seeds import digest
from gadfly.domain.study import Invitation, Person
from gadfly.formats.settings_file import Changes
from gadfly.panel.chat import Chat
from gadfly.panel.context import Panel
from gadfly.panel.errors import EntryError, UnconfirmedError
from gadfly.panel.quarantine import BARRED_NOTE
from gadfly.panel.trial import Trials
from gadfly.web.advice import for_browser

View = Callable[..., ResponseReturnValue]


@dataclass(frozen=True, slots=True)
class AppState:
    campaign: Campaign
    settings: LiveSettings
    hosts: Hosts
    jobs: Jobs
    chat: Chat
    trials: Trials
    demo_accounts: Sequence[Invitation]


def app_state() -> AppState:
    return cast(AppState, current_app.extensions["gadfly"])


def panel() -> Panel:
    return app_state().campaign.study.panel


def workspace() -> Workspace:
    return app_state().campaign.study.workspace


def has_target() -> bool:
    """Whether anyone has named one."""
    settings = workspace().settings
    return bool(settings.study.target) or "target" in settings.run.model_fields_set


def me() -> Person:
    """The signed-in person. `security` lets only such a person into any view that asks."""
    return cast(Person, g.person)


def area() -> str:
    """The outermost blueprint of the page that was asked for."""
    return (request.blueprint or "").partition(".")[0]


def field(name: str) -> str:
    return request.form.get(name, "")


def number(name: str) -> int | None:
    """A whole number from the form or the query, if it is one that a database can hold."""
    text = request.values.get(name, "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 9 else None


def go(endpoint: str, **values: Any) -> ResponseReturnValue:
    return redirect(url_for(endpoint, **values), 303)


def confirmed() -> bool:
    return field("confirmed") == "yes"


def ask_first(
    question: UnconfirmedError, template: str = "confirm.html", **values: Any
) -> ResponseReturnValue:
    """A page that sends the same form again, with `confirmed` as yes or no."""
    g.asking = True
    return render_template(template, question=question, **values)


def check_unchanged(shown: object) -> None:
    """Refuse, once, a form that would overwrite what changed after its page showed it, by `ui.version`."""
    if field("version") not in ("", digest(shown)):
        raise EntryError(
            "Nothing was saved, because this was changed elsewhere after you opened it. Save again to replace "
            "that change with what is below, or open the page anew to see it."
        )


def save(action: str, changes: Changes, keys: Mapping[str, str] | None = None) -> None:
    """Write a form's changes to gadfly.toml, and tell the lead."""
    is_new = app_state().settings.change(me(), action, changes, keys)
    flash("The settings are saved." if is_new else "Those were the settings already.")


def tell_quarantined(note_kept: bool) -> None:
    flash("The dialogue is in quarantine, and the lead has been alerted.")
    if not note_kept:
        flash(BARRED_NOTE, "warn")


def or_again(page: View) -> Callable[[View], View]:
    """If a form is refused, show its page again with the reason, and with what was typed.

    If it would destroy work, ask first. A no also leads back to the page.
    """

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def wrapper(**arguments: Any) -> ResponseReturnValue:
            if field("confirmed") == "no":
                g.asking = True
                return page(**arguments)
            try:
                return view(**arguments)
            except UnconfirmedError as question:
                return ask_first(question)
            except (EntryError, InputError, SettingsError) as error:
                g.error = for_browser(str(error))
            response = make_response(page(**arguments))
            if response.status_code == 200:
                response.status_code = 422
            return response

        return wrapper

    return decorate
