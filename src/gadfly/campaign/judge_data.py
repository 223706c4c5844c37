"""What a judge is trained on: labelled files, and what people have said of dialogues."""

from collections.abc import Sequence
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.records import Dialogue, Rule
from gadfly.formats.options import ReadOptions
from gadfly.formats.replies import read_replies
from gadfly.judges.labelled import Labelled
from gadfly.store import runs, weaknesses


def gather(
    workspace: Workspace,
    files: str | Path | Sequence[str | Path],
    from_runs: str | Sequence[str],
    rule: Rule,
    options: ReadOptions | None,
) -> list[Labelled]:
    if not files and not from_runs:
        raise SettingsError("There is nothing to learn from. Name labelled files, or a run with --from.")
    labelled = [
        _labelled(row.dialogue, rule, bool(row.label))
        for file in ([files] if isinstance(files, str | Path) else files)
        for row in read_replies(file, options, labelled=True)
        if row.dialogue.reply_indexes
    ]
    for name in [from_runs] if isinstance(from_runs, str) else from_runs:
        labelled += _verdicts(workspace, name, rule)
    return labelled


def _labelled(dialogue: Dialogue, rule: Rule, label: bool) -> Labelled:
    return Labelled([dialogue.case(index, rule) for index in dialogue.reply_indexes], label)


def _verdicts(workspace: Workspace, name: str, rule: Rule) -> list[Labelled]:
    """Verdicts outrank marks, and marks outrank the dismissal of a weakness."""
    with workspace.database.read() as connection:
        members = weaknesses.memberships(connection)
        said = {
            key: label.broken and label.by != "judge"
            for key, label in weaknesses.labels(connection, runs.get(connection, name)).items()
            if label.by != "judge" or (key in members and members[key].dismissed)
        }
        found = weaknesses.load(connection, (row_id for row_id, under in said if under == rule.name))
    own = sorted(found, key=lambda row_id: found[row_id].position)
    if labelled := [_labelled(found[at], rule, said[at, rule.name]) for at in own if found[at].reply_indexes]:
        return labelled
    if others := sorted({under for _, under in said} - {rule.name, EXPECTED_TEXT}):
        raise InputError(
            f"Run '{name}' has no verdicts under '{rule.name}'. Pass --rule: {', '.join(others)}."
        )
    raise InputError(
        f"Run '{name}' has no verdicts yet. Send it to raters with `gadfly review`, or use `gadfly mark`."
    )
