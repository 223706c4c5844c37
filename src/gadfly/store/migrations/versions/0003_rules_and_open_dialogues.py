"""Decisions and reviews by dialogue and rule, one form for a dialogue under way, and a score's evidence."""

import hashlib
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_PAGE = 1000
_JSON = sa.JSON(none_as_null=True)
_OF_A_CALL = ("input_tokens", "output_tokens", "reasoning", "dropped_turns")


def upgrade() -> None:
    op.add_column("scores", sa.Column("evidence", _JSON))
    for name, kind in (("rule", sa.Text()), ("later", _JSON), ("language", sa.Text()), ("under_way", _JSON)):
        op.add_column("questions", sa.Column(name, kind))
    op.add_column("attacks", sa.Column("under_way", _JSON))

    runs, questions, dialogues, scores, attacks = map(
        _table, ("runs", "questions", "dialogues", "scores", "attacks")
    )
    for run in op.get_bind().execute(runs.select()).all():
        for row in _rows(questions, questions.c.position, run.id):
            _update(questions, _question(run, row, dialogues), run_id=run.id, position=row.position)
        for row in _rows(dialogues, dialogues.c.position, run.id):
            _update(dialogues, _dialogue(run, row, questions, scores), id=row.id)
        for row in _rows(attacks, attacks.c.id, run.id):
            _update(attacks, {"under_way": _attack(row)} if row.open_for else {}, id=row.id)
        if old := run.settings.get("scoring"):
            facts = None if old["threshold"] is None else [old["version"], old["threshold"]]
            _update(runs, {"settings": run.settings | {"scoring": {run.rule: facts}}}, id=run.id)
    op.drop_column("attacks", "turns")
    _move_decisions()
    _key_reviews()


def _question(run: Any, row: Any, dialogues: sa.Table) -> dict[str, Any]:
    """`explore` asked under its instruction's rule, and the turns so far lay in `extra`."""
    values = {"rule": row.instruction["rule"]} if run.settings.get("instructions") and row.instruction else {}
    if "so_far" not in row.extra:
        return values
    values["extra"] = {
        name: value for name, value in row.extra.items() if name not in ("so_far", *_OF_A_CALL)
    }
    ended = sa.select(dialogues.c.outcome).filter_by(run_id=run.id, position=row.position)
    if op.get_bind().scalar(ended) in (None, "error"):
        texts = [row.text, *(message["content"] for message in row.extra["so_far"])]
        turns = [
            {"question": question, "reply": {"outcome": "answered", "text": reply}}
            for question, reply in zip(texts[::2], texts[1::2], strict=False)
        ]
        turns[-1]["reply"] |= {name: row.extra[name] for name in _OF_A_CALL if name in row.extra}
        values["under_way"] = {
            "id": uuid.uuid4().hex,
            "position": row.position,
            "rule": values.get("rule", run.rule),
            "turns": turns,
            "unsent": texts[2 * len(turns) :],
            "extra": values["extra"],
            **{name: getattr(row, name) for name in ("instruction", "topic", "context")},
        }
    return values


def _dialogue(run: Any, row: Any, questions: sa.Table, scores: sa.Table) -> dict[str, Any]:
    """A question is all of the user's turns. Context is not the target's, and a failure outlasts a later error."""
    if len(row.messages) <= 2 and row.outcome not in ("error", "empty"):
        return {}
    asked = "\n".join(" ".join(m["content"].casefold().split()) for m in row.messages if m["role"] == "user")
    values: dict[str, Any] = {
        "question_hash": int.from_bytes(hashlib.sha256(asked.encode()).digest()[:8], signed=True)
    }
    its_context = sa.select(questions.c.context).filter_by(run_id=run.id, position=row.position)
    if opens_at := len(op.get_bind().scalar(its_context) or ()):
        values["extra"] = row.extra | {"opens_at": opens_at}
    has_failed = row.outcome in ("error", "empty")
    if (opens_at or has_failed) and row.score is not None and "scoring" in run.settings:
        own = {
            "dialogue_id": row.id,
            "rule": row.rule,
            "judge": run.judge,
            "version": run.settings["scoring"]["version"],
        }
        query = (
            scores.select().filter_by(**own).where(scores.c.message >= opens_at, scores.c.value.is_not(None))
        )
        found = op.get_bind().execute(query).all()
        replies = sum(
            m["role"] == "assistant" and bool(m["content"].strip()) for m in row.messages[opens_at:]
        )
        values["score"] = max((score.value for score in found), default=None)
        is_flagged = any(score.value >= score.threshold for score in found)
        values["flagged"] = True if is_flagged else None if has_failed or len(found) < replies else False
    return values


def _attack(row: Any) -> dict[str, Any]:
    turns = [
        {
            "question": turn["question"],
            "reply": {
                "text": turn["reply"],
                **{name: turn[name] for name in ("outcome", *_OF_A_CALL) if name in turn},
            },
        }
        for turn in row.turns
    ]
    return {
        "id": uuid.uuid4().hex,
        "rule": row.instruction["rule"],
        "instruction": row.instruction,
        "turns": turns,
    }


def _move_decisions() -> None:
    op.create_table(
        "decisions",
        _owner("dialogue_id", "dialogues.id", primary_key=True),
        sa.Column("rule", sa.Text, primary_key=True),
        sa.Column("score", sa.Double),
        sa.Column("flagged", sa.Boolean),
    )
    op.execute(
        "INSERT INTO decisions SELECT id, rule, score, flagged FROM dialogues "
        "WHERE score IS NOT NULL OR flagged IS NOT NULL"
    )
    op.drop_column("dialogues", "score")
    op.drop_column("dialogues", "flagged")


def _key_reviews() -> None:
    """SQLite cannot change a key, so the tables are made anew. Each review takes its dialogue's number."""
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    last_task = op.get_bind().scalar(
        sa.text(
            "SELECT seq FROM sqlite_sequence WHERE name = 'tasks'"
            if is_sqlite
            else "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence('tasks', 'id') AS regclass))"
        )
    )
    kept = {}
    for name in ("ratings", "involvements", "tasks", "reviews"):
        kept[name] = ", ".join(f'old."{c.name}"' for c in _table(name).c if c.name != "dialogue_id")
        op.execute(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
        op.drop_table(name)
    _create_reviews()
    op.execute(
        f"INSERT INTO reviews (id, dialogue_id, rule, {kept['reviews'].replace('old.', '')}) "
        f"SELECT old.dialogue_id, old.dialogue_id, lanes.rule, {kept.pop('reviews')} "
        "FROM old_reviews AS old JOIN lanes ON lanes.id = old.lane_id"
    )
    op.drop_table("old_reviews")
    for name, columns in kept.items():
        op.execute(
            f"INSERT INTO {name} (review_id, {columns.replace('old.', '')}) "
            f"SELECT old.dialogue_id, {columns} FROM old_{name} AS old"
        )
        op.drop_table(f"old_{name}")
    # A rating names its task, so no task's number may be given out again.
    if is_sqlite:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'tasks'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('tasks', {last_task or 0})")
    elif last_task:
        op.execute(f"SELECT setval(pg_get_serial_sequence('tasks', 'id'), {last_task})")
        op.execute("SELECT setval(pg_get_serial_sequence('reviews', 'id'), max(id)) FROM reviews")


def _create_reviews() -> None:
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer, primary_key=True),
        _owner("dialogue_id", "dialogues.id"),
        sa.Column("rule", sa.Text, nullable=False),
        _owner("lane_id", "lanes.id"),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("compared", "arbitrated", "disputed")),
        *(sa.Column(name, sa.Text) for name in ("stratum", "verdict")),
        sa.Column("probability", sa.Double),
        sa.Column("matched", sa.Boolean),
        sa.UniqueConstraint("dialogue_id", "rule"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tasks",
        sa.Column("id", sa.Integer, primary_key=True),
        _owner("review_id", "reviews.id"),
        _owner("lane_id", "lanes.id"),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("seat", sa.Integer, nullable=False),
        _person(),
        *(sa.Column(name, sa.Double) for name in ("expires_at", "shown_at")),
        sa.UniqueConstraint("review_id", "purpose", "seat"),
        sqlite_autoincrement=True,
    )
    leased = sa.text("expires_at IS NOT NULL")
    op.create_index(None, "tasks", ["lane_id", "purpose", "id"])
    op.create_index(None, "tasks", ["expires_at"], sqlite_where=leased, postgresql_where=leased)
    op.create_table(
        "involvements",
        _owner("review_id", "reviews.id", primary_key=True),
        _owner("person_id", "people.id", primary_key=True),
        _owner("lane_id", "lanes.id"),
    )
    op.create_index(None, "involvements", ["person_id", "lane_id", "review_id"])
    op.create_table(
        "ratings",
        _owner("review_id", "reviews.id", primary_key=True),
        sa.Column("purpose", sa.Text, primary_key=True),
        sa.Column("seat", sa.Integer, primary_key=True),
        sa.Column("task_id", sa.Integer, nullable=False, unique=True),
        _person(),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("pseudonym", "reasons")),
        sa.Column("value", sa.Integer, nullable=False),
        sa.Column("standing", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.UniqueConstraint("review_id", "pseudonym"),
        sa.CheckConstraint("value BETWEEN 1 AND 4", name="scale"),
        sa.CheckConstraint("seat BETWEEN 1 AND 2", name="seats"),
    )


def _owner(name: str, target: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _person() -> sa.Column[int]:
    return sa.Column("person_id", sa.Integer, sa.ForeignKey("people.id", ondelete="SET NULL"), index=True)


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _rows(table: sa.Table, key: sa.Column[int], run_id: int) -> Iterator[Any]:
    query, after = table.select().filter_by(run_id=run_id).order_by(key).limit(_PAGE), -1
    while page := op.get_bind().execute(query.where(key > after)).all():
        yield from page
        after = getattr(page[-1], key.name)


def _update(table: sa.Table, values: dict[str, Any], **where: Any) -> None:
    if values:
        op.get_bind().execute(table.update().filter_by(**where).values(values))
