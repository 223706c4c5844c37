"""Weaknesses with their failures, and one person's marks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "marks",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("broken", sa.Boolean, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id", "rule"),
    )
    op.create_table(
        "weaknesses",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("innocence", sa.Double, nullable=False),
        sa.Column("resolution", sa.Text),
        sa.Column("merged_into", sa.Integer),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "failures",
        sa.Column("dialogue_id", sa.Integer, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("weakness_id", sa.Integer, nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["dialogue_id"], ["dialogues.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["weakness_id"], ["weaknesses.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dialogue_id", "rule"),
    )
    op.create_index("ix_failures_weakness_id", "failures", ["weakness_id"])
