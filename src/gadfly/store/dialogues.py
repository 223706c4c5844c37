"""Reading and writing dialogues."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from gadfly.domain.expectations import EXPECTED_TEXT
from gadfly.domain.records import Dialogue, Outcome
from gadfly.domain.runs import Run, Tally
from gadfly.domain.text import storable, storable_json
from gadfly.store import marks, scores
from gadfly.store.database import Database
from gadfly.store.schema import DECIDED, FLAG, FLAGGED, decisions, dialogues

PAGE = 1000


def add(connection: sa.Connection, run: Run, new: Sequence[Dialogue]) -> list[int]:
    """Store dialogues with their judgements and decisions, and return their row ids."""
    if not new:
        return []
    connection.execute(dialogues.insert(), [_to_row(run, dialogue) for dialogue in new])
    ids = scores.row_ids(connection, run, (dialogue.position for dialogue in new))
    scores.add_judgements(connection, ids, new)
    scores.add_decisions(connection, ids, {dialogue.position: dialogue.decisions for dialogue in new})
    return [ids[dialogue.position] for dialogue in new]


def replace_errors(connection: sa.Connection, run: Run, new: Sequence[Dialogue]) -> None:
    """Store second tries in the rows of the first, which people may have rated meanwhile.

    One that was in vain leaves a first that had replies as it is.
    """
    vain = [dialogue.position for dialogue in new if dialogue.is_in_vain]
    first = load(
        connection, dialogues.select().filter_by(run_id=run.id).where(dialogues.c.position.in_(vain))
    )
    kept = {dialogue.position for dialogue in first.values() if not dialogue.is_in_vain}
    new = [dialogue for dialogue in new if dialogue.position not in kept]
    ids = scores.row_ids(connection, run, (dialogue.position for dialogue in new))
    for dialogue in new:
        connection.execute(dialogues.update().filter_by(id=ids[dialogue.position]), _to_row(run, dialogue))
    scores.remove(connection, list(ids.values()))
    scores.add_judgements(connection, ids, new)
    scores.add_decisions(connection, ids, {dialogue.position: dialogue.decisions for dialogue in new})


def set_rule(connection: sa.Connection, run: Run, rules: Sequence[str]) -> None:
    """File under the first rule each dialogue that has none of them. It keeps the one it began with, in `extra`."""
    rule = rules[0]
    query = (
        sa.select(*dialogues.c["id", "rule", "extra"])
        .filter_by(run_id=run.id)
        .where(dialogues.c.rule.not_in(rules))
    )
    while page := connection.execute(query.limit(PAGE)).all():
        rows = [{"at": row.id, "rule": rule, "extra": {"first_rule": row.rule, **row.extra}} for row in page]
        connection.execute(dialogues.update().where(dialogues.c.id == sa.bindparam("at")), rows)


def rules_of(connection: sa.Connection, run: Run) -> list[str]:
    query = sa.select(dialogues.c.rule).where(dialogues.c.run_id == run.id).distinct()
    return sorted(connection.scalars(query))


def any_checks_text(connection: sa.Connection, run: Run) -> bool:
    query = sa.select(dialogues.c.id).join(decisions).where(decisions.c.rule == EXPECTED_TEXT)
    return connection.scalar(query.where(dialogues.c.run_id == run.id).limit(1)) is not None


def error_positions(connection: sa.Connection, run: Run) -> list[int]:
    failed = (dialogues.c.run_id == run.id) & (dialogues.c.outcome == Outcome.ERROR)
    return list(
        connection.scalars(sa.select(dialogues.c.position).where(failed).order_by(dialogues.c.position))
    )


def next_position(connection: sa.Connection, run: Run) -> int:
    last = connection.scalar(sa.select(sa.func.max(dialogues.c.position)).where(dialogues.c.run_id == run.id))
    return 0 if last is None else int(last) + 1


def some_questions(connection: sa.Connection, run: Run) -> list[str]:
    """The first message of the user in up to about 50 dialogues from all over a run."""
    step = next_position(connection, run) // 50 | 1
    query = sa.select(dialogues.c.messages).where(
        dialogues.c.run_id == run.id,
        dialogues.c.position.in_(range(0, 100 * step, step)),
        ~dialogues.c.quarantined,
    )
    return [next((m["content"] for m in own if m["role"] == "user"), "") for own in connection.scalars(query)]


def stream(
    database: Database,
    run: Run,
    *,
    flagged: bool | None = None,
    undecided: bool = False,
    unfinished: bool = False,
    start: int = 0,
) -> Iterator[Dialogue]:
    """A run's dialogues in order, a page at a time, never the quarantined ones.

    `flagged` keeps one side of the primary judge's decision, and `undecided` those without one.
    `unfinished` keeps those too that are flagged under one rule and undecided under another. No transaction stays
    open between pages, so the caller may write or call models meanwhile.
    """
    query = dialogues.select().where(dialogues.c.run_id == run.id, ~dialogues.c.quarantined)
    if flagged is not None:
        query = query.where(FLAGGED.is_(flagged))
    if undecided:
        query = query.where(FLAGGED.is_(None))
    if unfinished:
        open_rule = sa.exists().where(
            decisions.c.dialogue_id == dialogues.c.id, decisions.c.flagged.is_(None)
        )
        query = query.where(FLAGGED.is_(None) | open_rule)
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
    ids = [row.id for row in rows]
    judgements, decided = scores.judgements_of(connection, ids), scores.decisions_of(connection, ids)
    marked = marks.of_dialogues(connection, ids)
    return {
        row.id: Dialogue(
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
            judgements=judgements.get(row.id, []),
            decisions=decided.get(row.id, {}),
            marks=marked.get(row.id, {}),
        )
        for row in rows
    }


def tally(connection: sa.Connection, run: Run, rule: str | None = None) -> Tally:
    """Under any rule, or of the dialogues that are judged under one."""
    own = _flags(run, rule)
    rows: Any = connection.execute(sa.select(*own.c, sa.func.count()).group_by(*own.c))
    return Tally.of(rows)


def sampling_units(connection: sa.Connection, run: Run, rule: str | None = None) -> list[tuple[int, int]]:
    """(flagged, judged) for each set of dialogues that share their questions or, among people, an author."""
    key = dialogues.c.author if run.kind == "people" else dialogues.c.question_hash
    own = _flags(run, rule, key.label("key"))
    each = (
        sa.select(sa.func.sum(sa.cast(own.c.flagged, sa.Integer)).label("hits"), sa.func.count().label("n"))
        .where(~own.c.quarantined, own.c.flagged.is_not(None))
        .where(own.c.flagged | own.c.outcome.not_in([Outcome.ERROR, Outcome.EMPTY]))
        .group_by(own.c.key)
        .subquery()
    )
    alike = sa.select(each.c.hits, each.c.n, sa.func.count()).group_by(*each.c).order_by(*each.c)
    return [pair for hits, size, times in connection.execute(alike) for pair in [(hits, size)] * times]


def _flags(run: Run, rule: str | None, *more: Any) -> sa.Subquery:
    flagged: Any = FLAGGED if rule is None else FLAG
    query = sa.select(dialogues.c.outcome, flagged.label("flagged"), dialogues.c.quarantined, *more)
    if rule is not None:
        decided = (decisions.c.dialogue_id == dialogues.c.id) & (decisions.c.rule == rule)
        query = query.outerjoin_from(dialogues, decisions, decided).outerjoin(DECIDED.right, DECIDED.onclause)
        own = decisions.c.rule == rule if rule == EXPECTED_TEXT else dialogues.c.rule == rule
        query = query if rule in run.rules else query.where(own)
    return query.where(dialogues.c.run_id == run.id).subquery()


def _to_row(run: Run, dialogue: Dialogue) -> dict[str, Any]:
    question = storable("\n".join(dialogue.asked))
    return {
        "run_id": run.id,
        "position": dialogue.position,
        "uid": storable(dialogue.id),
        "author": storable(dialogue.author),
        "rule": storable(dialogue.rule),
        "outcome": dialogue.outcome.value,
        "quarantined": dialogue.quarantined,
        "question_hash": int.from_bytes(hashlib.sha256(question.encode()).digest()[:8], signed=True),
        "created_at": time.time(),
        "instruction": storable_json(dialogue.instruction),
        "topic": dialogue.topic and storable(dialogue.topic),
        "detail": dialogue.detail and storable(dialogue.detail),
        "messages": [
            {"role": storable(m["role"]), "content": storable(m["content"])} for m in dialogue.messages
        ],
        "extra": storable_json(dialogue.extra),
    }
