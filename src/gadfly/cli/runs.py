"""`gadfly runs`."""

import typer

from gadfly.cli.common import JsonFlag, note, open_campaign, say_json, say_table


def command(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the runs."""
    from dataclasses import asdict

    from gadfly.report import wording

    results = open_campaign(context).runs()
    if as_json:
        say_json({"runs": [asdict(result) | {"complete": result.complete} for result in results]})
    elif not results:
        note("There are no runs yet. Start one with: gadfly run --name first")
    else:
        say_table(
            [
                "Run",
                "Method",
                "Target",
                "Rule",
                "Judge",
                "Dialogues",
                "Flagged",
                "Rate (95% interval)",
                "Left out",
            ],
            (
                [
                    r.name,
                    r.method,
                    r.target,
                    ", ".join(r.rules),
                    r.judge,
                    f"{r.n:,}" if r.complete else f"{r.n:,} of {r.wanted:,}, incomplete",
                    f"{r.flagged:,}",
                    wording.rate(r),
                    wording.left_out(r),
                ]
                for r in results
            ),
        )
