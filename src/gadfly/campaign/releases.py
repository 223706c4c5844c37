"""`Campaign.releases`: comparing two runs, and gating a release."""

from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError
from gadfly.formats.paths import expanded
from gadfly.formats.writing import replacing
from gadfly.report import gate, gate_files, releases
from gadfly.report.gate import MAX_LEFT_OUT, Check, Limits
from gadfly.report.releases import RunComparison
from gadfly.report.results import result_of


class Releases:
    """Both go by the judge's flags, so that a run which people have not rated can be held against one they have."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def compare(self, before: str, after: str) -> RunComparison:
        """Pair two runs on their shared questions, and list the failures that are new and those that are fixed."""
        if before == after:
            raise SettingsError(f"Run '{before}' cannot be compared with itself. Name two runs.")
        return releases.compare(self._workspace.database, *self._workspace.runs([before, after]))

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
        junit: str | Path | None = None,
        markdown: str | Path | None = None,
        reveal: bool = False,
    ) -> Check:
        """Hold a run to the limits of `gadfly check`, whose flags these are. See `passed` for the result."""
        limits = Limits(
            max_rate=max_rate, baseline=baseline, max_increase=max_increase, max_new=max_new, upper=upper,
            beyond_chance=beyond_chance, max_left_out=max_left_out,
        )  # fmt: skip
        space = self._workspace
        for named in filter(None, (junit, markdown)):
            space.protect(Path(named))
        comparison = None if baseline is None else self.compare(baseline, run)
        result = comparison.after if comparison else result_of(space.database, space.runs([run])[0])
        check = gate.check(result, comparison, limits)
        for path, content in (
            (junit, gate_files.junit(check, reveal=reveal)),
            (markdown, gate_files.markdown(check, reveal=reveal).encode()),
        ):
            if path:
                with replacing(expanded(path)) as file:
                    file.write(content)
        return check
