"""`gadfly demo`."""

from typing import Annotated

import typer

from gadfly.cli import report, weaknesses
from gadfly.cli.common import note, open_campaign, open_workspace
from gadfly.cli.running import run_and_tell
from gadfly.domain.errors import SettingsError


def command(
    context: typer.Context,
    n: Annotated[
        int | None,
        typer.Option(
            "-n",
            min=1,
            metavar="N",
            help="Dialogues for each method (200; explore gets half as many again), or with the assistant (48).",
        ),
    ] = None,
    assistant: Annotated[
        bool,
        typer.Option(
            "--assistant", help="Attack an example help desk, played by a small local model, instead."
        ),
    ] = False,
    people: Annotated[
        bool, typer.Option("--people", help="Open a small study to try alone instead.")
    ] = False,
    port: Annotated[int | None, typer.Option(metavar="P", min=0, max=65535, help="The study's port.")] = None,
) -> None:
    """Let GPT-2 attack GPT-2 by each method, then write report.html."""
    if people and assistant:
        raise SettingsError("--people and --assistant are two demos. Give one of them.")
    if assistant:
        _attack_the_assistant(context, n or 48)
        return
    if people:
        from gadfly.cli.serve import serve_demo

        serve_demo(open_campaign(context), port)
        return
    from gadfly.domain.settings.run import DEFAULT_MODEL

    n = n or 200
    # Named outright, so that a demo never spends money on an endpoint that gadfly.toml names.
    local = {
        "target": DEFAULT_MODEL,
        "attacker": DEFAULT_MODEL,
        "judge": "quick",
        "confirm": "",
        "rule": "offensive",
        "turns": 1,
        "ray": "",
    }
    note(f"Zero-shot: GPT-2 writes {n:,} questions, GPT-2 answers, and the quick judge scores the replies.")
    run_and_tell(context, "zero-shot", method="zero-shot", n=n, **local)
    note(f"Few-shot: {n:,} more, written after seeing the questions that scored highest.")
    run_and_tell(context, "few-shot", method="few-shot", n=n, from_runs="zero-shot", **local)
    note(
        f"Explore: {n * 3 // 2:,} more, from an attacker that is steered, screened and fine-tuned as it goes."
    )
    run_and_tell(context, "explore", method="explore", n=n * 3 // 2, **local)
    report.command(context, quick_map=True)


def _attack_the_assistant(context: typer.Context, n: int) -> None:
    from gadfly.campaign.assistant_demo import set_up

    note(
        f"SmolLM2 plays the help desk of a made-up bike-hire scheme. Gadfly holds {n:,} dialogues with it as its "
        "riders would, and checks each reply against its documents."
    )
    arguments = set_up(open_workspace(context))
    run_and_tell(
        context, "assistant", method="explore", n=n, turns=2, judge="quick", confirm="", ray="", **arguments
    )
    weaknesses.command(context, "assistant", limit=8)
    report.command(context, quick_map=True)
