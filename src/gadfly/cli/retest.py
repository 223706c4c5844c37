"""`gadfly retest`."""

import shlex
from typing import Annotated

import typer

from gadfly.cli.common import (
    JsonFlag,
    RevealFlag,
    RunName,
    listed,
    note,
    open_campaign,
    open_workspace,
    option,
    resumable,
)
from gadfly.cli.running import Concurrency, MaxMoney, MaxQueries, MaxSeconds, MaxTokens
from gadfly.cli.weaknesses import JUnit, Only, SameJudge, SameTarget, show


def command(
    context: typer.Context,
    run: RunName,
    name: Annotated[str, option("--name", "NAME", "The retest's name as a run. Use it again to continue.")],
    target: SameTarget = None,
    judge: SameJudge = None,
    attacker: Annotated[
        str | None, option("--attacker", "MODEL", "A chat model to write the rewordings. Default: none.")
    ] = None,
    only: Only = None,
    tries: Annotated[int, typer.Option(metavar="N", help="The most dialogues for each weakness.")] = 150,
    junit: JUnit = None,
    as_json: JsonFlag = False,
    reveal: RevealFlag = False,
    concurrency: Concurrency = None,
    max_queries: MaxQueries = None,
    max_tokens: MaxTokens = None,
    max_money: MaxMoney = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Ask a run's weaknesses again, as they were and reworded.

    Exits with 1 while any is open, and otherwise with 3 while any is unsure.
    """
    from gadfly.campaign.weaknesses import write_junit
    from gadfly.report import wording
    from gadfly.report.results import result_of
    from gadfly.report.weaknesses import counts

    space = open_workspace(context)
    if junit:
        space.protect(junit)
    budget = {"queries": max_queries, "tokens": max_tokens, "money": max_money, "seconds": max_seconds}
    before = [result_of(space.database, one).spent["queries"] for one in space.stored(name)]
    with resumable():
        found = open_campaign(context).weaknesses.retest(
            run, name, only=listed(only), tries=tries, target=target, judge=judge, attacker=attacker,
            concurrency=concurrency, budget=budget,
        )  # fmt: skip
    if junit:
        write_junit(space, junit, name, found, reveal=reveal)
    show(found, as_json=as_json, reveal=reveal)
    statuses = {one.status for one in found}
    for result in (result_of(space.database, one) for one in space.stored(name) if found):
        if before == [result.spent["queries"]]:
            note(f"Retest '{name}' had ended, so nothing was asked. After a fix, choose another --name.")
        note(f"{name}: {counts(found)}, in {result.n:,} dialogues. Left out: {wording.left_out(result)}.")
    if "open" in statuses:
        note(
            f"If the judge is wrong, `gadfly mark` overrules it: gadfly show {shlex.quote(name)} --flagged --reveal"
        )
    raise typer.Exit(1 if "open" in statuses else 3 if "unsure" in statuses else 0)
