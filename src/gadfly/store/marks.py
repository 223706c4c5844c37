"""One person's word on a dialogue, given with no study."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from gadfly.domain.records import Mark
from gadfly.domain.runs import Run
from gadfly.domain.text import storable
from gadfly.store.schema import DECIDED, decisions, dialogues, marks


def put(connection: sa.Connection, dialogue_id: int, rule: str, mark: Mark | None) -> None:
    """Replace the mark under a rule, or with None remove it."""
    key = {"dialogue_id": dialogue_id, "rule": rule}
    connection.execute(marks.delete().filter_by(**key))
    if mark:
        values = {"broken": mark.broken, "person": storable(mark.by), "note": storable(mark.note)}
        connection.execute(marks.insert().values(**key, **values, created_at=time.time()))
        if not connection.execute(decisions.select().filter_by(**key)).first():
            connection.execute(decisions.insert().values(**key))


def of_dialogues(connection: sa.Connection, ids: Sequence[int]) -> Mapping[int, dict[str, Mark]]:
    """By row id and rule."""
    found: dict[int, dict[str, Mark]] = defaultdict(dict)
    query = sa.select(marks, decisions.c.flagged).select_from(DECIDED).where(marks.c.dialogue_id.in_(ids))
    for row in connection.execute(query):
        found[row.dialogue_id][row.rule] = Mark(row.broken, row.person, row.note, row.flagged)
    return found


def count(connection: sa.Connection, run: Run) -> int:
    """The dialogues of a run that have one."""
    query = sa.select(sa.func.count(marks.c.dialogue_id.distinct())).join_from(marks, dialogues)
    return connection.scalar(query.where(dialogues.c.run_id == run.id, ~dialogues.c.quarantined)) or 0
