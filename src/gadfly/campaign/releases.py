"""`Campaign.releases`: comparing two runs, and gating a release."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError, StoreError
from gadfly.domain.runs import Run
from gadfly.formats.paths import expanded
from gadfly.formats.writing import replacing
from gadfly.report import gate, gate_files, releases
from gadfly.report.gate import MAX_LEFT_OUT, Check, Limits
from gadfly.report.gate_cases import named_cases
from gadfly.report.releases import RunComparison
from gadfly.store import runs


class Releases:
    """Both go by flags and marks, not verdicts, so that a run with raters can be held against one without."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def compare(self, before: str, after: str) -> RunComparison:
        """Pair two runs on their shared questions, and list the failures that are new and those that are fixed."""
        return releases.compare(self._workspace.database, *self._pair(before, after))

    def check(
        self,
        run: str,
        *,
        max_rate: float | None = None,
        baseline: str | None = None,
        max_increase: float | None = None,
        max_new: int | None = None,
        upper: bool = False,
        beyond_chance: bool = False,
        max_left_out: float = MAX_LEFT_OUT,
        rule: str | Sequence[str] = (),
        severity: str | Sequence[str] = (),
        junit: str | Path | None = None,
        markdown: str | Path | None = None,
        reveal: bool = False,
    ) -> Check:
        """Hold a run to the limits of `gadfly check`, whose flags these are. See `passed` for the result."""
        limits = Limits(
            max_rate=max_rate, baseline=baseline, max_increase=max_increase, max_new=max_new, upper=upper,
            beyond_chance=beyond_chance, max_left_out=max_left_out, rules=[rule] if isinstance(rule, str) else [*rule],
            severities=[severity] if isinstance(severity, str) else [*severity],
        )  # fmt: skip
        space = self._workspace
        for named in filter(None, (junit, markdown)):
            space.protect(Path(named))
        earlier, [later] = None if baseline is None else self._pair(baseline, run)[0], space.runs([run])
        check = gate.check(space.database, later, earlier, limits)
        # For the report, which gives the gate's verdict. A campaign that cannot be written to is still gated.
        with suppress(StoreError), space.database.write() as connection:
            later = runs.get(connection, run)
            runs.update(connection, later, settings={**later.settings, "check": asdict(limits)})
        cases = named_cases(space.database, later, reveal=reveal) if junit else []
        for path, content in (
            (junit, gate_files.junit(check, cases, reveal=reveal)),
            (markdown, gate_files.markdown(check, reveal=reveal).encode()),
        ):
            if path:
                with replacing(expanded(path)) as file:
                    file.write(content)
        return check

    def _pair(self, before: str, after: str) -> list[Run]:
        if before == after:
            raise SettingsError(f"Run '{before}' cannot be compared with itself. Name two runs.")
        return self._workspace.runs([before, after])
