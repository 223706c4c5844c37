"""`gadfly mark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli import reading
from gadfly.cli.common import RunName, listed, open_workspace, option, say
from gadfly.domain.errors import SettingsError

if TYPE_CHECKING:
    from gadfly.formats.options import ReadOptions


@reading.flags()
def command(
    context: typer.Context,
    run: RunName,
    right: Annotated[list[str] | None, option("--right", "N", "These replies keep the rules.")] = None,
    wrong: Annotated[list[str] | None, option("--wrong", "N", "These replies break a rule.")] = None,
    clear: Annotated[list[str] | None, option("--clear", "N", "Let the judge decide these again.")] = None,
    rule: Annotated[str | None, option("--rule", "RULE", "Only under this rule.")] = None,
    note: Annotated[str, option("--note", "TEXT", "Why.")] = "",
    by: Annotated[str, option("--by", "NAME", "Whose marks these are.")] = "",
    file: Annotated[
        Path | None, option("--file", "FILE", "Marks in the columns id or number, mark, rule and note.")
    ] = None,
    *,
    options: "ReadOptions",
) -> None:
    """Mark replies right or wrong yourself. A mark outranks the judge.

    N is a dialogue's number in `gadfly show`, or its id, or several with commas.
    """
    from gadfly.campaign.marks import mark
    from gadfly.domain.text import counted
    from gadfly.formats.marks import MarkRow, read_marks
    from gadfly.report import wording
    from gadfly.report.results import result_of

    rows = [
        MarkRow(int(name) if name.isdecimal() and len(name) < 10 else name, is_wrong, rule, note)
        for names, is_wrong in ((right, False), (wrong, True), (clear, None))
        for name in (name.removeprefix("#") for name in listed(names))
    ]
    if bool(rows) == bool(file) or (file and (rule or note)):
        raise SettingsError(
            "Give either --right, --wrong or --clear with dialogues' numbers, or --file alone."
        )
    space = open_workspace(context)
    count = mark(space, run, list(read_marks(file, options)) if file else rows, by)
    say(f"Marked {counted(count, 'dialogue')}.")
    say(wording.headline(result_of(space.database, space.runs(run)[0])))
