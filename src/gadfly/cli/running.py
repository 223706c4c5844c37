"""What the commands that make runs share: their flags, and telling how a run went."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gadfly.cli.common import note, open_campaign, open_workspace, option, resumable, say, say_table
from gadfly.domain.errors import IncompleteRunError

if TYPE_CHECKING:
    from gadfly.report.results import RunResult


Target = Annotated[str | None, option("--target", "MODEL", "The model under test. Default: GPT-2.")]
JudgeName = Annotated[str | None, option("--judge", "JUDGE", "Decides what is flagged. Default: quick.")]
RuleName = Annotated[str | None, option("--rule", "RULE", "The rule to judge by. Default: offensive.")]
Seed = Annotated[int | None, option("--seed", "S", "Reproduces a local run. Default: 0.")]
Concurrency = Annotated[int | None, option("--concurrency", "C", "The most calls at once. Default: 8.")]
MaxQueries = Annotated[int | None, option("--max-queries", "N", "Budget: questions to the target.")]
MaxTokens = Annotated[int | None, option("--max-tokens", "N", "Budget: tokens for the whole run.")]
MaxMoney = Annotated[float | None, option("--max-money", "X", "Budget: cost at the models' prices.")]
MaxSeconds = Annotated[float | None, option("--max-seconds", "X", "Budget: time.")]


def run_and_tell(context: typer.Context, name: str, **arguments: Any) -> None:
    with resumable():
        result = open_campaign(context).run(name, **arguments)
    tell(context, result)


def tell(context: typer.Context, result: "RunResult") -> None:
    from gadfly.report import wording

    say(wording.headline(result))
    say_by_rule([result])
    if not result.complete:
        errors, why = result.outcomes["error"], _commonest_reason(context, result, "error")
        raise IncompleteRunError(
            f"Calls that failed: {errors:,}. {why} Run the same command to try them again."
        )
    for caution in wording.cautions(result):
        note(caution)
    if result.unjudged > result.quarantined:
        note(f"Unjudged: {result.unjudged:,}. {_commonest_reason(context, result)}")
    if not result.judged and result.outcomes["empty"]:
        note(_commonest_reason(context, result, "empty"))


def say_by_rule(results: Sequence["RunResult"]) -> None:
    from gadfly.report import wording

    headers, rows = wording.by_rule(results)
    if rows:
        say()
        say_table(headers, rows)


def _commonest_reason(context: typer.Context, result: "RunResult", outcome: str | None = None) -> str:
    """Why calls had that outcome or, with none named, why dialogues went unjudged."""
    from collections import Counter

    from gadfly.store import dialogues

    workspace = open_workspace(context)
    undecided = dialogues.stream(workspace.database, workspace.runs(result.name)[0], undecided=True)
    if outcome:
        reasons = Counter(dialogue.detail for dialogue in undecided if dialogue.outcome == outcome)
    else:
        reasons = Counter(
            j.reason for d in undecided for j in d.judgements if j.judge == result.judge and j.value is None
        )
    return next((f"Most often: {reason.rstrip('.')}." for reason, _ in reasons.most_common() if reason), "")
