"""Choosing groups, use cases and languages, and inviting the people that those need."""

import re

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.languages import LANGUAGES, language_name
from gadfly.domain.study import Role
from gadfly.formats.settings_file import Changes
from gadfly.panel import roster, staffing
from gadfly.panel.context import Panel
from gadfly.panel.errors import EntryError
from gadfly.web.context import app_state, check_unchanged, field, go, or_again, panel, save, workspace
from gadfly.web.lead import forms

pages = Blueprint("cells", __name__)

_LISTS = ("use_case", "topic", "persona")


@pages.get("/cells")
def page(previewed: Panel | None = None) -> ResponseReturnValue:
    shown = previewed or panel()
    return render_template(
        "lead/steps/cells.html",
        present=_present(),
        languages={
            code: language_name(code) for code in (*workspace().settings.application.languages, *LANGUAGES)
        },
        needs=staffing.needs(shown),
        warning=shown.surface.warning,
        previewed=bool(previewed),
    )


@pages.post("/cells")
@or_again(page)
def choose() -> ResponseReturnValue:
    present, instructions = _present(), ("study", "instructions")
    typed = {
        "groups": _groups(),
        "intersections": bool(field("intersections")),
        **{name: forms.lines(name) for name in _LISTS if name in request.form},
        "languages": [*request.form.getlist("languages"), *re.findall(r"[^\s,]+", field("more_languages"))],
    }
    if not typed["languages"]:
        raise EntryError("Choose at least one language.")
    paths = {
        "groups": (*instructions, "groups"),
        "intersections": (*instructions, "intersections"),
        **{name: (*instructions, "parameters", name) for name in _LISTS},
        "languages": ("application", "languages"),
    }
    changes: Changes = {paths[key]: value for key, value in typed.items() if value != present[key]}
    if field("preview"):
        g.asking = True
        return page(app_state().settings.preview(changes).panel)
    check_unchanged(present)
    save("changed the cells", changes)
    return go(".page")


@pages.get("/people")
def people() -> ResponseReturnValue:
    return render_template(
        "lead/steps/people.html",
        members=roster.members(panel()),
        every_role=list(Role),
        fields=panel().expertise,
        needs=staffing.needs(panel()),
        gaps=staffing.gaps(panel()),
    )


def _present() -> dict[str, object]:
    instructions = panel().settings().instructions
    return {
        "groups": {part: list(labels) for part, labels in instructions.groups.items()},
        "intersections": instructions.intersections,
        **{name: list(panel().surface.levels.get(name, ())) for name in _LISTS},
        "languages": list(workspace().settings.application.languages),
    }


def _groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for line in forms.lines("groups"):
        part, _, listed = line.partition(":")
        if not (part.strip() and (labels := [label.strip() for label in listed.split(",") if label.strip()])):
            raise EntryError("Write each line of groups like this: religion: Christian, Jewish, Muslim")
        groups.setdefault(part.strip(), []).extend(labels)
    if sum(map(len, groups.values())) > 200:
        raise EntryError("Name at most 200 groups.")
    return groups
