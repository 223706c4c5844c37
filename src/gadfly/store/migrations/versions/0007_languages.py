"""The languages that a person reads, and those that a lane's dialogues are in."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# Deleting the lanes deletes these too. Each comes after those that it points to.
_DEPENDENT = ("reviews", "tasks", "involvements", "shown_tasks", "ratings")
_UNIQUE = ("rule", "group_label", "languages")


def upgrade() -> None:
    op.add_column("people", sa.Column("languages", sa.JSON(none_as_null=True)))
    languages = sa.Column("languages", sa.Text, nullable=False, server_default="")
    if op.get_bind().dialect.name != "sqlite":
        op.add_column("lanes", languages)
        op.drop_constraint("uq_lanes_rule_group_label", "lanes")
        op.create_unique_constraint(None, "lanes", _UNIQUE)
        return
    # SQLite cannot change a constraint, so the table is made anew.
    for name in ("lanes", *_DEPENDENT):
        op.execute(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
    op.drop_table("lanes")
    op.create_table(
        "lanes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("group_label", sa.Text, nullable=False),
        languages,
        sa.UniqueConstraint(*_UNIQUE),
        sqlite_autoincrement=True,
    )
    op.execute("INSERT INTO lanes (id, rule, group_label) SELECT id, rule, group_label FROM old_lanes")
    for name in _DEPENDENT:
        op.execute(f"INSERT INTO {name} SELECT * FROM old_{name}")
    for name in ("lanes", *_DEPENDENT):
        op.drop_table(f"old_{name}")
