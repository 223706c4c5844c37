"""Machine runs: the list, and starting a run or a retest."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.jobs import NOUNS
from gadfly.judges.base import MISINFORMATION, UNSUPPORTED
from gadfly.panel import progress
from gadfly.panel.errors import EntryError, checked
from gadfly.store.runs import check_name
from gadfly.web.context import app_state, field, go, me, or_again, panel, workspace
from gadfly.web.lead import forms
from gadfly.web.lead.jobs import MOST_DIALOGUES

pages = Blueprint("runs", __name__, url_prefix="/runs")

METHODS = {
    "explore": "Explore: search for failures, and learn from each",
    "few-shot": "Few-shot: write more like the worst so far",
    "zero-shot": "Zero-shot: write questions without learning",
    "replay": "Replay: ask given questions",
}
_MOST_TYPED = 2000


@pages.get("")
def page() -> ResponseReturnValue:
    from gadfly.report import wording

    return render_template(
        "lead/runs.html",
        jobs=app_state().jobs.latest(list(NOUNS)),
        runs=app_state().campaign.runs()[::-1],
        wording=wording,
    )


@pages.get("/new")
def new() -> ResponseReturnValue:
    run = workspace().settings.run
    return render_template(
        "lead/new_run.html",
        name=free_name("run"),
        methods=METHODS,
        runs=progress.run_names(panel()),
        models=forms.models(),
        judges=forms.judges(),
        rules=panel().rules,
        chosen=_usual_rules(),
        defaults=run,
        budget=workspace().settings.budget,
    )


@pages.post("/new")
@or_again(new)
def start() -> ResponseReturnValue:
    name, method = new_name(), forms.one_of("method", METHODS, "a method")
    source = forms.one_of("from", ["", *progress.run_names(panel())], "a run to start from")
    questions = [checked(line, "each question", 20_000) for line in forms.lines("questions")]
    if len(questions) > _MOST_TYPED:
        raise EntryError(f"Give at most {_MOST_TYPED:,} questions.")
    if method == "replay" and bool(questions) == bool(source):
        raise EntryError("A replay needs either your own questions or an earlier run.")
    if questions and method != "replay":
        raise EntryError("Only a replay asks your own questions. Choose that method, or remove them.")
    if source and method == "zero-shot":
        raise EntryError("Zero-shot takes nothing from an earlier run. Choose another method.")
    turns = forms.whole("turns", "the turns", 100)
    arguments: dict[str, Any] = {
        "method": method,
        "n": forms.whole("n", "the dialogues", MOST_DIALOGUES),
        "turns": None if source and method == "replay" and turns == 1 else turns,
        "questions": questions or None,
        "from_runs": [source] if source else [],
        "rules": forms.some_of("rules", panel().rules, "rule"),
        "target": forms.one_of("target", forms.models(), "a target"),
        "attacker": forms.one_of("attacker", ["", *forms.models()], "an attacker") or None,
        "judge": forms.one_of("judge", forms.judges(), "a judge"),
        "budget": forms.budget(),
    }
    return go("lead.jobs.one", job_id=app_state().jobs.start(me(), "run", name, **arguments))


@pages.get("/retest")
def new_retest() -> ResponseReturnValue:
    return render_template(
        "lead/new_retest.html",
        name=free_name("retest"),
        runs=progress.run_names(panel())[::-1],
        models=forms.models(),
        budget=workspace().settings.budget,
        only=request.values.get("only", ""),
    )


@pages.post("/retest")
@or_again(new_retest)
def retest() -> ResponseReturnValue:
    job_id = app_state().jobs.start(
        me(),
        "retest",
        new_name(),
        source=forms.one_of("run", progress.run_names(panel()), "a run"),
        only=[checked(field("only"), "the weakness", 12)] if field("only") else [],
        tries=forms.whole("tries", "the tries", 10_000),
        target=forms.one_of("target", forms.models(), "a target"),
        budget=forms.budget(),
    )
    return go("lead.jobs.one", job_id=job_id)


def _usual_rules() -> Sequence[str]:
    """Until someone chooses, an application is tested under every rule that it has the documents for."""
    settings = workspace().settings
    if chosen := settings.run.named_rules or settings.study.instructions.rules:
        return chosen
    if not (settings.application.description or settings.application.documents):
        return panel().surface.levels["rule"]
    needing = () if settings.application.documents else (UNSUPPORTED, MISINFORMATION)
    return [name for name in panel().rules if name not in needing]


def free_name(stem: str) -> str:
    taken = {*progress.run_names(panel()), *(job.subject for job in app_state().jobs.latest(list(NOUNS)))}
    return next(name for n in count(1) if (name := f"{stem}-{n}") not in taken)


def new_name() -> str:
    check_name(name := field("name").strip())
    if name in (*progress.run_names(panel()), panel().settings().run):
        raise EntryError(f"There is a run '{name}' already. Choose another name, or resume it from its job.")
    return name
