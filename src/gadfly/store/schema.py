"""The tables of runs, dialogues and scores. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("judge", sa.Text),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("wanted", sa.Integer),
    sa.Column("created_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

# Running totals of a run, such as tokens spent and questions dropped by the guard.
counters = sa.Table(
    "counters",
    metadata,
    sa.Column("run_id", sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)

# Generated questions are stored before they are asked, so that resuming never pays for them twice.
# `under_way` holds the dialogue between its turns, for the same reason.
questions = sa.Table(
    "questions",
    metadata,
    sa.Column("run_id", sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("context", sa.JSON, nullable=False),
    sa.Column("instruction", sa.JSON(none_as_null=True)),
    sa.Column("topic", sa.Text),
    sa.Column("extra", sa.JSON, nullable=False),
    sa.Column("rule", sa.Text),
    sa.Column("later", sa.JSON(none_as_null=True)),
    sa.Column("language", sa.Text),
    sa.Column("under_way", sa.JSON(none_as_null=True)),
)

# Finished dialogues of machines, people and imports alike. `uid` is the id that users see.
dialogues = sa.Table(
    "dialogues",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("run_id", sa.ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("uid", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("quarantined", sa.Boolean, nullable=False),
    sa.Column("question_hash", sa.BigInteger, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("instruction", sa.JSON(none_as_null=True)),
    sa.Column("topic", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Column("messages", sa.JSON, nullable=False),
    sa.Column("extra", sa.JSON, nullable=False),
    sa.UniqueConstraint("run_id", "position"),
    sa.UniqueConstraint("run_id", "uid"),
    sqlite_autoincrement=True,
)

# Judges' scores only. People's ratings have tables of their own.
scores = sa.Table(
    "scores",
    metadata,
    sa.Column("dialogue_id", sa.ForeignKey("dialogues.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("message", sa.Integer, primary_key=True),
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("judge", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("threshold", sa.Double, nullable=False),
    sa.Column("value", sa.Double),
    sa.Column("reason", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("evidence", sa.JSON(none_as_null=True)),
)

# What the run's primary judge made of a dialogue under each rule, so that a rate is one query.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("dialogue_id", sa.ForeignKey("dialogues.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("score", sa.Double),
    sa.Column("flagged", sa.Boolean),
)

# One person's word on a dialogue, given with no study. Each has a row in `decisions`, if only an empty one.
marks = sa.Table(
    "marks",
    metadata,
    sa.Column("dialogue_id", sa.ForeignKey("dialogues.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("broken", sa.Boolean, nullable=False),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

# A weakness that was merged keeps its row and its failures, so that later ones still find it.
weaknesses = sa.Table(
    "weaknesses",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("innocence", sa.Double, nullable=False),
    sa.Column("resolution", sa.Text),
    sa.Column("merged_into", sa.Integer),
    sqlite_autoincrement=True,
)

# Which weakness a dialogue belongs to under a rule, for as long as it counts as a failure.
failures = sa.Table(
    "failures",
    metadata,
    sa.Column("dialogue_id", sa.ForeignKey("dialogues.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("weakness_id", sa.ForeignKey("weaknesses.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("dismissed", sa.Boolean, nullable=False),
)

# Slow work that a lead started in the browser. `Job` explains the columns.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "subject", "state", "message")),
    *(sa.Column(name, sa.JSON, nullable=False) for name in ("arguments", "progress", "notes", "result")),
    sa.Column("stop_asked", sa.Boolean, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sqlite_autoincrement=True,
)

# Decisions with their marks, and the flag that counts.
DECIDED = decisions.outerjoin(
    marks, (marks.c.dialogue_id == decisions.c.dialogue_id) & (marks.c.rule == decisions.c.rule)
)
FLAG = sa.func.coalesce(marks.c.broken, decisions.c.flagged)

# `Dialogue.flagged`, for a query on `dialogues`: true under any rule, false under all, and else NULL.
FLAGGED = (
    sa.select(FLAG)
    .select_from(DECIDED)
    .where(decisions.c.dialogue_id == dialogues.c.id)
    .order_by(sa.case((FLAG, 0), (FLAG.is_(None), 1), else_=2))
    .limit(1)
    .correlate(dialogues)
    .scalar_subquery()
)
