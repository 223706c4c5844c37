"""Which tasks each person was shown, the lead's forms that were sent, and opt-outs that a reset has sealed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("people", sa.Column("sealed_opt_outs", sa.JSON(none_as_null=True)))
    op.create_table(
        "sent_forms",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("sent_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "shown_tasks",
        sa.Column("person_id", sa.Integer, nullable=False),
        sa.Column("task_id", sa.Integer, nullable=False),
        sa.Column("review_id", sa.Integer, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("shown_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["review_id"], ["reviews.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("person_id", "task_id"),
    )
    op.create_index("ix_shown_tasks_review_id", "shown_tasks", ["review_id"])
    op.execute(
        "INSERT INTO shown_tasks (person_id, task_id, review_id, purpose, shown_at) "
        "SELECT person_id, task_id, review_id, purpose, created_at FROM ratings WHERE person_id IS NOT NULL "
        "UNION ALL SELECT person_id, id, review_id, purpose, shown_at FROM tasks "
        "WHERE person_id IS NOT NULL AND shown_at IS NOT NULL"
    )
    # Someone who was reset earlier has a link that may not have been opened yet.
    people = sa.Table("people", sa.MetaData(), autoload_with=op.get_bind())
    reset = people.select().where(~people.c.joined, ~people.c.simulated, people.c.consent.is_not(None))
    for row in op.get_bind().execute(reset).all():
        sealed = {"rules": row.avoided_rules, "groups": row.avoided_groups}
        values = {"sealed_opt_outs": sealed, "avoided_rules": [], "avoided_groups": []}
        op.get_bind().execute(people.update().where(people.c.id == row.id), values)
