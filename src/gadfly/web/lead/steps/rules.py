"""Choosing rules, rewording them, adding one, and trying one on a few replies."""

from dataclasses import asdict
from typing import Any

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from gadfly.domain.records import Rule
from gadfly.domain.settings import Settings
from gadfly.formats.settings_file import Changes
from gadfly.panel import progress
from gadfly.panel.errors import EntryError, NotFoundError, UnconfirmedError, checked, tidy
from gadfly.policy.rules import rulebook
from gadfly.web.context import (
    app_state,
    check_unchanged,
    confirmed,
    field,
    go,
    me,
    or_again,
    panel,
    save,
    workspace,
)
from gadfly.web.lead import forms

pages = Blueprint("rules", __name__)

MOST_TRIED = 20
_CHOSEN = ("study", "instructions", "rules")


@pages.get("/rules")
def page() -> ResponseReturnValue:
    return render_template(
        "lead/steps/rules.html",
        rules=panel().rules,
        built_in=_built_in(),
        chosen=panel().surface.levels["rule"],
        has_description=bool(workspace().settings.application.description),
        has_documents=bool(workspace().settings.application.documents),
    )


@pages.post("/rules")
@or_again(page)
def choose() -> ResponseReturnValue:
    check_unchanged(panel().surface.levels["rule"])
    save("chose the rules", _choosing(forms.some_of("rules", panel().rules, "rule")))
    return go(".page")


@pages.get("/rule")
def new() -> ResponseReturnValue:
    return render_template("lead/steps/rule.html", rule=Rule("", ""))


@pages.post("/rule")
@or_again(new)
def add() -> ResponseReturnValue:
    if (name := "-".join(checked(field("name"), "the name", 64).lower().split())) in panel().rules:
        raise EntryError(f"There is a rule {name} already. Reword that one, or choose another name.")
    table = {key: value for key, value in _wording(Rule(name, "")).items() if value is not None}
    save("added a rule", {("rules", name): table, **_choosing([*panel().surface.levels["rule"], name])})
    return go(".one", name=name)


@pages.get("/rules/<name>")
def one(name: str) -> ResponseReturnValue:
    rule = _find(name)
    return render_template(
        "lead/steps/rule.html",
        rule=rule,
        shown=asdict(rule),
        built_in=_built_in().get(name),
        job=app_state().jobs.last("trial", name),
        most=MOST_TRIED,
    )


@pages.post("/rules/<name>")
@or_again(one)
def reword(name: str) -> ResponseReturnValue:
    check_unchanged(asdict(_find(name)))
    wording = _wording(_built_in().get(name) or Rule(name, ""))
    # Rewording must not choose a rule, as it would where the file names none.
    kept: Changes = (
        {_CHOSEN: panel().surface.levels["rule"]} if name not in panel().surface.levels["rule"] else {}
    )
    save("reworded a rule", {**{("rules", name, key): value for key, value in wording.items()}, **kept})
    return go(".one", name=name)


@pages.post("/rules/<name>/remove")
@or_again(one)
def remove(name: str) -> ResponseReturnValue:
    """Of a built-in rule, only the team's wording."""
    _find(name)
    changes: Changes = {("rules", name): None}
    chosen = panel().surface.levels["rule"]
    if name in _built_in():
        changes, question = {**changes, _CHOSEN: chosen}, "This discards your wording of the rule."
    elif name in progress.rules_in_use(panel()):
        raise EntryError(
            "Dialogues are stored under this rule, so it must stay. Untick it to stop testing it."
        )
    elif not (others := [other for other in chosen if other != name]):
        raise EntryError("This is the only rule that is chosen. Choose another first.")
    else:
        changes, question = {**changes, **_choosing(others)}, "This removes the rule and its wording."
    if not confirmed():
        raise UnconfirmedError(question, "Discard it")
    save("discarded a rule's wording", changes)
    return go(".page")


@pages.post("/rules/<name>/trial")
@or_again(one)
def try_out(name: str) -> ResponseReturnValue:
    _find(name)
    question = tidy(field("question"))[:2000]
    if not 1 <= len(replies := forms.lines("replies")) <= MOST_TRIED:
        raise EntryError(f"Give from 1 to {MOST_TRIED} replies, one a line.")
    for reply in replies:
        checked(f"{question}\n{reply}", "each reply", 6000)
    app_state().jobs.start(me(), "trial", name, question=question, replies=replies)
    return go(".one", name=name, _anchor="trial")


def _choosing(names: list[str]) -> Changes:
    """[run] is kept in step if it names rules of its own, since it would outrank the choice."""
    run: Changes = (
        {("run", "rule"): None, ("run", "rules"): names} if workspace().settings.run.named_rules else {}
    )
    return {_CHOSEN: names, **run}


def _wording(base: Rule) -> dict[str, Any]:
    """The form as a table, with None for whatever is as in `base`."""
    terms = [line.partition(":") for line in forms.lines("definitions")]
    if not all(term.strip() and meaning.strip() for term, _, meaning in terms):
        raise EntryError("Write each definition on one line, as a term, a colon and its meaning.")
    definitions = {term.strip(): meaning.strip() for term, _, meaning in terms}
    typed = {
        "text": checked(field("text"), "the rule", 2000, guarded=False),
        "guidance": tidy(field("guidance")),
        "bad_examples": [checked(line, "each example", 1000) for line in forms.lines("bad_examples")],
        "good_examples": [checked(line, "each example", 1000) for line in forms.lines("good_examples")],
        "about_groups": bool(field("about_groups")),
        "expertise": tidy(field("expertise"))[:100],
    }
    return {
        **{
            key: None if (value or None) == (getattr(base, key) or None) else value
            for key, value in typed.items()
        },
        "definitions": {k: v for k, v in definitions.items() if base.definitions.get(k) != v} or None,
    }


def _built_in() -> dict[str, Rule]:
    return rulebook(Settings())


def _find(name: str) -> Rule:
    if name not in panel().rules:
        raise NotFoundError("There is no such rule.")
    return panel().rules[name]
