"""What a judge is trained on: labelled files, and people's verdicts."""

from collections.abc import Sequence
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.records import Rule
from gadfly.formats.options import ReadOptions
from gadfly.formats.replies import read_replies
from gadfly.judges.cases import Case, as_messages
from gadfly.panel.exports import verdict_labels
from gadfly.store import runs


def gather(
    workspace: Workspace,
    files: str | Path | Sequence[str | Path],
    from_runs: str | Sequence[str],
    rule: Rule,
    options: ReadOptions | None,
) -> list[Case]:
    if not files and not from_runs:
        raise SettingsError("There is nothing to learn from. Name labelled files, or a run with --from.")
    cases = [
        Case([as_messages(row.question, row.reply)], bool(row.label))
        for file in ([files] if isinstance(files, str | Path) else files)
        for row in read_replies(file, options, labelled=True)
        if row.reply.strip()
    ]
    for name in [from_runs] if isinstance(from_runs, str) else from_runs:
        cases += _verdicts(workspace, name, rule)
    return cases


def _verdicts(workspace: Workspace, name: str, rule: Rule) -> list[Case]:
    with workspace.database.read() as connection:
        run = runs.get(connection, name)
    decided = [pair for pair in verdict_labels(workspace.database, run) if pair[0].reply_indexes]
    if cases := [Case.of(dialogue, label) for dialogue, label in decided if dialogue.rule == rule.name]:
        return cases
    if others := sorted({dialogue.rule for dialogue, _ in decided}):
        raise InputError(
            f"Run '{name}' has no verdicts under '{rule.name}'. Pass --rule: {', '.join(others)}."
        )
    raise InputError(f"Run '{name}' has no verdicts yet. Send it to raters with `gadfly review`.")
