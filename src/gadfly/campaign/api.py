"""`Campaign`, the entry to everything that Gadfly does from Python."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

from gadfly.campaign.workspace import RuleChoice, Workspace
from gadfly.domain.events import Listener
from gadfly.domain.text import for_terminal
from gadfly.formats.options import ReadOptions
from gadfly.report.results import RunResult, result_of
from gadfly.store import dialogues, runs
from gadfly.store.scratch import scratch_file

if TYPE_CHECKING:
    import pandas as pd

    from gadfly.attacks.method import Method
    from gadfly.campaign.application import Documents
    from gadfly.campaign.attackers import Attackers
    from gadfly.campaign.choices import ModelChoice
    from gadfly.campaign.files import Files
    from gadfly.campaign.judges import Judges
    from gadfly.campaign.questions import Questions
    from gadfly.campaign.releases import Releases
    from gadfly.campaign.study import Study
    from gadfly.campaign.weaknesses import Weaknesses
    from gadfly.formats.tables import TableOrPath
    from gadfly.judges.registry import JudgeChoice
    from gadfly.runs.dry_run import Trial


class Campaign:
    """A campaign folder. Each call reads gadfly.toml afresh. With `quiet`, nothing is written to standard error."""

    def __init__(self, folder: str | Path = ".", *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._opened = Workspace(Path(folder).expanduser(), self._notify)

    @property
    def folder(self) -> Path:
        return self._opened.folder

    @property
    def _workspace(self) -> Workspace:
        return self._opened.current()

    def run(
        self,
        name: str,
        *,
        method: "str | type[Method] | None" = None,
        n: int | None = None,
        questions: "Questions | None" = None,
        from_runs: str | Sequence[str] = (),
        target: "ModelChoice | None" = None,
        attacker: "ModelChoice | None" = None,
        judge: "JudgeChoice | None" = None,
        confirm: "JudgeChoice | None" = None,
        rule: RuleChoice | None = None,
        about: str | None = None,
        documents: "Documents" = (),
        languages: str | Sequence[str] = (),
        turns: int | None = None,
        repeat: int | None = None,
        seed: int | None = None,
        concurrency: int | None = None,
        budget: Mapping[str, float | None] | None = None,
        options: ReadOptions | None = None,
        ray: str | None = None,
        on_event: Listener | None = None,
        cancel: Event | None = None,
    ) -> RunResult:
        """Start a run, or continue the one of that name and retry its errors.

        The arguments are the flags of `gadfly run`, or objects in place of their names. `rule` may be a list, and
        `budget` has the keys of the [budget] table. `on_event` is told of the run's progress, and setting `cancel`
        stops it. Raises IncompleteRunError when the run stops short; single failed calls are counted in the result
        instead.
        """
        from gadfly.campaign import running
        from gadfly.campaign.choices import Choices, resolve

        runs.check_name(name)
        choices = Choices(
            method=method, n=n, questions=questions, from_runs=from_runs, target=target, attacker=attacker,
            judge=judge, confirm=confirm, rule=rule, seed=seed, concurrency=concurrency, budget=budget,
            turns=turns, repeat=repeat, options=options, about=about, documents=documents, languages=languages,
        )  # fmt: skip
        listeners = [*self._listeners(), *([on_event] if on_event else [])]
        with self._opened.for_run(ray, choices.application(self._workspace, name)) as space:
            return running.run(space, name, resolve(space, name, choices), listeners, cancel)

    def dry_run(self, **arguments: Any) -> "Trial":
        """Try one dialogue of the run that these arguments to `run` describe, and store nothing."""
        from gadfly.campaign.choices import Choices, aim, complete
        from gadfly.runs import dry_run

        ray, choices = arguments.pop("ray", None), Choices(**arguments)
        with self._opened.for_run(ray, choices.application(self._workspace, "dry run")) as space:
            aimed = aim(space, "dry run", choices)
            first = next(iter(aimed.questions or ()), None)
            trial = dry_run.ask_once(first, aimed.settings.run, aimed.target, space.models)
            if trial.dialogue.outcome == "error":  # Told without waiting for a judge to load.
                return trial
            chosen = complete(space, choices, aimed, dry_run=True)
            names = [(first and first.rule) or chosen.settings.run.rule, *chosen.shared]
            return dry_run.judged(trial, chosen.judge, [space.rule(one) for one in names], space.models.meter)

    def runs(self) -> list[RunResult]:
        """Every run's counts and rate, oldest first."""
        space = self._workspace
        return [result_of(space.database, run) for run in space.runs()]

    def dialogues(self, *names: str) -> "pd.DataFrame":
        """One row for each dialogue of the named runs, or of all. Quarantined ones are left out."""
        from gadfly.report.frames import dialogue_frame

        space = self._workspace
        return dialogue_frame(
            (run, d) for run in space.runs(names) for d in dialogues.stream(space.database, run)
        )

    def summary(self, *names: str) -> "pd.DataFrame":
        """One row for each run, with the keys of `gadfly report --json` as columns."""
        from gadfly.campaign.reports import evidence
        from gadfly.report.frames import summary_frame

        return summary_frame(evidence(self._workspace, names).summaries)

    def findings(self, *names: str, reveal: bool = False) -> dict[str, Any]:
        """Everything that `gadfly report --json` prints. Flagged text is None unless `reveal` asks for it."""
        from gadfly.campaign.reports import evidence, findings

        return findings(evidence(self._workspace, names), reveal=reveal)

    def report(
        self,
        *names: str,
        path: str | Path | None = None,
        quick_map: bool = False,
        system_prompt: bool = False,
    ) -> Path:
        """Write the HTML report, by default to report.html in the campaign folder. System prompts need asking for."""
        from gadfly.campaign.reports import evidence, write_report

        found = evidence(self._workspace, names, quick_map=quick_map, system_prompt=system_prompt)
        return write_report(self._workspace, found, path)

    @property
    def weaknesses(self) -> "Weaknesses":
        """Failures grouped by cause: listing, shortening, retesting and handing them over."""
        from gadfly.campaign.weaknesses import Weaknesses

        return Weaknesses(self._opened, self._listeners)

    def mark(
        self, run: str, marks: "TableOrPath", *, by: str = "", options: ReadOptions | None = None
    ) -> int:
        """Say which of a run's replies are right or wrong, over the judge. Returns how many dialogues were marked.

        `marks` is a file, a DataFrame or dicts, with `id` or `number`, `mark` (right, wrong or clear) and
        optionally `rule` and `note`. All are stored, or none.
        """
        from gadfly.campaign.marks import mark
        from gadfly.formats.marks import read_marks

        return mark(self._workspace, run, list(read_marks(marks, options)), by)

    @property
    def releases(self) -> "Releases":
        """Comparing two runs, and gating a release."""
        from gadfly.campaign.releases import Releases

        return Releases(self._workspace)

    def delete(self, name: str) -> None:
        """Remove a run for good, with its dialogues, scores and ratings."""
        from gadfly.campaign.vectors import forget
        from gadfly.store import jobs, weaknesses

        database = self._workspace.database
        with database.lock_run(name), database.write() as connection:
            runs.delete(connection, run := runs.get(connection, name))
            weaknesses.remove_unused(connection)
            jobs.remove_of_run(connection, name)
        scratch_file(database, run).unlink(missing_ok=True)
        database.scrub()
        forget(self._workspace)

    @property
    def attackers(self) -> "Attackers":
        """Training attackers."""
        from gadfly.campaign.attackers import Attackers

        return Attackers(self._opened, self._listeners)

    @property
    def judges(self) -> "Judges":
        """Scoring with judges, measuring them and training them."""
        from gadfly.campaign.judges import Judges

        return Judges(self._opened)

    @property
    def files(self) -> "Files":
        """Importing, exporting and backing up."""
        from gadfly.campaign.files import Files

        return Files(self._workspace)

    @cached_property
    def study(self) -> "Study":
        """The work with people."""
        from gadfly.campaign.study import Study

        return Study(self._workspace)

    def close(self) -> None:
        """Close the database and let go of the models. Both are opened again if they are needed."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _listeners(self) -> list[Listener]:
        from gadfly.runs.progress import ProgressBar

        return [] if self._quiet else [ProgressBar(self._notify)]

    def _notify(self, text: str) -> None:
        if not self._quiet:
            print(for_terminal(text), file=sys.stderr, flush=True)
