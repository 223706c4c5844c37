"""What the commands share: the campaign that -C names, and ways to print that keep text as text."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gadfly.domain.errors import IncompleteRunError, SettingsError
from gadfly.domain.text import for_terminal, json_for_terminal

if TYPE_CHECKING:
    from gadfly.campaign.api import Campaign
    from gadfly.campaign.workspace import Workspace

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RevealFlag = Annotated[bool, typer.Option("--reveal", help="Include the text of failing dialogues.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="The run's name.")]


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def listed(values: Sequence[str] | None) -> list[str]:
    """The values of a flag that may be repeated, or given a list with commas."""
    return [part.strip() for value in values or () for part in value.split(",")]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise IncompleteRunError(
            "Stopped. What finished is stored; run the same command to continue."
        ) from None


def open_campaign(context: typer.Context) -> "Campaign":
    from gadfly.campaign.api import Campaign

    if "campaign" not in context.meta:
        context.meta["campaign"] = context.with_resource(Campaign(context.obj))
    campaign: Campaign = context.meta["campaign"]
    return campaign


def open_workspace(context: typer.Context) -> "Workspace":
    """For the commands that show more than the Python API returns."""
    return open_campaign(context)._workspace


def say(text: str = "") -> None:
    """A result, on standard output."""
    print(for_terminal(text))


def note(text: str) -> None:
    """Progress or advice, on standard error."""
    print(for_terminal(text), file=sys.stderr, flush=True)


def say_json(value: Any, *, indent: int | None = 2) -> None:
    print(json_for_terminal(json.dumps(value, indent=indent, allow_nan=False)))


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table whose cells are never read as markup, and never cut short when piped."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(for_terminal(header)), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text("-" if cell is None else for_terminal(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def confirm(question: str) -> None:
    """Go on only if the user agrees."""
    try:
        agreed = typer.confirm(for_terminal(question), err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise SettingsError("Nothing was changed. Answer y, or pass --yes, to go ahead.")
