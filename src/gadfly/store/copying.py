"""Copying a campaign between SQLite and PostgreSQL. Both must be at one revision, which may be an old one."""

from typing import Any

import sqlalchemy as sa

_ROWS_AT_ONCE = 2000


def copy_campaign(source: sa.Connection, target: sa.Connection) -> None:
    """Replace all of the target's rows. Ids are kept, and none that the source has used is given out again."""
    schema = sa.MetaData()
    schema.reflect(source if source.dialect.name == "sqlite" else target)
    tables = [table for table in schema.sorted_tables if table.name != "alembic_version"]
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        # JSON travels as its text, which keeps a NULL apart from a null.
        is_json = {column.name: isinstance(column.type, sa.JSON) for column in table.c}
        query = sa.select(*(sa.cast(c, sa.Text).label(c.name) if is_json[c.name] else c for c in table.c))
        untyped = sa.table(table.name, *map(sa.column, is_json))
        for rows in source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings().partitions():
            target.execute(untyped.insert(), [dict(row) for row in rows])
        if "id" in table.c and (last := _last_id(source, table.name)):
            _set_last_id(target, table.name, last)


def _last_id(connection: sa.Connection, table: str) -> Any:
    query = (
        "SELECT seq FROM sqlite_sequence WHERE name = :table"
        if connection.dialect.name == "sqlite"
        else "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:table, 'id') AS regclass))"
    )
    return connection.scalar(sa.text(query), {"table": table})


def _set_last_id(connection: sa.Connection, table: str, last: int) -> None:
    statements = (
        [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence VALUES (:table, :last)",
        ]
        if connection.dialect.name == "sqlite"
        else ["SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"]
    )
    for statement in statements:
        connection.execute(sa.text(statement), {"table": table, "last": last})
