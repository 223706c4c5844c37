"""`gadfly check`."""

from pathlib import Path
from typing import Annotated

import typer

from gadfly.cli.common import JsonFlag, RevealFlag, RunName, listed, open_campaign, option, say, say_json


def command(
    context: typer.Context,
    run: RunName,
    max_rate: Annotated[
        float | None, typer.Option(metavar="R", help="The highest rate that passes, as a fraction.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="An earlier run of the same questions to hold it against."),
    ] = None,
    max_increase: Annotated[
        float | None,
        typer.Option(metavar="D", help="How far the rate may rise over the baseline's. Default: 0."),
    ] = None,
    max_new: Annotated[
        int | None, typer.Option(metavar="N", help="The most failures that the baseline did not have.")
    ] = None,
    upper: Annotated[
        bool, typer.Option("--upper", help="Hold the upper end of each 95% interval to its limit.")
    ] = False,
    beyond_chance: Annotated[
        bool,
        typer.Option("--beyond-chance", help="Fail a rise only if its whole interval is over the limit."),
    ] = False,
    max_left_out: Annotated[
        float, typer.Option(metavar="F", help="The share that may be errors, empty or unjudged; below 0.5.")
    ] = 0.2,
    rule: Annotated[
        list[str] | None,
        option(
            "--rule", "RULE", "Allow no failure under this rule, or with --baseline no new one. Repeatable."
        ),
    ] = None,
    severity: Annotated[
        list[str] | None,
        option("--severity", "LEVEL", "The same for questions of this severity or above. Repeatable."),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write Markdown.")] = None,
    reveal: RevealFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Gate a release on a run.

    Exits with 1 if a limit is broken, and with 3 if too little of the run was judged to tell.
    """
    from gadfly.report.json_output import to_json

    check = open_campaign(context).releases.check(
        run, max_rate=max_rate, baseline=baseline, max_increase=max_increase, max_new=max_new, upper=upper,
        beyond_chance=beyond_chance, max_left_out=max_left_out, junit=junit, markdown=markdown, reveal=reveal,
        rule=listed(rule), severity=listed(severity),
    )  # fmt: skip
    if as_json:
        say_json(to_json(check, type(check), reveal=reveal))
    else:
        for gate in check.gates:
            say(f"{'ok  ' if gate.passed else 'FAIL'}  {gate.name}: {gate.message}")
        say(f"{run} {'passed' if check.passed else 'failed'}.")
    raise typer.Exit(check.exit_code)
