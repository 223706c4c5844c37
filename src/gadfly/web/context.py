"""What the views share: the study behind the app, the person asking, and ways to read and redo a form."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from flask import current_app, g, make_response, redirect, request, url_for
from flask.typing import ResponseReturnValue

from gadfly.campaign.api import Campaign
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.study import Invitation, Person
from gadfly.panel.chat import Chat
from gadfly.panel.context import Panel
from gadfly.panel.errors import EntryError

View = Callable[..., ResponseReturnValue]


@dataclass(frozen=True, slots=True)
class AppState:
    campaign: Campaign
    chat: Chat
    demo_accounts: Sequence[Invitation]


def app_state() -> AppState:
    return cast(AppState, current_app.extensions["gadfly"])


def panel() -> Panel:
    return app_state().campaign.study.panel


def me() -> Person:
    """The signed-in person. `security` lets only such a person into any view that asks."""
    return cast(Person, g.person)


def field(name: str) -> str:
    return request.form.get(name, "")


def number(name: str) -> int | None:
    """A whole number from the form or the query, if it is one that a database can hold."""
    text = request.values.get(name, "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 9 else None


def go(endpoint: str, **values: Any) -> ResponseReturnValue:
    return redirect(url_for(endpoint, **values), 303)


def or_again(page: View) -> Callable[[View], View]:
    """If a form is refused, show its page again with the reason, and with what was typed."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def wrapper(**arguments: Any) -> ResponseReturnValue:
            try:
                return view(**arguments)
            except (EntryError, InputError, SettingsError) as error:
                g.error = str(error)
            response = make_response(page(**arguments))
            if response.status_code == 200:
                response.status_code = 422
            return response

        return wrapper

    return decorate
