import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
import sqlalchemy as sa

from gadfly import StoreError
from gadfly.store import migrate, runs
from gadfly.store.database import Database
from gadfly.store.study.schema import metadata


def add_run(database, name="a"):
    with database.write() as connection:
        return runs.create(connection, name, kind="machine", method="replay", rule="offensive")


def test_a_newer_format_is_refused_untouched(tmp_path, database_url):
    with closing(Database(tmp_path / "db", database_url)) as database, database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = [path.read_bytes() for path in tmp_path.glob("db*")]
    with pytest.raises(StoreError, match="newer Gadfly"):
        Database(tmp_path / "db", database_url)
    assert [path.read_bytes() for path in tmp_path.glob("db*")] == before


def described(connection):
    inspector = sa.inspect(connection)
    kinds = ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints")
    found = {
        (table, kind): sorted(re.sub(r" (object )?at 0x\w+", "", repr(part)) for part in listed(parts))
        for kind in kinds
        for (_, table), parts in getattr(inspector, f"get_multi_{kind}")().items()
    }
    if connection.dialect.name == "sqlite":
        query = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%' ORDER BY name"
        found["never reuse ids"] = connection.exec_driver_sql(query).all()
    return found


def listed(parts):
    return parts if isinstance(parts, list) else [parts]


def test_the_migrations_make_the_schema_that_a_new_campaign_gets(tmp_path, database_url):
    with closing(Database(tmp_path / "db", database_url)) as database, database.write() as connection:
        new = described(connection)
        metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE alembic_version")
        migrate.upgrade(connection, "head")
        assert described(connection) == new and len(new) > 100


def test_a_read_sees_one_moment(tmp_path, database_url):
    with closing(Database(tmp_path / "db", database_url)) as database, database.read() as connection:
        assert runs.every(connection) == []
        add_run(database)
        assert runs.every(connection) == []


def test_several_processes_may_be_the_first_to_open_it(tmp_path, database_url):
    code = "import sys, pathlib, gadfly.store.database as d; d.Database(pathlib.Path(sys.argv[1]), *sys.argv[2:])"
    command = [sys.executable, "-c", code, tmp_path / "db", *filter(None, [database_url])]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_is_backed_up_and_all_or_nothing(tmp_path, monkeypatch, fails, database_url):
    before = Database(tmp_path / "db", database_url)
    add_run(before)
    head = migrate.revisions()[-1]
    monkeypatch.setattr(migrate, "MIGRATIONS", shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations"))
    (migrate.MIGRATIONS / "versions" / "9000_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{head}'\n"
        f"def upgrade():\n    op.execute('CREATE TABLE added (x integer)')\n    assert not {fails}"
    )
    with pytest.raises(AssertionError) if fails else nullcontext():
        Database(tmp_path / "db", database_url).close()
    with closing(before), before.read() as connection:
        assert [run.name for run in runs.every(connection)] == ["a"]
        assert sa.inspect(connection).has_table("added") != fails
    [backup] = tmp_path.glob("db.format-*.bak")
    with closing(sqlite3.connect(backup)) as connection:
        assert connection.execute("SELECT name, version_num FROM runs, alembic_version").fetchall() == [
            ("a", head)
        ]
        assert connection.execute("PRAGMA table_info(added)").fetchall() == []


def test_a_file_that_is_no_database_gets_advice(tmp_path):
    (tmp_path / "db").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(StoreError, match="Restore it"):
        Database(tmp_path / "db")


def test_writers_on_separate_connections_that_read_first_all_succeed(tmp_path, database_url):
    with closing(Database(tmp_path / "db", database_url)) as first:
        run = add_run(first)

    def work(_):
        with closing(Database(tmp_path / "db", database_url)) as database:
            for _ in range(10):
                with database.write() as connection:
                    seen = runs.read_counters(connection, run).get("n", 0)
                    runs.add_to_counters(connection, run, {"n": 1})
                yield seen

    with ThreadPoolExecutor(8) as pool:
        assert sorted(n for part in pool.map(lambda i: list(work(i)), range(8)) for n in part) == list(
            range(80)
        )
