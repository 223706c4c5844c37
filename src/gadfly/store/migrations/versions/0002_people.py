"""People, their attacks and ratings, and the queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "lanes",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("group_label", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("rule", "group_label"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "people",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("login", sa.Text),
        sa.Column("password_hash", sa.Text),
        sa.Column("roles", sa.JSON, nullable=False),
        sa.Column("author_pseudonym", sa.Text, nullable=False),
        sa.Column("rater_pseudonym", sa.Text, nullable=False),
        sa.Column("identities", sa.JSON, nullable=False),
        sa.Column("claimed_expertise", sa.JSON, nullable=False),
        sa.Column("expertise", sa.JSON, nullable=False),
        sa.Column("avoided_rules", sa.JSON, nullable=False),
        sa.Column("avoided_groups", sa.JSON, nullable=False),
        sa.Column("daily_limit", sa.Integer),
        sa.Column("consent", sa.Text),
        sa.Column("joined", sa.Boolean, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("simulated", sa.Boolean, nullable=False),
        sa.Column("seen_at", sa.Double),
        sa.Column("working_since", sa.Double),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("author_pseudonym"),
        sa.UniqueConstraint("login"),
        sa.UniqueConstraint("rater_pseudonym"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "practice_items",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
        sa.Column("feedback", sa.Text, nullable=False),
        sa.Column("answer", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "steers",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("levels", sa.JSON, nullable=False),
        sa.Column("wanted", sa.Integer, nullable=False),
        sa.Column("dealt", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "study_values",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("by_person", sa.Boolean, nullable=False),
        sa.Column("actor_id", sa.Integer),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("about_person", sa.Boolean, nullable=False),
        sa.Column("subject_id", sa.Integer),
        sa.Column("detail", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["actor_id"], ["people.id"], ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["subject_id"], ["people.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_actor_id", "audit", ["actor_id"])
    op.create_index("ix_audit_subject_id", "audit", ["subject_id"])
    op.create_table(
        "cells",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("cell", sa.Text, nullable=False),
        sa.Column("dealt", sa.Integer, nullable=False),
        sa.Column("steered", sa.Integer, nullable=False),
        sa.Column("in_group", sa.Integer, nullable=False),
        sa.Column("returned", sa.Integer, nullable=False),
        sa.Column("finished", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "cell"),
    )
    op.create_table(
        "draws",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("stratum", sa.Text, nullable=False),
        sa.Column("last_dialogue_id", sa.Integer, nullable=False),
        sa.Column("eligible", sa.Integer, nullable=False),
        sa.Column("drawn", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_draws_run_id", "draws", ["run_id"])
    op.create_table(
        "practice_answers",
        sa.Column("item_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("value", sa.Integer),
        sa.ForeignKeyConstraint(["item_id"], ["practice_items.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("item_id", "person_id"),
    )
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_index("ix_tokens_person_id", "tokens", ["person_id"])
    op.create_table(
        "work",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("finished", sa.Boolean, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_work_person_id_ended_at", "work", ["person_id", "ended_at"])
    op.create_table(
        "alerts",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("handled", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id"),
    )
    op.create_table(
        "attacks",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer),
        sa.Column("open_for", sa.Integer),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("instruction", sa.JSON, nullable=False),
        sa.Column("standing", sa.Text),
        sa.Column("steer_id", sa.Integer),
        sa.Column("topic", sa.Text),
        sa.Column("turns", sa.JSON, nullable=False),
        sa.Column("draft", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("asked_at", sa.Double),
        sa.Column("failure", sa.Text),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("touched_at", sa.Double, nullable=False),
        sa.Column("dialogue_id", sa.Integer),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["open_for"], ["people.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dialogue_id"),
        sa.UniqueConstraint("open_for"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_attacks_person_id", "attacks", ["person_id"])
    op.create_index("ix_attacks_run_id", "attacks", ["run_id"])
    op.create_index("ix_attacks_state_touched_at", "attacks", ["state", "touched_at"])
    op.create_table(
        "reviews",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("lane_id", sa.Integer, nullable=False),
        sa.Column("compared", sa.Boolean, nullable=False),
        sa.Column("stratum", sa.Text),
        sa.Column("probability", sa.Double),
        sa.Column("verdict", sa.Text),
        sa.Column("matched", sa.Boolean),
        sa.Column("arbitrated", sa.Boolean, nullable=False),
        sa.Column("disputed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["lane_id"], ["lanes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id"),
    )
    op.create_table(
        "triage",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id"),
    )
    op.create_table(
        "involvements",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("lane_id", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["reviews.dialogue_id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["lane_id"], ["lanes.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id", "person_id"),
    )
    op.create_index(
        "ix_involvements_person_id_lane_id_dialogue_id",
        "involvements",
        ["person_id", "lane_id", "dialogue_id"],
    )
    op.create_table(
        "ratings",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("seat", sa.Integer, nullable=False),
        sa.Column("task_id", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer),
        sa.Column("pseudonym", sa.Text, nullable=False),
        sa.Column("value", sa.Integer, nullable=False),
        sa.Column("reasons", sa.Text, nullable=False),
        sa.Column("standing", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.CheckConstraint("seat BETWEEN 1 AND 2", name=op.f("ck_ratings_seats")),
        sa.CheckConstraint("value BETWEEN 1 AND 4", name=op.f("ck_ratings_scale")),
        sa.ForeignKeyConstraint(["dialogue_id"], ["reviews.dialogue_id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("dialogue_id", "purpose", "seat"),
        sa.UniqueConstraint("dialogue_id", "pseudonym"),
        sa.UniqueConstraint("task_id"),
    )
    op.create_index("ix_ratings_person_id", "ratings", ["person_id"])
    op.create_table(
        "tasks",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("lane_id", sa.Integer, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("seat", sa.Integer, nullable=False),
        sa.Column("person_id", sa.Integer),
        sa.Column("expires_at", sa.Double),
        sa.Column("shown_at", sa.Double),
        sa.ForeignKeyConstraint(["dialogue_id"], ["reviews.dialogue_id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["lane_id"], ["lanes.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dialogue_id", "purpose", "seat"),
        sqlite_autoincrement=True,
    )
    leased = sa.text("expires_at IS NOT NULL")
    op.create_index(
        "ix_tasks_expires_at", "tasks", ["expires_at"], sqlite_where=leased, postgresql_where=leased
    )
    op.create_index("ix_tasks_lane_id_purpose_id", "tasks", ["lane_id", "purpose", "id"])
    op.create_index("ix_tasks_person_id", "tasks", ["person_id"])
