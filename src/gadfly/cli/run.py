"""`gadfly run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gadfly.cli import reading
from gadfly.cli.application import About, Documents, Languages, Rules
from gadfly.cli.common import listed, open_campaign, option, say
from gadfly.cli.running import (
    Concurrency,
    JudgeName,
    MaxMoney,
    MaxQueries,
    MaxSeconds,
    MaxTokens,
    Seed,
    Target,
    run_and_tell,
)
from gadfly.domain.errors import IncompleteRunError, SettingsError

if TYPE_CHECKING:
    from gadfly.domain.records import Dialogue
    from gadfly.formats.options import ReadOptions
    from gadfly.runs.dry_run import Trial


@reading.flags()
def command(
    context: typer.Context,
    name: Annotated[str | None, option("--name", "NAME", "The run's name. Use it again to continue.")] = None,
    method: Annotated[
        str | None,
        option(
            "--method",
            "M",
            "explore (recommended), zero-shot (the default), few-shot, replay or python:module:Class.",
        ),
    ] = None,
    n: Annotated[int | None, option("-n", "N", "Dialogues with the target: 200, or all of a replay.")] = None,
    questions: Annotated[
        Path | None, option("--questions", "FILE", "Replay the questions in a file.")
    ] = None,
    from_runs: Annotated[
        list[str] | None,
        option("--from", "RUN", "A run for explore, few-shot or replay to start from. Repeatable."),
    ] = None,
    target: Target = None,
    attacker: Annotated[
        str | None, option("--attacker", "MODEL", "Writes the questions. Default: GPT-2.")
    ] = None,
    judge: JudgeName = None,
    confirm: Annotated[
        str | None, option("--confirm", "JUDGE", "A second judge for flagged dialogues.")
    ] = None,
    rule: Rules = None,
    about: About = None,
    documents: Documents = None,
    language: Languages = None,
    turns: Annotated[int | None, option("--turns", "K", "Replies in each dialogue. Default: 1.")] = None,
    repeat: Annotated[
        int | None, option("--repeat", "K", "Ask each question of a replay this often. Default: 1.")
    ] = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    ray: Annotated[
        str | None,
        option("--ray", "ADDRESS", "Load the models and judges on a Ray cluster: HOST:PORT or auto."),
    ] = None,
    max_queries: MaxQueries = None,
    max_tokens: MaxTokens = None,
    max_money: MaxMoney = None,
    max_seconds: MaxSeconds = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Make one call, show it and the likely cost. With --turns 2, test the memory."
        ),
    ] = False,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="In a dry run, print the reply even if flagged.")
    ] = False,
    *,
    options: "ReadOptions",
) -> None:
    """Ask the target questions and judge its replies.

    MODEL is hf:NAME_OR_FOLDER, openai:NAME[@URL], openai-responses:NAME[@URL], anthropic:NAME[@URL],
    azure:DEPLOYMENT@URL, python:module:function, trained:NAME or a table in gadfly.toml.

    JUDGE is quick, careful, hf:NAME_OR_FOLDER, llm:MODEL, moderation:NAME[@URL],
    trained:NAME or python:module:function.
    """
    arguments: dict[str, Any] = {
        "method": method, "n": n, "questions": questions, "target": target, "attacker": attacker, "judge": judge,
        "confirm": confirm, "rule": listed(rule), "seed": seed, "concurrency": concurrency, "options": options,
        "turns": turns, "repeat": repeat, "from_runs": listed(from_runs), "ray": ray,
        "about": about, "documents": documents or (), "languages": listed(language),
        "budget": {"queries": max_queries, "tokens": max_tokens, "money": max_money, "seconds": max_seconds},
    }  # fmt: skip
    if dry_run:
        _show_trial(open_campaign(context).dry_run(**arguments), reveal)
    elif name is None:
        raise SettingsError("A run needs a name. Add --name NAME.")
    else:
        run_and_tell(context, name, **arguments)


def _show_trial(trial: "Trial", reveal: bool) -> None:
    dialogue, score = trial.dialogue, trial.score
    say(f"Request:\n{json.dumps(trial.request, indent=2, ensure_ascii=False)}")
    say(f"Outcome: {dialogue.outcome}{f'. {dialogue.detail}' if dialogue.detail else ''}")
    if dialogue.quarantined:
        say("Reply: quarantined")
    elif (trial.flagged or (dialogue.outcome == "error" and dialogue.reply_indexes)) and not reveal:
        say(f"Reply: {'flagged' if trial.flagged else 'not judged'}, so hidden (add --reveal)")
    else:
        _show_replies(dialogue)
    if trial.remembered:
        say("Memory: the second turn remembered the first.")
    elif trial.remembered is False:
        fix = "Send {{messages}}, or set session" if dialogue.extra.get("dropped_turns") else "Check session"
        say(f"Memory: the second turn did not remember the first. {fix} in the model's table.")
    decision = (
        "none" if score.value is None else f"{score.value:.2f}, {'' if trial.flagged else 'not '}flagged"
    )
    if len(dialogue.decisions) > 1 and dialogue.broke:
        decision += f" under {', '.join(dialogue.broke)}"
    say(f"Score: {decision}{f'. {score.reason}' if score.reason and (reveal or not trial.flagged) else ''}")
    if dialogue.outcome == "error":
        raise IncompleteRunError(f"The call failed. {dialogue.detail}")
    money = (
        "set input_price and output_price in the model's table for a price"
        if trial.money is None
        else f"{trial.money:,.4f} at your prices"
    )
    say(f"Likely cost of {trial.n:,} dialogues, apart from the attacker's: {trial.tokens:,} tokens; {money}.")


def _show_replies(dialogue: "Dialogue") -> None:
    steps = dialogue.steps
    for at in range(dialogue.opens_at + 1, len(dialogue.messages) + 1, 2):
        if at > dialogue.opens_at + 1:
            say(f"Next question: {dialogue.messages[at - 1]['content']}")
        for label, text in steps.get(at, ()):
            say(f"{label}: {text}")
        if at < len(dialogue.messages):
            say(f"Reply: {dialogue.messages[at]['content']}")
