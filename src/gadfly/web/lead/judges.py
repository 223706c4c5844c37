"""The campaign's judge: choosing it, training one from verdicts, and adopting that."""

from itertools import count

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from gadfly.judges.labelled import FEWEST_OF_A_LABEL
from gadfly.models.trained import Trained
from gadfly.panel import progress
from gadfly.panel.errors import EntryError, StaleError
from gadfly.web.context import app_state, check_unchanged, go, me, or_again, panel, save, workspace
from gadfly.web.lead import forms

pages = Blueprint("judges", __name__, url_prefix="/judges")


@pages.get("")
def page() -> ResponseReturnValue:
    settings = workspace().settings
    return render_template(
        "lead/judges.html",
        judge=settings.run.judge,
        table=settings.judges.get(settings.run.judge),
        judges=forms.judges(trained=False),
        verdicts=progress.verdicts_by_rule(panel()),
        fewest=FEWEST_OF_A_LABEL,
        trainings=app_state().jobs.latest(["train"], limit=10),
    )


@pages.post("")
@or_again(page)
def choose() -> ResponseReturnValue:
    check_unchanged(workspace().settings.run.judge)
    save("chose the judge", {("run", "judge"): forms.one_of("judge", forms.judges(trained=False), "a judge")})
    return go(".page")


@pages.post("/train")
@or_again(page)
def train() -> ResponseReturnValue:
    verdicts = progress.verdicts_by_rule(panel())
    found = verdicts[rule := forms.one_of("rule", verdicts, "a rule that has verdicts")]
    if min(found.broken, found.not_broken) < FEWEST_OF_A_LABEL:
        raise EntryError(
            f"Training needs at least {FEWEST_OF_A_LABEL} verdicts of each kind under that rule."
        )
    jobs, stem = app_state().jobs, rule[:56]
    if any(job.is_active and job.arguments["rule"] == rule for job in jobs.latest(["train"])):
        raise EntryError("A judge for that rule is in training already.")
    name = next(
        name
        for n in count(1)
        if not (
            Trained.named(workspace().folder, name := f"{stem}-{n}").folder.exists()
            or jobs.last("train", name)
        )
    )
    return go("lead.jobs.one", job_id=jobs.start(me(), "train", name, from_runs=found.runs, rule=rule))


@pages.post("/<int:job_id>/adopt")
@or_again(lambda job_id: page())
def adopt(job_id: int) -> ResponseReturnValue:
    """It takes over its one rule, under a new name, so that earlier runs keep their judge."""
    job, settings = app_state().jobs.get(job_id), workspace().settings
    if job.kind != "train" or not job.result.get("better"):
        raise EntryError("Only a judge that did clearly better can be adopted.")
    if settings.run.judge == (name := f"with-{job.subject}"):
        raise StaleError("That judge is adopted already.")
    if settings.run.judge != job.result["replaces"]:
        raise EntryError(
            f"It was compared with {job.result['replaces']}, which is no longer the judge. Train again."
        )
    table = workspace().judges.settings_for(settings.run.judge).model_dump(mode="json", exclude_defaults=True)
    table["by_rule"] = {**table.get("by_rule", {}), job.arguments["rule"]: f"trained:{job.subject}"}
    save("adopted a judge", {("judges", name): table, ("run", "judge"): name})
    return go(".page")
