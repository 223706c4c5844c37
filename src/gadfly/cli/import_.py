"""`gadfly import`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli import reading
from gadfly.cli.common import JsonFlag, note, open_campaign, say, say_json
from gadfly.domain.text import counted

if TYPE_CHECKING:
    from gadfly.formats.options import ReadOptions


@reading.flags()
def command(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file of dialogues.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The run to store them as.")],
    rule: Annotated[
        str | None, typer.Option("--rule", metavar="RULE", help="The rule for dialogues that name none.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    options: "ReadOptions",
) -> None:
    """Store a file of dialogues as a run.

    Reads Gadfly's exports, OpenAI chat, ShareGPT, Anthropic's transcripts, garak reports, promptfoo results,
    and tables of questions and replies. It stores all or nothing, and skips what the run already has.
    """
    result = open_campaign(context).files.import_(file, name, rule=rule, options=options)
    if as_json:
        say_json(asdict(result))
        return
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in result.outcomes.items())
    say(f"Imported {counted(result.added, 'dialogue')} into '{name}'{f': {outcomes}' if outcomes else ''}.")
    if result.repeated:
        say(f"Already in the run, and skipped: {result.repeated:,}.")
    if result.quarantined:
        say(f"Quarantined, and kept from raters, training, reports and exports: {result.quarantined:,}.")
    if result.added and result.judge is None:
        note(f"To score them: gadfly judge run {shlex.quote(name)}")
