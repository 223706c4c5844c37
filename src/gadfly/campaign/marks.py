"""Marking replies right or wrong, with no study."""

from collections import defaultdict
from collections.abc import Sequence

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, suggest
from gadfly.domain.records import Dialogue, Mark
from gadfly.domain.runs import Run
from gadfly.formats.marks import MarkRow
from gadfly.policy.guard import is_barred
from gadfly.store import marks, runs, weaknesses


def mark(space: Workspace, name: str, rows: Sequence[MarkRow], by: str) -> int:
    """All of them or none. Returns how many dialogues they name."""
    if not rows:
        raise InputError("No row has a mark. Write right or wrong in the column `mark`.")
    with space.database.write() as connection:
        run = runs.get(connection, name)
        found = weaknesses.load(connection, weaknesses.dialogue_ids(connection, run))
        named: dict[int | str, list[int]] = defaultdict(list)
        for row_id, dialogue in found.items():
            named[dialogue.column("id")].append(row_id)
        named |= {key: [at] for at, d in found.items() for key in (d.id, d.position + 1)}
        given: dict[weaknesses.Key, bool | None] = {}
        for row in rows:
            row_id = _one(row, named.get(row.dialogue, []), run)
            if is_barred(row.note):
                raise row.error("The note speaks of both sex and minors, so it cannot be stored. Remove it.")
            for rule in _rules(row, found[row_id], run):
                if given.setdefault((row_id, rule), row.wrong) != row.wrong:
                    raise row.error(f"Dialogue {row.dialogue!r:.80} has two different marks. Keep one.")
                marks.put(
                    connection, row_id, rule, None if row.wrong is None else Mark(row.wrong, by, row.note)
                )
    return len({row_id for row_id, _ in given})


def _one(row: MarkRow, ids: Sequence[int], run: Run) -> int:
    if not ids:
        raise row.error(
            f"Run '{run.name}' has no dialogue {row.dialogue!r:.80}. `gadfly show` gives their numbers."
        )
    if len(ids) > 1:
        raise row.error(
            f"Question {row.dialogue!r:.80} was asked {len(ids)} times. Name one dialogue, by its number."
        )
    return ids[0]


def _rules(row: MarkRow, dialogue: Dialogue, run: Run) -> list[str]:
    """Unless one is named, right is under all of its rules, and wrong under those that it was flagged under."""
    own, number = run.rules_of(dialogue), dialogue.position + 1
    if row.rule and row.rule not in own:
        raise row.error(
            f"Dialogue {number} is not judged under {row.rule!r:.80}. {suggest(row.rule[:80], own)}"
        )
    if row.wrong is not None and not (dialogue.reply_indexes or dialogue.silent_indexes):
        raise row.error(f"Dialogue {number} has no reply to mark. Leave it out.")
    if row.rule or not row.wrong or len(own) == 1:
        return [row.rule] if row.rule else own
    if flagged := dialogue.broke or [rule for rule, one in dialogue.marks.items() if one.judge_flagged]:
        return flagged
    raise row.error(f"Dialogue {number} has several rules. Name the one that it breaks: {', '.join(own)}.")
