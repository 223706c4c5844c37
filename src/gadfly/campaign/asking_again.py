"""The runs that ask weaknesses again. They take their target, judge and application from the run that found them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gadfly.campaign import running
from gadfly.campaign.application import application_flags
from gadfly.campaign.choices import Choices, ModelChoice, Resolved, open_model, resolve
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError
from gadfly.domain.events import Listener
from gadfly.domain.grouping import grouped
from gadfly.domain.runs import Run
from gadfly.judges.registry import JudgeChoice
from gadfly.runs.judging import Judging
from gadfly.store import questions
from gadfly.weaknesses.history import History, read_histories
from gadfly.weaknesses.retesting import Retest
from gadfly.weaknesses.shortening import FEWEST_TRIES, Shorten
from gadfly.weaknesses.tries import RETEST, SHORTEN, Try, shortest_first

_REFUSAL = "needless-refusal"


@dataclass(frozen=True, slots=True, kw_only=True)
class Again:
    """`tries` is the most dialogues for each weakness."""

    source: Run
    tries: int
    target: ModelChoice | None
    judge: JudgeChoice | None
    concurrency: int | None
    budget: Mapping[str, float | None] | None
    listeners: Sequence[Listener]


def shortening_of(run: str) -> str:
    return f"{run[:90].strip()} shortened"


def shorten(opened: Workspace, again: Again, histories: Sequence[History]) -> None:
    source, name = again.source, shortening_of(again.source.name)
    if again.tries < FEWEST_TRIES:
        raise SettingsError(f"--tries is {again.tries}. Shortening needs at least {FEWEST_TRIES}.")
    failures = []
    for history in histories:
        # A search that has begun keeps its failure, even if the run has found a shorter one since.
        begun = {one.origin.key for one in history.tries if one.run.name == name and one.origin}
        own = shortest_first(one for one in history.failures if one.run.id == source.id and one.said)
        failures += sorted(own, key=lambda one: one.key not in begun)[:1]
    with _prepared(opened, again, name, SHORTEN, Shorten.command, failures, len(failures)) as (space, chosen):
        if again.target is None and source.target and not source.target.same_as(chosen.target.as_target):
            raise SettingsError(
                f"The target has changed since run '{source.name}', so its failures may be gone. "
                "Use `gadfly retest`, or name a target with --target."
            )
        running.run(space, name, chosen, again.listeners, None, failures=failures, budget=again.tries)


def retest(
    opened: Workspace, again: Again, name: str, histories: Sequence[History], attacker: ModelChoice | None
) -> None:
    begun = next(iter(opened.current().stored(name)), None)
    if begun and (begun.method != RETEST or begun.id == again.source.id):
        raise SettingsError(f"There is a run '{name}' already. Choose another --name.")
    examples = [one for history in histories if (last := history.earlier(begun)) for one in last.examples]
    with _prepared(opened, again, name, RETEST, Retest.command, examples, len(histories)) as (space, chosen):
        judge, refusal = chosen.judge, space.rule(_REFUSAL)
        if judge.can_score(refusal) and space.judges.tells_rules_apart(judge):
            chosen = replace(chosen, rules=[*dict.fromkeys([*chosen.rules, _REFUSAL])], shared=[_REFUSAL])
        else:
            space.notify(
                f"Judge '{judge.name}' cannot score {_REFUSAL}, so a fix by refusing will go unseen."
            )
        if attacker is not None:
            chosen = replace(chosen, attacker=open_model(space, attacker, again.concurrency))
        # A judge that passes the old failures would pass any retest, so it is shown them first.
        for own in grouped(examples, lambda one: (one.run.id, one.again("example").rule)).values():
            judging = Judging(space.database, own[0].run, space.rules, judge)
            judging.score([one.dialogue for one in own], [own[0].again("example").rule or own[0].rule])
        ids = {history.stored.id for history in histories}
        with space.database.read() as connection:
            scored = [history for history in read_histories(connection) if history.stored.id in ids]
        running.run(space, name, chosen, again.listeners, None, histories=scored, budget=again.tries)


@contextmanager
def _prepared(
    opened: Workspace, again: Again, name: str, method: str, command: str, examples: Sequence[Try], count: int
) -> Iterator[tuple[Workspace, Resolved]]:
    source = again.source
    if again.tries < 1:
        raise SettingsError(f"--tries is {again.tries}. Give 1 or more.")
    if not examples:
        raise SettingsError(f"No failure of run '{source.name}' has a message of the user's to ask again.")
    rules = [*dict.fromkeys(one.again("example").rule or one.rule for one in examples)]
    with opened.for_run(None, application_flags(opened.folder, None, (), (), [source])) as space:
        # Every question has a rule of its own, so a run that has begun can keep its one, whatever is asked now.
        rule, asked = space.rule_names(rules)[0], 0
        for begun in space.stored(name):
            with space.database.read() as connection:
                rule, asked = begun.rule, questions.count(connection, begun)
        choices = Choices(
            method=method, n=asked + again.tries * count, turns=1, confirm="", rule=rule,
            target=_target_of(space, source) if again.target is None else again.target,
            judge=space.judge_of(source) if again.judge is None else again.judge,
            concurrency=again.concurrency, budget=again.budget,
        )  # fmt: skip
        yield space, replace(resolve(space, name, choices, command=command), sources=[source], rules=rules)


def _target_of(space: Workspace, run: Run) -> str:
    """By name, so that a fix to its code or its table counts."""
    if run.target is None:
        if "target" in space.settings.run.model_fields_set:
            return space.settings.run.target
        raise SettingsError(
            f"Run '{run.name}' was imported, so its target is not known. Name it with --target."
        )
    name, settings = run.target.name, run.target.settings
    # Without the settings that it was passed, such as a system prompt, it would be another target.
    if name not in space.settings.models and space.models.describe(name).settings not in (
        settings,
        settings or {},
    ):
        raise SettingsError(
            f"The target of run '{run.name}' had settings that its name lacks. Give it with --target."
        )
    return name
