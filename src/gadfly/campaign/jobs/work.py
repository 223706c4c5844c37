"""What each kind of job does. Each takes its subject and stored arguments, returns JSON, and can be done again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gadfly.campaign import uploads
from gadfly.campaign.api import Campaign
from gadfly.campaign.application import scorable_rules
from gadfly.domain.errors import ModelError, SettingsError
from gadfly.domain.jobs import Kind
from gadfly.formats.paths import CACHE
from gadfly.panel import browsing

Result = dict[str, Any]

# Deleting any text clears the cache, and this with it.
REPORT = CACHE / "report.html"


def run(campaign: Campaign, name: str, *, rules: Sequence[str], **arguments: Any) -> Result:
    """One rule that cannot be scored would leave every dialogue unjudged, so such rules are left out, and named."""
    space = campaign._workspace
    judge = space.judges.choose(arguments["judge"])
    has_passages = bool(space.models.settings_for(arguments["target"]).sources_path)
    scorable = scorable_rules(
        space,
        [judge, *map(space.judges.choose, filter(None, [space.settings.run.confirm]))],
        has_passages=has_passages,
    )
    if left_out := [rule for rule in rules if rule not in scorable]:
        why = (
            f"Not tested: {', '.join(left_out)}. Judge '{judge.name}' needs documents to check claims against, and "
            "examples for a rule of your own. Add them in the set-up, or have people rate the run."
        )
        if len(left_out) == len(rules):
            raise SettingsError(why)
        space.notify(why)
    campaign.run(name, rule=[rule for rule in rules if rule in scorable], **arguments)
    return _weaknesses(campaign, name) | {"untested": left_out}


def retest(campaign: Campaign, name: str, *, source: str, **arguments: Any) -> Result:
    found = campaign.weaknesses.retest(source, name, **arguments)
    return {"statuses": [[one.id, one.status, one.why] for one in found]}


def shorten(campaign: Campaign, _: str, *, source: str, **arguments: Any) -> Result:
    campaign.weaknesses.shorten(source, **arguments)
    return {}


def judge(campaign: Campaign, name: str) -> Result:
    judged = campaign.judges.run(name)
    if left := judged.tally.left_out["unjudged"]:
        cause = browsing.why_unjudged(campaign.study.panel, name, judged.judge) or "It gave no reason."
        raise ModelError(f"{judged.tally.judged:,} scored, and {left:,} not. {cause}")
    return _weaknesses(campaign, name) | {"scored": judged.tally.judged}


def train(campaign: Campaign, name: str, *, from_runs: Sequence[str], rule: str) -> Result:
    from gadfly.report.wording import decimal, estimate

    found = campaign.judges.train(name=name, from_runs=from_runs, rule=rule, replace=True)
    sides = {found.replaces: found.before, found.judge: found.after}
    gain = found.auc_gain
    return {
        "replaces": found.replaces,
        "trained_on": found.trained_on,
        "held_out": found.after.n,
        "rows": [
            [judge, decimal(one.auc.value, one.auc.ci95), estimate(one.recall), estimate(one.precision)]
            for judge, one in sides.items()
            if one
        ],
        "gain": decimal(gain.value, gain.ci95) if found.before else None,
        "better": found.is_better,
    }


def report(campaign: Campaign, _: str) -> Result:
    campaign.report(path=campaign.folder / REPORT)
    return {}


def documents(campaign: Campaign, _: str, *, batch: str, lead_id: int) -> Result:
    return {"files": uploads.admit(campaign.study, batch, lead_id)}


def trial(campaign: Campaign, rule: str, *, question: str, replies: Sequence[str]) -> Result:
    scored = campaign.judges.score([(question, reply) for reply in replies], rule=rule)
    return {
        "judge": campaign._workspace.settings.run.judge,
        "rows": [[one.reply, one.score, one.flagged, one.reason] for one in scored],
    }


def _weaknesses(campaign: Campaign, name: str) -> Result:
    """Grouping here spares the server the work."""
    with suppress(ModelError):  # The Weaknesses page explains.
        if any(one.flagged for one in campaign.runs() if one.name == name):
            return {"weaknesses": len(campaign.weaknesses.of(name))}
    return {}


WORK: Mapping[Kind, Callable[..., Result]] = {
    "run": run,
    "retest": retest,
    "shorten": shorten,
    "judge": judge,
    "train": train,
    "report": report,
    "documents": documents,
    "trial": trial,
}
