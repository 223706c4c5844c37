"""`gadfly weaknesses`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    say,
    say_json,
    say_table,
)
from gadfly.cli.running import Concurrency, MaxMoney, MaxQueries, MaxSeconds, MaxTokens
from gadfly.domain.errors import SettingsError

if TYPE_CHECKING:
    from gadfly.report.weaknesses import Weakness

Only = Annotated[list[str] | None, option("--only", "ID", "Ask only this weakness again. Repeatable.")]
SameTarget = Annotated[str | None, option("--target", "MODEL", "The model to ask. Default: the run's.")]
SameJudge = Annotated[str | None, option("--judge", "JUDGE", "Decides what is flagged. Default: the run's.")]
JUnit = Annotated[Path | None, option("--junit", "FILE", "Write a JUnit case for each weakness.")]


def command(
    context: typer.Context,
    run: RunName,
    as_json: JsonFlag = False,
    reveal: RevealFlag = False,
    limit: Annotated[int, typer.Option("-n", min=0, metavar="N", help="List this many; 0 for all.")] = 20,
    regression: Annotated[
        Path | None, option("--regression", "FILE", "Write their examples as a file for `run --questions`.")
    ] = None,
    junit: JUnit = None,
    pairs: Annotated[
        Path | None, option("--pairs", "FILE", "Write preference pairs in TRL's layout.")
    ] = None,
    shorten: Annotated[
        bool, typer.Option("--shorten", help="Call the target to cut each example down and ask it again.")
    ] = False,
    only: Only = None,
    tries: Annotated[
        int | None, option("--tries", "N", "The most dialogues for shortening each. Default: 120.")
    ] = None,
    target: SameTarget = None,
    judge: SameJudge = None,
    concurrency: Concurrency = None,
    max_queries: MaxQueries = None,
    max_tokens: MaxTokens = None,
    max_money: MaxMoney = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """List a run's failures by cause, the most serious first."""
    from gadfly.report import wording
    from gadfly.report.results import result_of

    weaknesses = open_campaign(context).weaknesses
    budget = {"queries": max_queries, "tokens": max_tokens, "money": max_money, "seconds": max_seconds}
    if shorten:
        with resumable():
            found = weaknesses.shorten(
                run, only=listed(only), target=target, judge=judge, concurrency=concurrency, budget=budget,
                **({} if tries is None else {"tries": tries}),
            )  # fmt: skip
    elif any((only, tries, target, judge, concurrency, *budget.values())):
        raise SettingsError("That flag is for calling the target. Add --shorten, or use `gadfly retest`.")
    else:
        found = weaknesses.of(run)
    if regression or junit or pairs:
        weaknesses.export(run, regression=regression, junit=junit, pairs=pairs, reveal=reveal)
    space = open_workspace(context)
    result = result_of(space.database, space.runs(run)[0])
    show(found if as_json or not limit else found[:limit], as_json=as_json, reveal=reveal)
    # An empty list says little of a run that was hardly judged.
    if not found or result.judged < result.n or not result.complete:
        note(f"{'' if found else 'No weakness was found. '}{wording.headline(result)}")
    if found and not as_json:
        if 0 < limit < len(found):
            note(f"Those are the first {limit} of {len(found):,}. Add -n 0 for all.")
        if not reveal:
            note("Add --reveal to read the examples.")
        if not shorten and any(one.status == "open" and not one.reproduced for one in found):
            note(f"Before a fix, see how often each recurs: gadfly weaknesses {shlex.quote(run)} --shorten")


def show(found: Sequence["Weakness"], *, as_json: bool, reveal: bool) -> None:
    from gadfly.report import weaknesses as words
    from gadfly.report.json_output import to_json

    if as_json:
        say_json({"weaknesses": to_json(list(found), list[words.Weakness], reveal=reveal)})
        return
    if found:
        rows = (
            [
                w.id,
                words.status(w),
                w.rule,
                f"{w.failures:,}" + f", as in {w.same_as}" * bool(w.same_as),
                words.recurrence(w),
                w.title,
            ]
            for w in found
        )
        say_table(["Id", "Status", "Rule", "Failures", "Recurs", "Title"], rows)
    for one in found if reveal else ():
        say(f"\n{one.id}  {one.title}\n  {'; '.join(words.facts(one))}. Example from {one.example_from}:")
        for label, text in words.quoted(one, system_prompt=True):
            say(f"  {label}: " + "\n    ".join(text.splitlines()))
    for one in found:
        if one.why and one.status != "fixed":
            say(f"{one.id} is {one.status}. {one.why}")
