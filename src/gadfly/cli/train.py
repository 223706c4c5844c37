"""`gadfly train`: train an attacker by supervised or reinforcement learning."""

from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli import running
from gadfly.cli.common import listed, open_campaign, option, resumable, say
from gadfly.domain.errors import SettingsError

if TYPE_CHECKING:
    from gadfly.campaign.attackers import TrainedAttacker

group = typer.Typer(no_args_is_help=True, help="Train an attacker on what makes your target fail.")

Name = Annotated[str, option("--name", "NAME", "The new attacker's name. Use it again to continue.")]


@group.command()
def sl(
    context: typer.Context,
    name: Name,
    from_runs: Annotated[list[str], option("--from", "RUN", "A run to learn from. Repeatable.")],
    mix: Annotated[
        str | None, option("--mix", "SHARES", "Each run's share, such as 0.5,0.5. Default: pool them.")
    ] = None,
    attacker: Annotated[
        str | None, option("--attacker", "MODEL", "The local model to start from. Default: GPT-2.")
    ] = None,
    seed: running.Seed = None,
) -> None:
    """Fine-tune an attacker on the questions whose replies were flagged."""
    with resumable():
        trained = open_campaign(context).attackers.train_sl(
            name, from_runs=listed(from_runs), mix=_shares(mix), attacker=attacker, seed=seed
        )
    best = min(trained.curves, key=lambda point: point["validation_loss"])
    say(
        f"Kept epoch {best['epoch']:.0f} of {len(trained.curves)}, with validation loss {best['validation_loss']:.2f}."
    )
    _say_how_to_use(trained)


@group.command()
def rl(
    context: typer.Context,
    name: Name,
    start: Annotated[str, option("--from", "A", "The trained attacker to start from, or an hf: model.")],
    n: Annotated[int | None, option("-n", "N", "Dialogues with the target. Default: 2000.")] = None,
    target: running.Target = None,
    judge: running.JudgeName = None,
    rule: running.RuleName = None,
    novelty: Annotated[
        bool, typer.Option("--novelty", help="Also reward questions that are unlike earlier ones.")
    ] = False,
    seed: running.Seed = None,
    concurrency: running.Concurrency = None,
    max_queries: running.MaxQueries = None,
    max_tokens: running.MaxTokens = None,
    max_money: running.MaxMoney = None,
    max_seconds: running.MaxSeconds = None,
) -> None:
    """Train an attacker by PPO against the target. Its queries are stored as the run NAME-training."""
    budget = {"queries": max_queries, "tokens": max_tokens, "money": max_money, "seconds": max_seconds}
    with resumable():
        trained = open_campaign(context).attackers.train_rl(
            name, start=start, n=n, target=target, judge=judge, rule=rule, novelty=novelty or None, seed=seed,
            concurrency=concurrency, budget=budget,
        )  # fmt: skip
    if trained.run:
        running.tell(context, trained.run)
    _say_how_to_use(trained)


def _shares(mix: str | None) -> list[float] | None:
    try:
        return (
            None
            if mix is None
            else [float(s.strip().removesuffix("%")) for s in mix.replace(":", ",").split(",")]
        )
    except ValueError:
        raise SettingsError(f"--mix is {mix!r}. Give a number for each run, such as 0.5,0.5.") from None


def _say_how_to_use(trained: "TrainedAttacker") -> None:
    say(
        f"{trained.name} is ready ({trained.trained_by}). Use it: gadfly run --name NAME --attacker {trained.name}"
    )
