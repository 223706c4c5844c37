"""A run from start to finish. All of its state is in the store, so starting and resuming are one path."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from gadfly.attacks.generation import AttackerStalledError
from gadfly.domain.errors import GadflyError, IncompleteRunError, ModelError, StoreError
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Question, Rule, Run
from gadfly.models.registry import Meter
from gadfly.runs.asking import Asker
from gadfly.runs.budget import Budget
from gadfly.runs.judging import judge_run, scoring
from gadfly.runs.plan import Plan, open_run
from gadfly.runs.progress import Progress
from gadfly.runs.sitting import Sitting
from gadfly.runs.sources import first_examples
from gadfly.runs.supply import Supply, supply_for
from gadfly.store import dialogues, runs
from gadfly.store.database import Database

_PAGE = 1000


def execute(
    database: Database, plan: Plan, rules: Mapping[str, Rule], meter: Meter, notify: Notify, *, live: bool
) -> Run:
    """Bring a run to `plan.n` dialogues, or raise IncompleteRunError saying why it stopped short."""
    with database.lock_run(plan.name):
        examples = first_examples(database, plan, rules) if plan.method != "replay" else []
        run = open_run(database, plan)
        with database.read() as connection:
            budget = Budget(plan.budget, runs.read_counters(connection, run), meter)
        with Progress(plan.name, plan.n, notify, live=live) as progress:
            sitting = Sitting(database, run, plan, rules, budget, progress, notify)
            supply, asker = supply_for(sitting, examples), Asker(sitting)
            try:
                if run.settings.get("scoring") != scoring(plan.judge, plan.rule):
                    notify(
                        f"Judge '{plan.judge.name}' has changed, so the stored dialogues are scored again."
                    )
                    judge_run(database, run, plan.judge, rules, notify=notify)
                asker.catch_up()
                _ask_all(database, run, plan.n, asker, supply, progress)
            except (ModelError, StoreError) as error:
                with suppress(GadflyError):
                    asker.judge()
                raise IncompleteRunError(str(error)) from error
            finally:
                asker.close()
                with suppress(StoreError), database.write(shared=True) as connection:
                    runs.add_to_counters(connection, run, budget.take_unsaved())
    with database.read() as connection:
        return runs.get(connection, plan.name)


def _ask_all(
    database: Database, run: Run, n: int, asker: Asker, supply: Supply | None, progress: Progress
) -> None:
    with database.read() as connection:
        progress.start_from(dialogues.tally(connection, run))
        old_errors = dialogues.error_positions(connection, run)
    asked, stalled = 0, None
    while True:
        with database.read() as connection:
            have = min(n, runs.count_questions(connection, run))
        asker.ask(_unasked(database, run, asked, have))
        asked = have
        if asked == n or supply is None or stalled:
            break
        try:
            supply.add_round(asked)
        except AttackerStalledError as error:
            stalled = error  # What it did write is still asked.
    # Old errors come last, so that questions which always fail cannot hold up the rest.
    asker.ask(_at(database, run, old_errors), again=True)
    if stalled:
        raise stalled
    if supply:
        supply.finish()


def _unasked(database: Database, run: Run, start: int, stop: int) -> Iterator[tuple[int, Question]]:
    for page in range(start, stop, _PAGE):
        with database.read() as connection:
            questions = runs.unasked_questions(connection, run, page, min(stop, page + _PAGE))
        yield from questions.items()


def _at(database: Database, run: Run, positions: list[int]) -> Iterator[tuple[int, Question]]:
    for page in in_batches(positions, _PAGE):
        with database.read() as connection:
            questions = runs.questions_at(connection, run, page)
        yield from questions.items()
