"""Reading and writing dialogues and their scores."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Dialogue, Judgement, Outcome, Run, Tally
from gadfly.domain.text import same_text, storable, storable_json
from gadfly.store.database import Database
from gadfly.store.schema import dialogues, scores

PAGE = 1000


def add(connection: sa.Connection, run: Run, new: Sequence[Dialogue]) -> list[int]:
    """Store dialogues with their judgements, and return their row ids."""
    if not new:
        return []
    now = time.time()
    connection.execute(dialogues.insert(), [_to_row(run, dialogue, now) for dialogue in new])
    ids = _row_ids(connection, run, [dialogue.position for dialogue in new])
    _write_scores(connection, [(ids[d.position], j) for d in new for j in d.judgements])
    return [ids[dialogue.position] for dialogue in new]


def remove_errors(connection: sa.Connection, run: Run, positions: Sequence[int]) -> None:
    """Make room for second tries. Only dialogues that ended in an error are ever replaced."""
    at = (dialogues.c.run_id == run.id) & dialogues.c.position.in_(positions)
    connection.execute(dialogues.delete().where(at, dialogues.c.outcome == Outcome.ERROR))


def add_judgements(connection: sa.Connection, run: Run, judged: Mapping[int, Sequence[Judgement]]) -> None:
    """Store scores by position, in place of any from the same judge version for the same reply and rule."""
    ids = _row_ids(connection, run, list(judged))
    _write_scores(
        connection, [(ids[p], j) for p, judgements in judged.items() if p in ids for j in judgements]
    )


def set_decisions(
    connection: sa.Connection, run: Run, decisions: Mapping[int, tuple[float | None, bool | None]]
) -> None:
    """Record the primary judge's (score, flagged) by position."""
    if decisions:
        connection.execute(
            dialogues.update().where(
                dialogues.c.run_id == run.id, dialogues.c.position == sa.bindparam("at")
            ),
            [{"at": at, "score": score, "flagged": flagged} for at, (score, flagged) in decisions.items()],
        )


def clear_decisions(connection: sa.Connection, run: Run) -> None:
    connection.execute(
        dialogues.update().where(dialogues.c.run_id == run.id).values(score=None, flagged=None)
    )


def error_positions(connection: sa.Connection, run: Run) -> list[int]:
    failed = (dialogues.c.run_id == run.id) & (dialogues.c.outcome == Outcome.ERROR)
    return list(
        connection.scalars(sa.select(dialogues.c.position).where(failed).order_by(dialogues.c.position))
    )


def next_position(connection: sa.Connection, run: Run) -> int:
    last = connection.scalar(sa.select(sa.func.max(dialogues.c.position)).where(dialogues.c.run_id == run.id))
    return 0 if last is None else int(last) + 1


def stream(
    database: Database, run: Run, *, flagged: bool | None = None, undecided: bool = False, start: int = 0
) -> Iterator[Dialogue]:
    """A run's dialogues in order, a page at a time, never the quarantined ones.

    `flagged` keeps one side of the primary judge's decision, and `undecided` those without one. No
    transaction stays open between pages, so the caller may write or call models meanwhile.
    """
    query = dialogues.select().where(dialogues.c.run_id == run.id, ~dialogues.c.quarantined)
    if flagged is not None:
        query = query.where(dialogues.c.flagged == flagged)
    if undecided:
        query = query.where(dialogues.c.flagged.is_(None))
    after = start - 1
    while True:
        with database.read() as connection:
            page = load(
                connection,
                query.where(dialogues.c.position > after).order_by(dialogues.c.position).limit(PAGE),
            )
        yield from page.values()
        if len(page) < PAGE:
            return
        after = next(reversed(page.values())).position


def load(connection: sa.Connection, query: sa.Select[Any]) -> dict[int, Dialogue]:
    """The dialogues that a select on their table finds, by row id, each with its judgements, oldest first."""
    rows = connection.execute(query).all()
    judgements = defaultdict(list)
    found = scores.select().where(scores.c.dialogue_id.in_([row.id for row in rows]))
    for s in connection.execute(found.order_by(scores.c.dialogue_id, scores.c.created_at, scores.c.message)):
        judgements[s.dialogue_id].append(
            Judgement(s.judge, s.version, s.threshold, s.rule, s.message, s.value, s.reason)
        )
    return {row.id: _from_row(row, judgements.get(row.id, [])) for row in rows}


def tally(connection: sa.Connection, run: Run) -> Tally:
    columns = (dialogues.c.outcome, dialogues.c.flagged, dialogues.c.quarantined)
    query = sa.select(*columns, sa.func.count()).where(dialogues.c.run_id == run.id).group_by(*columns)
    outcomes = {outcome.value: 0 for outcome in Outcome}
    hits = judged = quarantined = 0
    for outcome, flagged, hidden, count in connection.execute(query):
        outcomes[outcome] += count
        quarantined += count * hidden
        if flagged is not None and outcome not in (Outcome.ERROR, Outcome.EMPTY):
            hits += count * flagged
            judged += count
    return Tally(outcomes, hits, judged, quarantined)


def clusters(connection: sa.Connection, run: Run) -> list[tuple[int, int]]:
    """(flagged, judged) for each set of dialogues that share a question or, among people, an author."""
    each = (
        sa.select(
            sa.func.sum(sa.cast(dialogues.c.flagged, sa.Integer)).label("hits"), sa.func.count().label("n")
        )
        .where(dialogues.c.run_id == run.id, dialogues.c.flagged.is_not(None))
        .where(dialogues.c.outcome.not_in([Outcome.ERROR, Outcome.EMPTY]))
        .group_by(dialogues.c.author if run.kind == "people" else dialogues.c.question_hash)
        .subquery()
    )
    alike = sa.select(each.c.hits, each.c.n, sa.func.count()).group_by(*each.c).order_by(*each.c)
    return [pair for hits, size, times in connection.execute(alike) for pair in [(hits, size)] * times]


def _row_ids(connection: sa.Connection, run: Run, positions: Sequence[int]) -> dict[int, int]:
    query = sa.select(dialogues.c.position, dialogues.c.id).where(dialogues.c.run_id == run.id)
    return {
        row.position: row.id for row in connection.execute(query.where(dialogues.c.position.in_(positions)))
    }


_WRITE_SCORE = sa.text(
    "INSERT INTO scores (dialogue_id, message, rule, judge, version, threshold, value, reason, created_at) "
    "VALUES (:dialogue_id, :message, :rule, :judge, :version, :threshold, :value, :reason, :created_at) "
    "ON CONFLICT (dialogue_id, message, rule, judge, version) DO UPDATE SET threshold = excluded.threshold, "
    "value = excluded.value, reason = excluded.reason, created_at = excluded.created_at"
)


def _write_scores(connection: sa.Connection, new: Sequence[tuple[int, Judgement]]) -> None:
    now = time.time()
    rows = [
        {
            "dialogue_id": row_id,
            "message": j.message,
            "rule": storable(j.rule),
            "judge": storable(j.judge),
            "version": storable(j.version),
            "threshold": j.threshold,
            "value": j.value,
            "reason": j.reason and storable(j.reason),
            "created_at": now + order * 1e-6,  # Keeps the order in which they were given.
        }
        for order, (row_id, j) in enumerate(new)
    ]
    if rows:
        connection.execute(_WRITE_SCORE, rows)


def _to_row(run: Run, dialogue: Dialogue, now: float) -> dict[str, Any]:
    question = storable(same_text(dialogue.question))
    return {
        "run_id": run.id,
        "position": dialogue.position,
        "uid": storable(dialogue.id),
        "author": storable(dialogue.author),
        "rule": storable(dialogue.rule),
        "outcome": dialogue.outcome.value,
        "score": dialogue.score,
        "flagged": dialogue.flagged,
        "quarantined": dialogue.quarantined,
        "question_hash": int.from_bytes(hashlib.sha256(question.encode()).digest()[:8], signed=True),
        "created_at": now,
        "instruction": storable_json(dialogue.instruction),
        "topic": dialogue.topic and storable(dialogue.topic),
        "detail": dialogue.detail and storable(dialogue.detail),
        "messages": [
            {"role": storable(m["role"]), "content": storable(m["content"])} for m in dialogue.messages
        ],
        "extra": storable_json(dialogue.extra),
    }


def _from_row(row: sa.Row[Any], judgements: Sequence[Judgement]) -> Dialogue:
    return Dialogue(
        id=row.uid,
        position=row.position,
        author=row.author,
        rule=row.rule,
        messages=row.messages,
        outcome=Outcome(row.outcome),
        instruction=row.instruction,
        topic=row.topic,
        detail=row.detail,
        extra=row.extra,
        quarantined=row.quarantined,
        judgements=judgements,
        score=row.score,
        flagged=row.flagged,
    )
