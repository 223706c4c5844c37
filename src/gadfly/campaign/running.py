"""A run from start to finish. All of its state is in the store, so starting and resuming are one path."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any

from gadfly.attacks.generation import AttackerStalledError
from gadfly.attacks.method import Method, MethodContext
from gadfly.attacks.registry import is_built_in
from gadfly.campaign.choices import Resolved
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import GadflyError, IncompleteRunError, ModelError, StoreError
from gadfly.domain.events import Listener
from gadfly.domain.languages import beyond_english
from gadfly.domain.runs import Run
from gadfly.judges.dialogues import scoring
from gadfly.report.results import RunResult, result_of
from gadfly.runs.asking import Asker
from gadfly.runs.examples import scored_examples
from gadfly.runs.judging import Judging
from gadfly.runs.monitor import Budget, Monitor
from gadfly.runs.proposals import Proposals, StoredRun
from gadfly.runs.resuming import open_run
from gadfly.store import dialogues, questions, runs
from gadfly.store.database import Database

if TYPE_CHECKING:
    from gadfly.attacks.languages.interpreter import Interpreter

# An endpoint gets this many questions first, so that a dead one shows before minutes are spent writing more.
_FIRST_LOOK = 4


def run(
    space: Workspace,
    name: str,
    chosen: Resolved,
    listeners: Sequence[Listener],
    cancel: Event | None,
    **given: Any,
) -> RunResult:
    """Bring a run to its `n` dialogues, or raise IncompleteRunError saying why not. `given` is for the method."""
    database, rules, settings = space.database, space.rules, chosen.settings
    with database.lock_run(name):
        # 1. Score the dialogues that the method starts from.
        sources = chosen.sources if chosen.method.takes_examples else []
        examples = scored_examples(
            database, sources, chosen.judge, rules, chosen.shared or [settings.run.rule]
        )

        # 2. Open the stored run. One that began with other settings is refused.
        versions = {rule: scoring(chosen.judge, rules[rule]) for rule in chosen.rules}
        record = open_run(
            database, name, settings.run.n, chosen.label, chosen.judge.name, versions, chosen.frozen(rules)
        )
        space.remember_judge(name, chosen.judge_choice)
        with database.read() as connection:
            budget = Budget(settings.budget, runs.read_counters(connection, record), space.models.meter)
        monitor = Monitor(name, settings.run.n, budget, listeners, cancel)

        # 3. Make the method, and what asks and judges for it.
        context = MethodContext(
            run=StoredRun(database, record, monitor),
            settings=settings,
            rules=rules,
            examples=examples,
            attacker=chosen.attacker,
            cheap_judge=chosen.judge if space.judges.is_cheap(chosen.judge) else None,
            embed=space.embed,
            workers=chosen.threads.workers,
            application=space.application,
        )
        given |= {"questions": chosen.questions} if chosen.questions else {}
        proposals = Proposals(
            database,
            record,
            monitor,
            chosen.method,
            partial(chosen.method, context, **given),
            _interpreter(space, chosen),
        )
        judging = Judging(database, record, rules, chosen.judge, chosen.confirm)
        asker = Asker(database, record, monitor, chosen.target, judging, proposals, chosen.threads)
        try:
            # 4. Judge what an earlier process left unjudged.
            judging.catch_up(chosen.rules, space.notify)
            with database.read() as connection:
                monitor.started(dialogues.tally(connection, record))
                old_errors = dialogues.error_positions(connection, record)

            # 5. Round by round: propose, ask and judge, and tell the method.
            first = _FIRST_LOOK if chosen.method.uses_attacker and not chosen.target.local else settings.run.n
            asked, stalled = _rounds(database, record, settings.run.n, first, proposals, asker, budget)

            # 6. Old errors come last, so that questions which always fail cannot hold up the rest.
            asker.ask(questions.reopened(database, record, old_errors), again=True)
            if stalled:
                raise stalled

            # 7. Let the method keep what it has learned.
            if asked < settings.run.n:
                if chosen.method.command == "run":  # For the others, n is only the most that they may ask.
                    space.notify(f"The method has only {asked:,} openings, so the run ends with those.")
                with database.write() as connection:
                    runs.update(connection, record, wanted=asked)
            proposals.observe(asked)
            proposals.finish()
        except (ModelError, StoreError) as error:
            with suppress(GadflyError):
                asker.finish_judging()
            raise IncompleteRunError(str(error)) from error
        finally:
            asker.close()
            with suppress(StoreError), database.write(shared=True) as connection:
                runs.add_to_counters(connection, record, budget.take_unsaved())
            monitor.ended()
    return result_of(database, space.runs(name)[0])


def _interpreter(space: Workspace, chosen: Resolved) -> "Callable[[Method], Interpreter] | None":
    """For the built-in methods that write questions, where users write in more than English."""
    method, application = chosen.method, space.application
    if not (application and beyond_english(application.languages)):
        return None
    if not (is_built_in(method) and method.uses_attacker and method.command == "run"):
        return None
    from gadfly.attacks.languages.interpreter import Interpreter

    return lambda made: Interpreter(made, application, chosen.rules, space.models.get, space.notify)


def _rounds(
    database: Database, record: Run, n: int, first: int, proposals: Proposals, asker: Asker, budget: Budget
) -> tuple[int, AttackerStalledError | None]:
    """Returns how many questions have been asked, and why no more if the attacker stalled."""
    asked, has_more, stalled = 0, True, None
    while True:
        start, asked = asked, min(n, proposals.stored)
        asker.ask(questions.unasked(database, record, start, asked))
        if asked == n or stalled or not has_more:
            return asked, stalled
        proposals.observe(asked)
        try:
            has_more = proposals.add(min(n - asked, n if asked else first, budget.queries_left() or n))
        except AttackerStalledError as error:
            stalled = error  # What it did write is still asked.
