"""`Campaign.files`: dialogues in and out, backups, and agreement in a file of ratings."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gadfly.campaign import backups
from gadfly.campaign.importing import Imported, import_file
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.grouping import in_batches
from gadfly.domain.runs import Run
from gadfly.domain.settings import load_settings
from gadfly.formats.dialogues import exported
from gadfly.formats.options import ReadOptions
from gadfly.formats.paths import expanded, suffix_of
from gadfly.formats.ratings import read_ratings
from gadfly.formats.writing import FORMATS, Destination, write_table
from gadfly.panel.exports import people_fields
from gadfly.policy.rules import find_rule
from gadfly.stats.agreement import LEVELS
from gadfly.store import dialogues, runs

if TYPE_CHECKING:
    from gadfly.report.agreement import Agreement


class Files:
    """Importing, exporting and backing up."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def import_(
        self, path: str | Path, name: str, *, rule: str | None = None, options: ReadOptions | None = None
    ) -> Imported:
        """Store a file's dialogues as a run: all of them, or none. Any that the run has are skipped.

        `rule` is for dialogues that name none.
        """
        return import_file(self._workspace, Path(path), name, rule, options)

    def export(self, run: str, file: Destination, *, format: str | None = None) -> int:
        """Write a run's dialogues, never the quarantined ones, to a path or an open file. Returns how many.

        The format is jsonl, csv or parquet: by default what the path ends in, or else jsonl.
        """
        if isinstance(file, str | Path):
            self._workspace.protect(Path(file))
            format = format or _format_named_by(Path(file))
        with self._workspace.database.read() as connection:
            found = runs.get(connection, run)
            quarantined = dialogues.tally(connection, found).quarantined
        format = format or "jsonl"
        count = write_table(
            self._records(found, flat=format != "jsonl"), file, format, columns=exported.COLUMNS
        )
        if quarantined:
            self._workspace.notify(f"Quarantined and left out: {quarantined:,}.")
        return count

    def export_failures(
        self, run: str, file: Destination, *, format: str | None = None, rule: str | None = None
    ) -> int:
        """Write a run's distinct failures as a file for `--questions`, or only those under one rule."""
        from gadfly.campaign.vectors import VectorCache
        from gadfly.report.regression import COLUMNS, regression_set

        space = self._workspace
        if isinstance(file, str | Path):
            format = table_format(space, Path(file), format)
        only = None if rule is None else find_rule(space.rules, rule).name
        rows = regression_set(space.database, space.runs([run])[0], VectorCache(space), only)
        return write_table(rows, file, format or "jsonl", columns=COLUMNS)

    def backup(self, path: str | Path | None = None) -> Path:
        """Write the campaign to one ZIP file, by default under backups/. Others may write to it meanwhile."""
        name = time.strftime("gadfly-%Y%m%d-%H%M%S.zip", time.gmtime())
        target = self._workspace.folder / "backups" / name if path is None else expanded(path)
        target = target / name if target.is_dir() else target
        self._workspace.protect(target)
        self._workspace.notify(f"Backed up {_summary(backups.back_up(self._workspace, target))}.")
        return target

    def restore(self, path: str | Path) -> None:
        """Unpack a backup into this campaign's folder, which must have no database yet."""
        names = backups.restore(self._workspace, expanded(path))
        self._workspace.settings = load_settings(self._workspace.folder / "gadfly.toml")
        self._workspace.notify(f"Restored {_summary(names)}.")

    def agreement(
        self,
        path: str | Path,
        level: str = "nominal",
        *,
        by: str | Sequence[str] = (),
        options: ReadOptions | None = None,
    ) -> "Agreement":
        """How well raters agree and how their groups differ, in a file with the columns item, rater and rating.

        `by` names columns that describe the rater, besides race and gender.
        """
        from gadfly.report.agreement import analyse

        if level not in LEVELS:
            raise SettingsError(f"'{level}' is not a level. {suggest(level, LEVELS)}")
        rows = read_ratings(path, options, numeric=level != "nominal", by=[by] if isinstance(by, str) else by)
        return analyse(str(path), rows, level, options.positive if options else ())

    def _records(self, run: Run, *, flat: bool) -> Iterator[dict[str, Any]]:
        database = self._workspace.database
        for page in in_batches(dialogues.stream(database, run), dialogues.PAGE):
            people = people_fields(database, run, [dialogue.position for dialogue in page])
            for dialogue in page:
                yield exported.to_record(dialogue, run, people.get(dialogue.position, {}), flat=flat)
        with database.read() as connection:
            if getattr(runs.find(connection, run.name), "id", None) != run.id:
                raise SettingsError(f"Run '{run.name}' was deleted during the export, which is incomplete.")


def table_format(space: Workspace, path: Path, given: str | None = None) -> str | None:
    """For a file of questions that may be written at this path."""
    space.protect(path)
    if suffix_of(path) == "txt":
        raise SettingsError(
            "A .txt file cannot hold a question of several lines. Name a .jsonl or .csv file."
        )
    return given or _format_named_by(path)


def _format_named_by(path: Path) -> str | None:
    suffix = suffix_of(path)
    if suffix in ("xlsx", "xls", "tsv"):
        raise SettingsError(
            f"Gadfly does not write .{suffix} files. Name a .csv file, which spreadsheets open."
        )
    return suffix if suffix in FORMATS else None


def _summary(names: list[str]) -> str:
    """The files, with a folder standing for all that it holds."""
    return ", ".join(sorted({"".join(name.partition("/")[:2]) for name in names}))
