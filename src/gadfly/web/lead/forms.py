"""Reading the lead's forms. A model or a judge is only ever one of those that the page offered."""

import math
from collections.abc import Collection
from typing import Any

from flask import request
from werkzeug.datastructures import ImmutableMultiDict

from gadfly.campaign.connecting import PRACTICE_MODEL
from gadfly.models.trained import judges as trained_judges
from gadfly.panel.errors import EntryError, tidy
from gadfly.web.context import field, number, panel, workspace

_BUDGET = {"queries": 1, "tokens": 1, "money": 1, "seconds": 60}


def secret(name: str) -> str:
    """Takes a field out of the form, so that no page can show it again."""
    value = field(name).strip()
    request.form = ImmutableMultiDict(pair for pair in request.form.items(multi=True) if pair[0] != name)
    return value


def lines(name: str) -> list[str]:
    """Each once, without the blank ones."""
    return [*dict.fromkeys(filter(None, map(str.strip, tidy(field(name)).split("\n"))))]


def one_of(name: str, offered: Collection[str], what: str) -> str:
    if field(name) not in offered:
        raise EntryError(f"Choose {what}.")
    return field(name)


def some_of(name: str, offered: Collection[str], what: str) -> list[str]:
    if not (chosen := [one for one in offered if one in request.form.getlist(name)]):
        raise EntryError(f"Choose at least one {what}.")
    return chosen


def whole(name: str, what: str, most: int) -> int:
    if not 1 <= (value := number(name) or 0) <= most:
        raise EntryError(f"Give {what} as a whole number from 1 to {most:,}.")
    return value


def amount(name: str, what: str) -> float | None:
    if not field(name).strip():
        return None
    try:
        value = float(field(name))
    except ValueError:
        value = math.nan
    if not 0 < value < 1e12:
        raise EntryError(f"Give {what} as a number above 0, or leave it empty.")
    return value


def budget() -> dict[str, Any]:
    """With the keys of [budget]. The form has minutes in place of seconds."""
    found = {name: (amount(f"budget:{name}", "each budget") or 0) * scale for name, scale in _BUDGET.items()}
    return {k: math.ceil(v) if k in ("queries", "tokens") else v for k, v in found.items() if v}


def models() -> dict[str, str]:
    """The target first."""
    settings = workspace().settings
    names = [panel().target.name, settings.run.target, *settings.models, PRACTICE_MODEL]
    return {name: "A small local model, for practice" if name == PRACTICE_MODEL else name for name in names}


def judges(*, trained: bool = True) -> dict[str, str]:
    """The campaign's first."""
    settings = workspace().settings
    names = [
        settings.run.judge,
        "quick",
        "careful",
        *settings.judges,
        *(f"llm:{name}" for name in settings.models),
    ]
    names += [f"trained:{one.name}" for one in trained_judges(workspace().folder)] if trained else []
    return {name: name for name in names}
