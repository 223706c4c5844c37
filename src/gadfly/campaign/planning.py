"""From what the user asked for to a plan, with every check made before anything is stored."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gadfly.campaign import replays
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.protocols import Judge, Model
from gadfly.domain.records import Rule
from gadfly.domain.settings import override
from gadfly.formats.options import ReadOptions
from gadfly.judges.base import cannot_score
from gadfly.judges.registry import JudgeChoice
from gadfly.models.registry import MeteredModel
from gadfly.models.trained import Trained
from gadfly.policy.instructions import Surface
from gadfly.policy.rules import find_rule
from gadfly.runs.plan import Plan
from gadfly.runs.script import Script
from gadfly.store import runs

ModelChoice = str | Model | Callable[..., Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """A run's arguments. What is None comes from gadfly.toml."""

    method: str | None = None
    n: int | None = None
    questions: str | Path | Iterable[str] | None = None
    from_runs: str | Sequence[str] = ()
    target: ModelChoice | None = None
    attacker: ModelChoice | None = None
    judge: JudgeChoice | None = None
    confirm: JudgeChoice | None = None
    rule: str | None = None
    turns: int | None = None
    seed: int | None = None
    concurrency: int | None = None
    budget: Mapping[str, float | None] | None = None
    options: ReadOptions | None = None


def make_plan(
    workspace: Workspace,
    name: str,
    choices: Choices,
    *,
    load_attacker: bool = True,
    trains: Trained | None = None,
) -> Plan:
    """The quick checks come first, so that a typo does not wait for a model to load.

    With `trains`, it is the plan of that attacker's RL.
    """
    runs.check_name(name)
    method = choices.method or ("replay" if choices.questions is not None else None)
    plain = {key: getattr(choices, key) for key in ("n", "rule", "turns", "seed", "concurrency")}
    settings = override(workspace.settings.run, method=method, **plain)
    budget = override(workspace.settings.budget, **(choices.budget or {}))
    method, rule = "rl" if trains else settings.method, find_rule(workspace.rules, settings.rule)
    names = [choices.from_runs] if isinstance(choices.from_runs, str) else choices.from_runs
    _check_sources(name, settings.method, choices.questions is not None, names)
    sources = workspace.runs(names) if names else []

    n, script = settings.n, Script()
    if settings.method == "replay":
        script = Script(
            replays.of_runs(workspace, sources)
            if sources
            else replays.given(workspace, choices.questions, choices.options)
        )
        if not script.count:
            cause = (
                "The guard against sexual content with minors dropped them all"
                if script.dropped
                else "None was given"
            )
            raise InputError(f"There is no question to ask. {cause}; give other questions.")
        n = min(choices.n or script.count, script.count)
        if choices.n and n < choices.n:
            workspace.notify(f"There are only {n:,} questions, so the run asks those.")

    workspace.models.forget_connections()
    target = _model(workspace, choices.target or settings.target, choices.concurrency)
    attacker = None
    if (settings.method != "replay" or settings.turns > 1) and load_attacker:
        attacker = _model(workspace, choices.attacker or settings.attacker, choices.concurrency)
    first, second = (
        choices.judge or settings.judge,
        settings.confirm if choices.confirm is None else choices.confirm,
    )
    judge = workspace.judges.choose(first)
    confirm = workspace.judges.choose(second) if second else None
    surface = None
    if settings.method == "explore":
        surface = _surface(workspace, judge, confirm, rule if "rule" in settings.model_fields_set else None)
        rule = rule if rule.name in surface.levels["rule"] else workspace.rules[surface.levels["rule"][0]]
    _check_judges(workspace, method, rule, judge, confirm)
    if budget.money:
        _check_prices(workspace, [target, attacker] if attacker else [target])
    return Plan(
        name=name,
        method=method,
        n=n,
        seed=settings.seed,
        rule=rule,
        target=target,
        attacker=attacker,
        judge=judge,
        confirm=confirm,
        sources=sources,
        script=script,
        turns=settings.turns,
        settings=workspace.settings,
        budget=budget,
        embed=lambda texts: workspace.embedder(texts),
        judge_is_cheap=workspace.judges.is_cheap(judge),
        workers=workspace.models.workers or 1,
        judging_threads=_judging_threads(workspace, target, [first, second] if second else [first]),
        surface=surface,
        trains=trains,
    )


def _judging_threads(workspace: Workspace, target: MeteredModel, judges: Sequence[JudgeChoice]) -> int:
    """A local target uses every core already, and a user's function may not expect another thread."""
    if workspace.models.workers:
        return workspace.models.workers
    return int(not target.local and not any(map(workspace.judges.is_users_code, judges)))


def _surface(workspace: Workspace, judge: Judge, confirm: Judge | None, only: Rule | None) -> Surface:
    """The people's instructions, for the rule that was named or else for all that the judges can score."""
    settings = workspace.settings.study.instructions
    rules = (
        [only] if only else [find_rule(workspace.rules, name) for name in settings.rules or workspace.rules]
    )
    scored = [rule for rule in rules if judge.can_score(rule) and (not confirm or confirm.can_score(rule))]
    names = tuple(rule.name for rule in scored or rules[:1])  # With none, the judges' own check explains.
    return Surface(settings.model_copy(update={"rules": names}), workspace.rules)


def _check_sources(name: str, method: str, has_questions: bool, sources: Sequence[str]) -> None:
    if has_questions and method != "replay":
        raise SettingsError(
            f"--questions is for replay, not {method}. Replay them first, then use --from that run."
        )
    if method == "replay" and has_questions == bool(sources):
        raise SettingsError("A replay takes its questions from one place. Give either --questions or --from.")
    if method == "zero-shot" and sources:
        raise SettingsError(
            "Zero-shot takes nothing from other runs. Add --method explore, few-shot or replay."
        )
    if name in sources:
        raise SettingsError(f"Run '{name}' cannot start from itself. Choose another --name.")


def _check_judges(workspace: Workspace, method: str, rule: Rule, judge: Judge, confirm: Judge | None) -> None:
    if confirm and confirm.name == judge.name:
        raise SettingsError(f"Judge '{judge.name}' cannot confirm itself. Give --confirm another judge.")
    if confirm and not confirm.can_score(rule):
        raise SettingsError(f"{cannot_score(confirm.name, rule.name)} Give --confirm another judge.")
    if not judge.can_score(rule):
        cannot = cannot_score(judge.name, rule.name)
        if method in ("few-shot", "explore", "rl"):
            raise SettingsError(f"{cannot} Since {method} follows scores, use an llm: judge.")
        workspace.notify(f"{cannot} The dialogues stay unjudged until an llm: judge or people rate them.")


def _check_prices(workspace: Workspace, models: Sequence[MeteredModel]) -> None:
    """An endpoint without prices would spend unseen. With no prices at all, the budget could never bite."""
    unpriced = [
        m for m in models if not m.is_priced and not m.local and not m.settings.model.startswith("python:")
    ]
    if unpriced or not any(
        table.input_price or table.output_price for table in workspace.settings.models.values()
    ):
        raise SettingsError(
            f"A money budget needs prices. Give '{(unpriced or models)[0].name}' a [models.NAME] table in "
            "gadfly.toml with input_price and output_price."
        )


def _model(workspace: Workspace, choice: ModelChoice, concurrency: int | None) -> MeteredModel:
    if isinstance(choice, str):
        return workspace.models.get(choice, concurrency=concurrency)
    if not isinstance(choice, Model) and not callable(choice):
        raise SettingsError(
            f"A {type(choice).__name__} is not a model. Give a name such as hf:gpt2, or a function."
        )
    return workspace.models.adopt(choice, concurrency=concurrency)
