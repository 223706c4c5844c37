"""Bringing a file's dialogues into a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Decision, Dialogue
from gadfly.formats.dialogues.imported import IMPORTED, ImportedDialogue
from gadfly.formats.dialogues.reader import read_dialogues
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import shown
from gadfly.policy.guard import must_quarantine
from gadfly.policy.rules import find_rule
from gadfly.store import imports

_PROGRESS_EVERY = 50_000
_BATCH_CHARACTERS = 8_000_000


@dataclass(frozen=True, slots=True)
class Imported:
    """What an import did. `repeated` dialogues were in the run already; `quarantined` are among `added`."""

    run: str
    added: int
    repeated: int
    quarantined: int
    outcomes: dict[str, int]
    judge: str | None


def import_file(
    workspace: Workspace, path: Path, name: str, rule: str | None, options: ReadOptions | None
) -> Imported:
    default = find_rule(workspace.rules, rule or workspace.settings.run.rule).name
    with imports.importing(workspace.database, name, default) as job:
        if job.existing:
            if rule and rule != job.existing.rule:
                raise SettingsError(
                    f"Run '{name}' has the rule '{job.existing.rule}'. Choose another --name."
                )
            default = job.existing.rule
        progress = _Progress(name, default, job)
        for batch in _batches(read_dialogues(path, options, rule=default, rules=workspace.rules)):
            before = progress.read
            job.add(progress.take(batch))
            if progress.read // _PROGRESS_EVERY > before // _PROGRESS_EVERY:
                workspace.notify(f"Read {progress.read:,} dialogues.")
        run = job.publish(progress.run_values())
    for unknown in sorted(progress.rules.keys() - workspace.rules.keys())[:5]:
        workspace.notify(
            f"The rule {shown(unknown)} is not defined here. Add it to gadfly.toml to judge or rate by it."
        )
    added = progress.outcomes.total()
    return Imported(
        name, added, progress.read - added, progress.quarantined, dict(progress.outcomes), run.judge
    )


class _Progress:
    """Turns entries into the run's next dialogues, and keeps count."""

    def __init__(self, name: str, rule: str, job: imports.Import) -> None:
        self._name = name
        self._rule = rule
        self._job = job
        self._position = job.first_position
        self._judge = job.existing.judge if job.existing else None
        self._has_flags = False
        self._shared = dict.fromkeys(job.existing.rules if job.existing else ())
        self.read = self.quarantined = 0
        self.outcomes: Counter[str] = Counter()
        self.rules: Counter[str] = Counter()

    def take(self, batch: Sequence[ImportedDialogue]) -> list[Dialogue]:
        known = self._job.known([entry.id for entry in batch])
        new = []
        for entry in batch:
            if entry.listed_before:
                continue
            if entry.id not in known:
                new.append(self._dialogue(entry))
            elif known[entry.id] != entry.messages:
                raise entry.row.error(
                    f"run '{self._name}' has a dialogue with the id {shown(entry.id)} and other messages. "
                    "Import under another --name."
                )
        self.read += len(batch)
        return new

    def run_values(self) -> dict[str, Any]:
        values: dict[str, Any] = {"judge": self._judge or (IMPORTED if self._has_flags else None)}
        if not self._job.existing:
            values["rule"] = self.rules.most_common(1)[0][0]
        if self._shared:
            kept = self._job.existing.settings if self._job.existing else {}
            values["settings"] = {**kept, "rules": list(self._shared)}
        return values

    def _dialogue(self, entry: ImportedDialogue) -> Dialogue:
        self._follow_judge(entry)
        rule = entry.rule or self._rule
        decisions = entry.by_rule or {rule: Decision(entry.score, entry.flagged)}
        self._shared |= dict.fromkeys(entry.by_rule)
        dialogue = Dialogue(
            id=entry.id,
            position=self._position,
            author=entry.author,
            rule=rule,
            messages=entry.messages,
            outcome=entry.outcome,
            instruction=entry.instruction,
            topic=entry.topic,
            detail=entry.detail,
            extra=entry.extra,
            judgements=entry.judgements,
            decisions=decisions if set(decisions.values()) != {(None, None)} else {},
        )
        dialogue = replace(dialogue, quarantined=must_quarantine(dialogue))
        self._position += 1
        self.quarantined += dialogue.quarantined
        self.outcomes[dialogue.outcome.value] += 1
        self.rules[dialogue.rule] += 1
        return dialogue

    def _follow_judge(self, entry: ImportedDialogue) -> None:
        """A rate means something only if one judge made all of its flags."""
        self._has_flags |= entry.flagged is not None
        if entry.judge is None or entry.judge == self._judge:
            return
        if self._judge is None:
            self._judge = entry.judge
        elif "judge" in entry.row.fields or (
            self._job.existing and self._job.existing.judge not in (None, IMPORTED)
        ):
            raise entry.row.error(
                f"its primary judge is {shown(entry.judge)}, and the run's is {shown(self._judge)}. "
                "Import each judge's dialogues under a --name of their own."
            )
        else:
            self._judge = IMPORTED


def _batches(entries: Iterator[ImportedDialogue]) -> Iterator[list[ImportedDialogue]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        size += sum(len(message["content"]) for message in entry.messages)
        if len(batch) == imports.BATCH or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
