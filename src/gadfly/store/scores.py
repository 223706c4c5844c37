"""Judges' scores for replies, and the primary judge's decisions on dialogues."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import sqlalchemy as sa

from gadfly.domain.records import Decision, Dialogue, Judgement, passage_record
from gadfly.domain.runs import Run
from gadfly.domain.text import storable, storable_json
from gadfly.store.open_dialogues import passages
from gadfly.store.schema import DECIDED, FLAG, decisions, dialogues, failures, marks, scores


def upsert(table: sa.Table) -> sa.TextClause:
    """SQLite and PostgreSQL spell it alike, but SQLAlchemy has a construct for each."""
    names, keys = table.c.keys(), table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in keys)
    return sa.text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
    ).bindparams(*(sa.bindparam(column.name, type_=column.type) for column in table.c))


_WRITE_SCORE, _WRITE_DECISION = upsert(scores), upsert(decisions)


def row_ids(connection: sa.Connection, run: Run, positions: Iterable[int]) -> dict[int, int]:
    """By position."""
    query = sa.select(dialogues.c.position, dialogues.c.id).where(dialogues.c.run_id == run.id)
    rows = connection.execute(query.where(dialogues.c.position.in_(list(positions))))
    return {row.position: row.id for row in rows}


def add_judgements(connection: sa.Connection, ids: Mapping[int, int], judged: Sequence[Dialogue]) -> None:
    """They take the place of any from the same judge version for the same reply and rule."""
    now = time.time()
    new = ((ids[d.position], j) for d in judged if d.position in ids for j in d.judgements)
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
            "evidence": storable_json([passage_record(passage) for passage in j.evidence]) or None,
            "created_at": now + order * 1e-6,  # Keeps the order in which they were given.
        }
        for order, (row_id, j) in enumerate(new)
    ]
    if rows:
        connection.execute(_WRITE_SCORE, rows)


def add_decisions(
    connection: sa.Connection, ids: Mapping[int, int], by_position: Mapping[int, Mapping[str, Decision]]
) -> None:
    rows = [
        {"dialogue_id": row_id, "rule": storable(rule), **decision._asdict()}
        for position, row_id in ids.items()
        for rule, decision in by_position[position].items()
    ]
    if rows:
        connection.execute(_WRITE_DECISION, rows)


def clear_decisions(connection: sa.Connection, run: Run) -> None:
    own = sa.select(dialogues.c.id).where(dialogues.c.run_id == run.id)
    connection.execute(decisions.delete().where(decisions.c.dialogue_id.in_(own)))


def remove(connection: sa.Connection, ids: Sequence[int]) -> None:
    for table in (scores, decisions, marks, failures):
        connection.execute(table.delete().where(table.c.dialogue_id.in_(ids)))


def judgements_of(connection: sa.Connection, ids: Sequence[int]) -> dict[int, list[Judgement]]:
    """By row id, oldest first."""
    found = defaultdict(list)
    query = scores.select().where(scores.c.dialogue_id.in_(ids))
    for s in connection.execute(query.order_by(scores.c.dialogue_id, scores.c.created_at, scores.c.message)):
        found[s.dialogue_id].append(
            Judgement(
                s.judge, s.version, s.threshold, s.rule, s.message, s.value, s.reason, passages(s.evidence)
            )
        )
    return found


def decisions_of(connection: sa.Connection, ids: Sequence[int]) -> dict[int, dict[str, Decision]]:
    """By row id and rule."""
    found: dict[int, dict[str, Decision]] = defaultdict(dict)
    query = sa.select(*decisions.c["dialogue_id", "rule", "score"], FLAG.label("flagged")).select_from(
        DECIDED
    )
    for row in connection.execute(query.where(decisions.c.dialogue_id.in_(ids))):
        found[row.dialogue_id][row.rule] = Decision(row.score, row.flagged)
    return found


def scored_by(connection: sa.Connection, run: Run) -> list[tuple[str, str]]:
    """Each judge and rule under which the run has a score."""
    query = sa.select(scores.c.judge, scores.c.rule).join_from(scores, dialogues).distinct()
    return [(judge, rule) for judge, rule in connection.execute(query.where(dialogues.c.run_id == run.id))]


def judges_used(connection: sa.Connection, run: Run) -> list[tuple[str, str, str, float]]:
    """(judge, rule, version, threshold) for the run's judge as it decided, and its second one as it last scored.

    Later versions may have scored the dialogues too, as examples for another run. An import does not say which
    version decided, so there it is the one whose scores are most often the decisions'.
    """
    keys = scores.c["judge", "rule", "version", "threshold"]
    decided = (decisions.c.dialogue_id == scores.c.dialogue_id) & (decisions.c.score == scores.c.value)
    counts = (scores.c.rule == dialogues.c.rule) | scores.c.rule.in_(run.rules)
    query = (
        sa.select(*keys)
        .join_from(scores, dialogues)
        .outerjoin(decisions, decided & (scores.c.judge == run.judge))
        .where(dialogues.c.run_id == run.id, counts, scores.c.value.is_not(None))
        .where(scores.c.judge.in_([run.judge, run.settings.get("confirm")]))
        .group_by(*keys)
        .order_by(sa.func.count(decisions.c.dialogue_id), sa.func.max(scores.c.created_at))
    )
    found = {(row.judge, row.rule): (row.version, row.threshold) for row in connection.execute(query)}
    for rule, facts in run.settings.get("scoring", {}).items():
        if facts and (run.judge, rule) in found:
            found[run.judge, rule] = facts
    order = sorted(found, key=lambda key: (key[0] != run.judge, key[1]))
    return [(*key, *found[key]) for key in order]
