"""Connecting models, choosing the target, and trying it in a chat."""

from concurrent.futures import wait

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.campaign import connecting
from gadfly.domain.errors import ModelError
from gadfly.formats.settings_file import Changes
from gadfly.panel import audit
from gadfly.panel.errors import EntryError, StaleError, UnconfirmedError, tidy
from gadfly.web.advice import for_browser
from gadfly.web.context import (
    app_state,
    check_unchanged,
    confirmed,
    field,
    go,
    has_target,
    me,
    or_again,
    panel,
    save,
    workspace,
)
from gadfly.web.lead import forms

pages = Blueprint("target", __name__, url_prefix="/target")

_QUICK_REPLY_SECONDS = 1


@pages.get("")
def page() -> ResponseReturnValue:
    tables, name = workspace().settings.models, request.args.get("model", panel().target.name)
    table = tables.get(name)
    kind, _, model = table.model.partition("@")[0].partition(":") if table else ("", "", "")
    free = next(n for n in ("assistant", *(f"model-{n + 2}" for n in range(len(tables)))) if n not in tables)
    return render_template(
        "lead/steps/target.html",
        target=panel().target.name,
        models=forms.models(),
        tables=tables,
        kinds={kind: words for kind, (words, _) in connecting.KINDS.items()},
        editing={"name": name, "kind": kind, "model": model, "table": table}
        if kind in connecting.KINDS
        else None,
        pasted_name=name if table and table.from_browser else free,
        free_name=free,
        hosts=app_state().hosts.patterns,
        trial=app_state().trials.of(me()),
        shown=_shown(),
    )


@pages.post("")
@or_again(page)
def choose() -> ResponseReturnValue:
    check_unchanged(_shown())
    return _save("chose the target", connecting.aimed_at(forms.one_of("target", forms.models(), "a model")))


@pages.post("/kind")
@or_again(page)
def connect() -> ResponseReturnValue:
    key, address = forms.secret("key"), field("address").strip()
    if "@" in address or "?" in address:
        forms.secret("address")
    check_unchanged(_shown())
    found = connecting.typed(
        workspace().settings,
        app_state().hosts,
        name := field("name").strip(),
        field("kind"),
        field("model").strip(),
        address,
        key,
        system_prompt=tidy(field("system_prompt")) or None,
        input_price=forms.amount("input_price", "each price"),
        output_price=forms.amount("output_price", "each price"),
    )
    return _connect(name, found)


@pages.post("/request")
@or_again(page)
def paste() -> ResponseReturnValue:
    text, name = tidy(forms.secret("request")), field("pasted_name").strip()
    check_unchanged(_shown())
    audit.log(panel(), me(), "pasted a request")
    try:
        found = connecting.pasted(app_state().hosts, name, text, tidy(field("question")))
    except ModelError as error:
        raise EntryError(str(error)) from None
    return _connect(name, found)


@pages.post("/remove")
@or_again(page)
def remove() -> ResponseReturnValue:
    settings, name = workspace().settings, field("model_name")
    if name not in settings.models or not settings.models[name].from_browser:
        raise StaleError("That model has been removed already.")
    judges = [settings.run.judge, settings.run.confirm, *(table.judge for table in settings.judges.values())]
    if name in (panel().target.name, settings.run.target, settings.run.attacker) or f"llm:{name}" in judges:
        raise EntryError(f"{name} is the target, the attacker or a judge. Choose another in its place first.")
    if not confirmed():
        raise UnconfirmedError(f"This removes the model {name} and its key. Its runs stay.", "Remove it")
    return _save("removed a model", {("models", name): None})


@pages.post("/chat")
@or_again(page)
def chat() -> ResponseReturnValue:
    if field("clear"):
        app_state().trials.clear(me())
    elif not has_target():
        raise EntryError("Connect a target first.")
    else:
        wait([app_state().trials.send(me(), field("message"))], _QUICK_REPLY_SECONDS)
    return go(".page", _anchor="chat")


def _connect(name: str, found: connecting.Connection) -> ResponseReturnValue:
    aim = connecting.aimed_at(name) if field("as_target") or field("pasted_as_target") else {}
    response = _save("connected a model", {**found.changes, **aim}, found)
    for note in found.notes:
        flash(for_browser(note), "warn")
    return response


def _save(action: str, changes: Changes, found: connecting.Connection | None = None) -> ResponseReturnValue:
    state = app_state()
    changes = connecting.keeping_runs_apart(state.campaign.study, state.settings, changes)
    save(action, changes, found.keys if found else None)
    if run := changes.get(("study", "run")):
        flash(
            f"This is another target than people have tested, so their next dialogues go to the run {run}.",
            "warn",
        )
    return go(".page")


def _shown() -> list[object]:
    return [
        panel().target.name,
        {name: one.model_dump_json() for name, one in workspace().settings.models.items()},
    ]
