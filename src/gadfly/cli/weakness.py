"""`gadfly weakness`."""

from pathlib import Path
from typing import Annotated

import typer

from gadfly.cli.common import RevealFlag, note, open_campaign, open_workspace, option, say

group = typer.Typer(
    help="Change one weakness, or write its ticket.", no_args_is_help=True, rich_markup_mode=None
)

Id = Annotated[str, typer.Argument(metavar="ID", help="Such as W3.")]


@group.command()
def ticket(
    context: typer.Context,
    id: Id,
    output: Annotated[Path | None, option("-o", "FILE", "Write here, not to standard output.")] = None,
    reveal: RevealFlag = False,
) -> None:
    """Write it as a Markdown ticket."""
    from gadfly.formats.paths import expanded
    from gadfly.formats.writing import replacing

    text = open_campaign(context).weaknesses.ticket(id, reveal=reveal)
    if output is None:
        say(text.rstrip())
        return
    open_workspace(context).protect(output)
    with replacing(expanded(output)) as file:
        file.write(text.encode())
    note(f"Wrote {output}.{'' if reveal else ' Add --reveal to include the example.'}")


@group.command()
def rename(
    context: typer.Context,
    id: Id,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="Shown to all.")],
) -> None:
    """Give it a title."""
    open_campaign(context).weaknesses.rename(id, title)
    say(f"Renamed {id}.")


@group.command()
def merge(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Two or more that share a rule.")],
) -> None:
    """Merge weaknesses into the first."""
    open_campaign(context).weaknesses.merge(*ids)
    say(f"Merged into {ids[0]}.")


@group.command()
def split(
    context: typer.Context,
    id: Id,
    dialogues: Annotated[
        list[str], typer.Argument(metavar="DIALOGUE...", help="As `gadfly show` names them, or their ids.")
    ],
) -> None:
    """Move some of its failures to a new weakness."""
    say(f"Those failures are now {open_campaign(context).weaknesses.split(id, dialogues)}.")


@group.command()
def accept(context: typer.Context, id: Id) -> None:
    """It is real, and will not be fixed. Retests leave it out."""
    _resolve(context, id, "accepted")


@group.command()
def dismiss(context: typer.Context, id: Id) -> None:
    """The judge was wrong. `judge train --from` learns from that."""
    _resolve(context, id, "dismissed")


@group.command()
def reopen(context: typer.Context, id: Id) -> None:
    """Undo accept or dismiss."""
    _resolve(context, id, "open")


def _resolve(context: typer.Context, id: str, status: str) -> None:
    open_campaign(context).weaknesses.resolve(id, status)
    say(f"{id} is {'reopened' if status == 'open' else status}.")
