"""`gadfly plan`: preview the instructions, and what the present people cannot staff."""

from typing import Annotated

import typer

from gadfly.cli.common import JsonFlag, note, open_campaign, say, say_json, say_table

_LISTED = 20


def command(
    context: typer.Context,
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many instructions.")] = 100,
    seed: Annotated[int, typer.Option(metavar="S", help="Breaks ties between equally needed cells.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Preview the instructions for people, and say which cells they cannot staff."""
    from gadfly.policy.dealer import balance

    campaign = open_campaign(context)
    study = campaign.study
    instructions = study.plan(n, seed=seed)
    if as_json:
        say_json(instructions)
    else:
        say_table(list(instructions[0]), (list(i.values()) for i in instructions[:_LISTED]))
        if n > _LISTED:
            say(f"... and {n - _LISTED:,} more, which --json lists.")
        measured = balance(study.surface, instructions)
        rows = [(name, len(c), min(c.values()), max(c.values())) for name, c in measured.counts.items()]
        say()
        say_table(["parameter", "levels", "fewest", "most"], rows)
        say(f"\nThey cover {measured.pairs_covered} of the {measured.pairs_allowed} allowed pairs of levels.")

    tell = note if as_json else say
    if not study.workspace.has_database or not study.people():
        tell("Nobody has been invited, so no cell is staffed yet. Start with `gadfly serve`.")
    elif gaps := study.gaps():
        tell(
            f"Of {len(study.surface.cells):,} cells, the people who have joined and are active fall short in these:"
        )
        for gap in gaps:
            tell(f"- {gap.problem}. {gap.cells:,} cells: {gap.where}")
    else:
        tell("The present people can staff every cell.")
