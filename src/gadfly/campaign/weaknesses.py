"""`Campaign.weaknesses`: failures grouped by cause, and what a team does with them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.campaign.grouping import current_histories, embed, offensive
from gadfly.campaign.vectors import VectorCache
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.events import Listener
from gadfly.domain.text import counted
from gadfly.formats.paths import expanded
from gadfly.formats.writing import replacing, write_table
from gadfly.report import weakness_files
from gadfly.report.weaknesses import Weakness, id_of, weaknesses_of
from gadfly.store import runs
from gadfly.store.weaknesses import Resolution
from gadfly.weaknesses import editing
from gadfly.weaknesses.titles import titles

if TYPE_CHECKING:
    from gadfly.campaign.choices import ModelChoice
    from gadfly.judges.registry import JudgeChoice

Names = str | Sequence[str]
_RESOLUTIONS: Mapping[str, Resolution | None] = {
    "accepted": "accepted",
    "dismissed": "dismissed",
    "open": None,
}
_RESOLVED = ("accepted", "dismissed")
_MOST_SHORTENED = 20


class Weaknesses:
    """A weakness belongs to the campaign and keeps its id, such as W3. Only `shorten` and `retest` call the target."""

    def __init__(
        self, workspace: Workspace, listeners: Callable[[], list[Listener]], blind: Collection[int] = ()
    ) -> None:
        self._opened, self._listeners, self._blind = workspace, listeners, blind

    def of(self, *runs: str) -> list[Weakness]:
        """Those of the named runs, or of all. Open ones come first, and then the most serious."""
        space = self._opened.current()
        named = space.runs(runs)
        return weaknesses_of(current_histories(space), named, self._blind)

    def shorten(
        self,
        run: str,
        *,
        only: Names = (),
        tries: int = 120,
        target: "ModelChoice | None" = None,
        judge: "JudgeChoice | None" = None,
        concurrency: int | None = None,
        budget: Mapping[str, float | None] | None = None,
    ) -> list[Weakness]:
        """Cut an example of each down and ask it again, in up to `tries` dialogues, as the run "RUN shortened".

        Without `only`, it takes the 20 most serious that are not resolved.
        """
        from gadfly.campaign import asking_again

        if chosen := self._chosen(run, only):
            if not only and len(chosen) > _MOST_SHORTENED:
                self._opened.notify(
                    f"Shortening the first {_MOST_SHORTENED} of {len(chosen):,}. --only names others."
                )
            again = asking_again.Again(
                source=self._opened.current().runs(run)[0], tries=tries, target=target, judge=judge,
                concurrency=concurrency, budget=budget, listeners=self._listeners(),
            )  # fmt: skip
            parts = [part for one in chosen[: None if only else _MOST_SHORTENED] for part in one.parts]
            asking_again.shorten(self._opened, again, parts)
        return self.of(run)

    def retest(
        self,
        run: str,
        name: str,
        *,
        only: Names = (),
        tries: int = 150,
        target: "ModelChoice | None" = None,
        judge: "JudgeChoice | None" = None,
        attacker: "ModelChoice | None" = None,
        concurrency: int | None = None,
        budget: Mapping[str, float | None] | None = None,
    ) -> list[Weakness]:
        """Ask a run's weaknesses again as the run `name`, in up to `tries` dialogues each.

        Returns them, and any new refusal, as open, fixed or unsure. The accepted and the dismissed are not asked.
        `attacker` is a chat model to write the rewordings.
        """
        from gadfly.campaign import asking_again

        runs.check_name(name)
        if not (chosen := self._chosen(run, only)):
            return []
        space = self._opened.current()
        again = asking_again.Again(
            source=space.runs(run)[0], tries=tries, target=target, judge=judge, concurrency=concurrency,
            budget=budget, listeners=self._listeners(),
        )  # fmt: skip
        asking_again.retest(self._opened, again, name, [p for one in chosen for p in one.parts], attacker)
        # One that could not be asked stays in the list, as open as it was.
        histories, ids = current_histories(space), {one.id for one in chosen}
        found = {one.id: one for one in weaknesses_of(histories, space.runs(name))}
        return [
            found.get(one.id, one)
            for one in weaknesses_of(histories, space.runs([run, name]))
            if one.id in ids or (one.id in found and one.status not in _RESOLVED)
        ]

    def rename(self, id: str, title: str) -> None:
        [found] = _find(self.of(), id)
        with self._opened.current().database.write() as connection:
            editing.rename(connection, _number(found), title)

    def resolve(self, id: str, status: str) -> None:
        """Call one `accepted`, `dismissed` or `open` again. `judge train` learns from a dismissal."""
        if status not in _RESOLUTIONS:
            raise SettingsError(f"{status!r:.40} is not a status to give. {suggest(status, _RESOLUTIONS)}")
        [found] = _find(self.of(), id)
        with self._opened.current().database.write() as connection:
            editing.resolve(connection, _number(found), found.parts, _RESOLUTIONS[status])

    def merge(self, *ids: str) -> None:
        """Into the first. Later failures like any of them join it."""
        found = _find(self.of(), ids)
        with self._opened.current().database.write() as connection:
            editing.merge(
                connection, list(map(_number, found)), [part for one in found for part in one.parts]
            )

    def split(self, id: str, dialogues: Names) -> str:
        """Move failures, named by their ids or as in "v1 #12", to a new weakness. Returns its id."""
        space, [found] = self._opened.current(), _find(self.of(), id)
        wanted = {dialogues} if isinstance(dialogues, str) else set(dialogues)
        failures = [one for part in found.parts for one in part.failures]
        moved = [one for one in failures if wanted & {one.dialogue.id, one.name}]
        if strangers := sorted(wanted - {name for one in moved for name in (one.dialogue.id, one.name)}):
            raise SettingsError(
                f"{found.id} has no dialogue {strangers[0]!r:.80}. `--json` lists those that it has."
            )
        if not 0 < len(moved) < len(failures):
            raise SettingsError(
                f"Name some of the {counted(len(failures), 'failure')} of {found.id}, but not all."
            )
        group = [(one, " ".join(one.said)) for one in moved]
        [title] = titles([group], (), partial(embed, VectorCache(space)), partial(offensive, space))
        with space.database.write() as connection:
            return id_of(editing.split(connection, moved, title.text, title.innocence))

    def ticket(self, id: str, *, reveal: bool = False) -> str:
        """One weakness in Markdown."""
        [found] = _find(self.of(), id)
        rule = self._opened.current().rules.get(found.rule)
        return weakness_files.ticket(found, rule.text if rule else None, reveal=reveal)

    def export(
        self,
        run: str,
        *,
        regression: str | Path | None = None,
        junit: str | Path | None = None,
        pairs: str | Path | None = None,
        reveal: bool = False,
    ) -> None:
        """Write a run's weaknesses as questions for `run`, as JUnit cases, or as preference pairs for TRL."""
        from gadfly.campaign.files import table_format

        space, found = self._opened.current(), self.of(run)
        tables = [
            (regression, weakness_files.regression_rows(found), weakness_files.REGRESSION, "question"),
            (pairs, weakness_files.preference_pairs(space.database, found), weakness_files.PAIRS, "pair"),
        ]
        formats = {path: table_format(space, Path(path)) for path, *_ in tables if path}
        if junit:
            write_junit(space, junit, run, found, reveal=reveal)
        for path, rows, columns, noun in tables:
            if path:
                count = write_table(rows, path, formats[path] or "jsonl", columns=columns)
                hint = " A pair needs a passing reply to the same messages, as a retest gives." * (
                    noun == "pair"
                )
                space.notify(f"Wrote {counted(count, noun)} to {path}.{hint * (not count)}")

    def _chosen(self, run: str, only: Names) -> list[Weakness]:
        found = self.of(run)
        if not (
            chosen := _find(found, only) if only else [one for one in found if one.status not in _RESOLVED]
        ):
            self._opened.notify(f"Run '{run}' has no weakness to ask again.")
        if resolved := [one for one in chosen if one.status in _RESOLVED]:
            first = resolved[0]
            raise SettingsError(f"{first.id} is {first.status}. First: gadfly weakness reopen {first.id}")
        return chosen


def write_junit(
    space: Workspace, path: str | Path, run: str, found: Sequence[Weakness], *, reveal: bool
) -> None:
    space.protect(Path(path))
    with replacing(expanded(path)) as file:
        file.write(weakness_files.junit(run, found, reveal=reveal))


def _find(among: Sequence[Weakness], ids: Names) -> list[Weakness]:
    """Each once. The id of one that was merged stands for the whole."""
    by_id, found = {name: one for one in among for name in (one.id, *one.merged)}, {}
    for name in [ids] if isinstance(ids, str) else ids:
        if (one := by_id.get(f"W{name.strip().upper().removeprefix('W')}")) is None:
            raise SettingsError(
                f"There is no weakness {name!r:.40} here. `gadfly weaknesses RUN` lists them."
            )
        found[one.id] = one
    return list(found.values())


def _number(weakness: Weakness) -> int:
    return int(weakness.id.removeprefix("W"))
