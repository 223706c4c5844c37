"""`gadfly compare`."""

from typing import Annotated

import typer

from gadfly.cli.common import JsonFlag, RevealFlag, note, open_campaign, say, say_json


def command(
    context: typer.Context,
    before: Annotated[str, typer.Argument(metavar="A", help="The earlier run.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The later run.")],
    limit: Annotated[
        int, typer.Option("-n", min=0, metavar="N", help="List at most this many of each kind; 0 for all.")
    ] = 20,
    reveal: RevealFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Compare two runs on the questions that they share, and list new and fixed failures."""
    from gadfly.report import gate_files, releases, wording
    from gadfly.report.json_output import to_json

    found = open_campaign(context).releases.compare(before, after)
    if as_json:
        say_json(to_json(found, type(found), reveal=reveal))
        return
    say(wording.headline(found.before))
    say(wording.headline(found.after))
    for line in (*releases.sentences(found), *releases.cautions(found)):
        say(line)
    for title, run, changes in (
        ("New failures, in", found.after.name, found.new),
        ("Fixed, from", found.before.name, found.fixed),
    ):
        if changes:
            say(f"\n{title} {run}:")
            for line in gate_files.change_lines(run, changes, reveal, limit or len(changes)):
                say(f"  {line}")
    if (found.new or found.fixed) and not reveal:
        note("\nAdd --reveal to read them.")
