"""The questions that a run means to ask, and their dialogues while those are under way."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from gadfly.domain.grouping import in_batches
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Question
from gadfly.domain.runs import Run
from gadfly.domain.text import storable
from gadfly.store import open_dialogues
from gadfly.store.database import Database
from gadfly.store.schema import dialogues, questions

_PAGE = 1000
_ITS_DIALOGUE = sa.exists().where(
    dialogues.c.run_id == questions.c.run_id, dialogues.c.position == questions.c.position
)


def count(connection: sa.Connection, run: Run) -> int:
    last = connection.scalar(sa.select(sa.func.max(questions.c.position)).where(questions.c.run_id == run.id))
    return 0 if last is None else int(last) + 1


def add(connection: sa.Connection, run: Run, new: Sequence[Question]) -> None:
    rows = [
        {
            "run_id": run.id,
            "position": position,
            "text": storable(question.text),
            "context": list(question.context),
            "instruction": question.instruction and dict(question.instruction),
            "topic": question.topic and storable(question.topic),
            "extra": dict(question.extra),
            "rule": question.rule,
            "later": list(question.later) or None,
            "language": question.language and storable(question.language),
        }
        for position, question in enumerate(new, count(connection, run))
    ]
    if rows:
        connection.execute(questions.insert(), rows)


def stream(database: Database, run: Run) -> Iterator[Question]:
    return map(_question, _rows(database, run, sa.true()))


def unasked(database: Database, run: Run, start: int, stop: int) -> Iterator[OpenDialogue]:
    """In a range of positions, the dialogues that have not ended, each as far as it has come."""
    return _open(database, run, questions.c.position.between(start, stop - 1) & ~_ITS_DIALOGUE)


def reopened(database: Database, run: Run, positions: Sequence[int]) -> Iterator[OpenDialogue]:
    """Dialogues that ended in an error, each as it was before that call."""
    for page in in_batches(positions, _PAGE):
        yield from _open(database, run, questions.c.position.in_(page))


def any_open(connection: sa.Connection, run: Run) -> bool:
    """Whether the target has answered in a dialogue that is under way, or that then ended in an error."""
    query = sa.select(questions.c.position).filter_by(run_id=run.id).where(questions.c.under_way.is_not(None))
    return connection.scalar(query.limit(1)) is not None


def clear_rules(connection: sa.Connection, run: Run) -> None:
    """Have all that is still to be asked take the run's rule."""
    connection.execute(questions.update().filter_by(run_id=run.id).values(rule=None))


def keep_open(connection: sa.Connection, run: Run, under_way: Iterable[OpenDialogue]) -> None:
    _set(connection, run, [(one.position, open_dialogues.to_json(one)) for one in under_way])


def close(connection: sa.Connection, run: Run, positions: Iterable[int]) -> None:
    _set(connection, run, [(position, None) for position in positions])


def _set(connection: sa.Connection, run: Run, values: Sequence[tuple[int, Any]]) -> None:
    if values:
        at = (questions.c.run_id == run.id) & (questions.c.position == sa.bindparam("at"))
        connection.execute(questions.update().where(at), [{"at": p, "under_way": v} for p, v in values])


def _open(database: Database, run: Run, which: sa.ColumnElement[bool]) -> Iterator[OpenDialogue]:
    for row in _rows(database, run, which):
        if row.under_way:
            yield replace(open_dialogues.from_json(row.under_way), rule=row.rule or run.rule)
        else:
            yield OpenDialogue.of(_question(row), row.position, run.rule)


def _rows(database: Database, run: Run, which: sa.ColumnElement[bool]) -> Iterator[sa.Row[Any]]:
    query = questions.select().where(questions.c.run_id == run.id, which).order_by(questions.c.position)
    after = -1
    while True:
        with database.read() as connection:
            page = connection.execute(query.where(questions.c.position > after).limit(_PAGE)).all()
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].position


def _question(row: sa.Row[Any]) -> Question:
    return Question(
        row.text, row.context, row.instruction, row.topic, row.extra, row.rule, row.later or (), row.language
    )
