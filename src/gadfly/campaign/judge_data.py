"""What a judge is trained on: labelled files, and people's verdicts."""

from collections.abc import Sequence
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.records import Dialogue, Rule
from gadfly.formats.options import ReadOptions
from gadfly.formats.replies import read_replies
from gadfly.judges.labelled import Labelled
from gadfly.panel.exports import verdict_labels
from gadfly.store import runs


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
    with workspace.database.read() as connection:
        run = runs.get(connection, name)
    if labelled := [
        _labelled(dialogue, rule, label)
        for dialogue, label in verdict_labels(workspace.database, run, rule.name)
        if dialogue.reply_indexes
    ]:
        return labelled
    if others := sorted(
        {dialogue.rule for dialogue, _ in verdict_labels(workspace.database, run)} - {rule.name}
    ):
        raise InputError(
            f"Run '{name}' has no verdicts under '{rule.name}'. Pass --rule: {', '.join(others)}."
        )
    raise InputError(f"Run '{name}' has no verdicts yet. Send it to raters with `gadfly review`.")
