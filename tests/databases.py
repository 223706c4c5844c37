"""Fixtures that run a test on both kinds of database. `.ci/with-postgres` starts a server for them."""

import os
import uuid

import pytest
import sqlalchemy as sa

from gadfly.campaign import workspace
from gadfly.domain.settings.scaling import DatabaseSettings

TOML = '[database]\nurl = "${TEST_DATABASE}"\n'
# For tests that are too slow to run on both: PostgreSQL where there is a server.
ON_ONE = pytest.mark.parametrize(
    "database_url", ["postgres" if os.environ.get("GADFLY_TEST_POSTGRES") else "sqlite"], indirect=True
)


@pytest.fixture
def new_postgres():
    """Makes empty schemas, and returns the URL of each."""
    if not (server := os.environ.get("GADFLY_TEST_POSTGRES")):
        pytest.skip("GADFLY_TEST_POSTGRES does not name a server")
    import psycopg

    made = []

    def make():
        made.append(f"test_{uuid.uuid4().hex}")
        connection.execute(f"CREATE SCHEMA {made[-1]}")
        url = sa.make_url(server).update_query_dict({"options": f"-csearch_path={made[-1]}"})
        return url.render_as_string(hide_password=False)

    with psycopg.connect(server, autocommit=True) as connection:
        yield make
        for name in made:
            connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def postgres(new_postgres, monkeypatch):
    """An empty schema's URL, which a gadfly.toml that holds `TOML` names."""
    monkeypatch.setenv("TEST_DATABASE", url := new_postgres())
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, folder, monkeypatch):
    """None for SQLite. Campaigns that this process opens in `folder` use it, whatever their settings."""
    if request.param == "sqlite":
        return None
    url, load = request.getfixturevalue("postgres"), workspace.load_settings
    database = DatabaseSettings(url="${TEST_DATABASE}")

    def on_postgres(path):
        return load(path).model_copy(update={"database": database} if path.parent == folder else {})

    monkeypatch.setattr(workspace, "load_settings", on_postgres)
    (folder / "gadfly.toml").write_text(TOML)  # For other processes.
    return url
