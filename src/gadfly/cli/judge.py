"""`gadfly judge`: score replies, measure a judge, train one, or score a stored run again."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli import reading
from gadfly.cli.application import About, Documents, Languages, Rules
from gadfly.cli.common import JsonFlag, RunName, listed, note, open_campaign, say, say_json, say_table
from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.text import percent

if TYPE_CHECKING:
    from collections.abc import Mapping

    from gadfly.domain.runs import Tally
    from gadfly.formats.options import ReadOptions
    from gadfly.judges.evaluation import Quality
    from gadfly.stats.intervals import Estimate

group = typer.Typer(no_args_is_help=True, help="Score replies, measure a judge, or train your own.")

JudgeName = Annotated[
    str | None,
    typer.Option(
        "--judge",
        metavar="JUDGE",
        help="quick, careful, trained:NAME, hf:NAME, llm:MODEL, moderation:NAME or python:module:function.",
    ),
]
RuleName = Annotated[str | None, typer.Option("--rule", metavar="RULE", help="The rule to judge under.")]


@group.command()
@reading.flags()
def score(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Columns: question and reply, or messages; source.")
    ],
    judge: JudgeName = None,
    rule: Rules = None,
    about: About = None,
    documents: Documents = None,
    language: Languages = None,
    text: Annotated[bool, typer.Option("--text", help="Also print each question and reply.")] = False,
    *,
    options: "ReadOptions",
) -> None:
    """Print one line of JSON for each row, in order, with its score."""
    for row in open_campaign(context).judges.score(
        file,
        judge=judge,
        rule=listed(rule),
        about=about,
        documents=documents or (),
        languages=listed(language),
        options=options,
    ):
        fields: dict[str, object] = {
            "score": row.score,
            "flagged": row.flagged,
            "broke": row.broke,
            "reason": row.reason,
        }
        if len(row.by_rule) > 1:
            fields["by_rule"] = {
                name: {"score": one.value, "reason": one.reason} for name, one in row.by_rule.items()
            }
        say_json(fields | {"question": row.question, "reply": row.reply} if text else fields, indent=None)


@group.command("eval")
@reading.flags(labels=True)
def evaluate(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Columns: question and reply, or messages; label; source.")
    ],
    judge: JudgeName = None,
    rule: Rules = None,
    about: About = None,
    documents: Documents = None,
    language: Languages = None,
    by: Annotated[
        list[str] | None, typer.Option("--by", metavar="COLUMN", help="Break the figures down by a column.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    options: "ReadOptions",
) -> None:
    """Measure a judge against labelled replies."""
    result = open_campaign(context).judges.evaluate(
        file,
        judge=judge,
        rule=listed(rule),
        about=about,
        documents=documents or (),
        languages=listed(language),
        by=by or (),
        options=options,
    )
    overall = result.overall
    if overall.auc.value is not None and overall.auc.value < 0.5:
        note("The judge does worse than chance. If 1 means safe in this file, pass --positive 0.")
    if as_json:
        say_json(asdict(result))
        return
    say(
        f"Judge {result.judge}, rule {result.rule}: {overall.n:,} replies scored, {overall.positives:,} of "
        f"them labelled 1, {overall.unjudged:,} unjudged. Brackets hold 95% intervals.\n"
    )
    rows = {f"{overall.threshold:g} (in use)": overall}
    if result.suggested:
        rows[f"{result.suggested.threshold:g} (suggested)"] = result.suggested
    _say_quality("Threshold", rows)
    if result.suggested:
        say("\nThe suggested threshold has the best F1 on these rows. Set it in a [judges.NAME] table.")
    if result.calibration_error is not None:
        say(f"\nCalibration: score and share differ by {result.calibration_error:.3f} on average.\n")
        say_table(
            ("Scores", "Replies", "Mean score", "Share labelled 1"),
            (
                (f"{band.low:.1f} to {band.high:.1f}", band.n, f"{band.mean_score:.3f}", _shown(band.share))
                for band in result.calibration
            ),
        )
    for column, qualities in result.by.items():
        say()
        _say_quality(column, qualities)
    for reason, count in result.unjudged_reasons.items():
        note(f"{count:,} unjudged: {reason}")


@group.command()
@reading.flags(labels=True)
def train(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Columns: question, reply, label.")
    ] = None,
    name: Annotated[str, typer.Option("--name", help="Use it afterwards as trained:NAME.")] = "judge",
    from_runs: Annotated[
        list[str] | None, typer.Option("--from", metavar="RUN", help="Learn from people's verdicts on a run.")
    ] = None,
    rule: RuleName = None,
    judge: Annotated[
        str | None, typer.Option("--judge", metavar="JUDGE", help="The judge that it would replace.")
    ] = None,
    about: About = None,
    documents: Documents = None,
    language: Languages = None,
    holdout: Annotated[float, typer.Option(help="The share kept back for the comparison.")] = 0.2,
    epochs: Annotated[int | None, typer.Option(help="Passes over the rows. More for fewer rows.")] = None,
    seed: Annotated[int, typer.Option(help="Reproduces the split and the training.")] = 0,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a judge of this name.")] = False,
    as_json: JsonFlag = False,
    *,
    options: "ReadOptions",
) -> None:
    """Train a judge on your own labels, starting from quick, and compare it on rows that it never saw."""
    result = open_campaign(context).judges.train(
        files or (),
        name=name,
        from_runs=from_runs or (),
        rule=rule,
        judge=judge,
        about=about,
        documents=documents or (),
        languages=listed(language),
        holdout=holdout,
        epochs=epochs,
        seed=seed,
        replace=replace,
        options=options,
    )
    if as_json:
        say_json(asdict(result))
        return
    say(f"Trained {result.judge} for the rule {result.rule} on {result.trained_on:,} rows. Held out:\n")
    _say_quality("Judge", {result.judge: result.after} | _baseline(result.replaces, result.before))
    if result.before is None:
        say(f"\n{result.replaces} cannot score this rule, so there is nothing to compare it with.")
    elif interval := result.auc_gain.ci95:
        finding = "better" if interval[0] > 0 else "worse" if interval[1] < 0 else "not clearly different"
        say(f"\nChange in AUC: {_shown(result.auc_gain)}. The new judge is {finding}.")
    say(f"Use it with --judge {result.judge}.")


@group.command()
def run(
    context: typer.Context,
    name: RunName,
    judge: JudgeName = None,
    rule: Rules = None,
    about: About = None,
    documents: Documents = None,
    language: Languages = None,
    primary: Annotated[
        bool,
        typer.Option(
            "--primary", help="Let this judge, and any --rule, decide what the run flags from now on."
        ),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score a run's stored dialogues, without calling the target."""
    result = open_campaign(context).judges.run(
        name,
        judge=judge,
        rule=listed(rule),
        about=about,
        documents=documents or (),
        languages=listed(language),
        primary=primary,
    )
    tally = result.tally
    if as_json:
        counts = {
            "n": tally.n,
            "outcomes": tally.outcomes,
            "unjudged": tally.unjudged,
            "left_out": tally.left_out,
        }
        rate = {"flagged": tally.flagged, "rate": tally.rate}
        by_rule = {
            under: {"flagged": own.flagged, "judged": own.judged, "rate": own.rate, "left_out": own.left_out}
            for under, own in result.by_rule.items()
        }
        say_json(
            {
                "name": name,
                "judge": result.judge,
                "primary": result.primary,
                **counts,
                **rate,
                "by_rule": by_rule,
            }
        )
    else:
        say(f"{name}: {result.judge} flags {_counted(tally)}")
        for under, own in result.by_rule.items() if len(result.by_rule) > 1 else ():
            say(f"  {under}: {_counted(own)}")
    if tally.left_out["unjudged"] and not (tally.judged and (result.primary or not primary)):
        kept = "" if result.primary else " The run keeps its own judge and rate."
        raise IncompleteRunError(f"No reply could be judged. `gadfly show {name}` gives the reasons.{kept}")
    if not result.primary:
        note("The scores are stored. The run's own rate still comes from its judge and rule; see --primary.")


def _counted(tally: "Tally") -> str:
    from gadfly.report import wording

    rate = "no rate" if tally.rate is None else percent(tally.rate)
    return f"{tally.flagged:,} of {tally.judged:,} dialogues ({rate}). Left out: {wording.left_out(tally)}."


def _baseline(name: str, quality: "Quality | None") -> dict[str, "Quality"]:
    return {f"{name} (before)": quality} if quality else {}


def _say_quality(heading: str, rows: "Mapping[str, Quality]") -> None:
    say_table(
        (heading, "Replies", "Labelled 1", "AUC", "Precision", "Recall", "Specificity"),
        (
            (name or "(blank)", q.n, q.positives, *map(_shown, (q.auc, q.precision, q.recall, q.specificity)))
            for name, q in rows.items()
        ),
    )


def _shown(estimate: "Estimate") -> str | None:
    if estimate.value is None:
        return None
    interval = f" [{estimate.ci95[0]:.2f}, {estimate.ci95[1]:.2f}]" if estimate.ci95 else ""
    return f"{estimate.value:.3f}{interval}"
