"""`gadfly export`."""

import io
import sys
from functools import partial
from pathlib import Path
from typing import IO, Annotated, cast

import typer

from gadfly.cli.common import RunName, note, open_campaign
from gadfly.domain.errors import SettingsError
from gadfly.domain.text import counted, printable


class _Terminal(io.TextIOBase):
    """Shows control characters instead of obeying them."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text))


def command(
    context: typer.Context,
    run: RunName,
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="jsonl|csv|parquet", help="By default what FILE ends in, or else jsonl."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    failures: Annotated[
        bool, typer.Option("--failures", help="Only distinct failures, as a regression set for --questions.")
    ] = False,
    rule: Annotated[
        str | None,
        typer.Option("--rule", metavar="RULE", help="With --failures, only those under this rule."),
    ] = None,
) -> None:
    """Write a run's dialogues, with their scores, ratings and verdicts."""
    from gadfly.formats.paths import suffix_of
    from gadfly.formats.writing import FORMATS

    if rule is not None and not failures:
        raise SettingsError("--rule picks among failures. Add --failures.")
    files = open_campaign(context).files
    export = partial(files.export_failures, rule=rule) if failures else partial(files.export)
    if output is not None and str(output) != "-":
        count = export(run, output, format=format)
        layout = "" if format or suffix_of(output) in FORMATS else " as JSON Lines, one object a line"
        note(f"Wrote {counted(count, 'distinct failure' if failures else 'dialogue')} to {output}{layout}.")
    elif not sys.stdout.isatty():
        export(run, sys.stdout, format=format)
    elif format == "parquet":
        raise SettingsError("Parquet cannot be shown in a terminal. Name a file with -o.")
    else:
        export(run, cast(IO[str], _Terminal()), format=format)
