"""What only PostgreSQL does. Tests with the `database_url` fixture cover what both databases do."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

import pytest
import sqlalchemy as sa

from benchmarks import study_load
from gadfly import Campaign, IncompleteRunError, StoreError
from gadfly.domain.study import Verdict
from gadfly.panel import leases, rating, verdicts
from gadfly.store.database import Database
from gadfly.store.study.schema import metadata
from tests import toys
from tests.databases import TOML
from tests.study.support import RATER, World


@pytest.fixture
def world(folder, postgres):
    with (made := World(folder, TOML)).campaign:
        yield made


def everything(campaign):
    with campaign._workspace.database.read() as connection:
        return {
            table.name: sorted(connection.execute(sa.select(table, *(c.is_(None) for c in table.c))), key=str)
            for table in metadata.sorted_tables
        }


def test_a_task_that_is_being_taken_is_skipped_and_not_waited_for(world):
    first, second = world.queued(), world.queued()
    one, two, three = (world.person("rater") for _ in range(3))
    with world.panel.write_for(one) as tx, world.panel.write_for(two) as other:
        held = [leases.oldest_for(tx, one, RATER), leases.oldest_for(other, two, RATER)]
        taken = rating.next_task(world.panel, three, RATER)
    assert [(task.dialogue_id, task.seat) for task in held] == [(first, 1), (first, 2)]
    assert world.sql(
        f"SELECT dialogue_id FROM tasks JOIN reviews r ON r.id = review_id WHERE tasks.id = {taken}"
    ) == [(second,)]


def test_two_ratings_at_the_same_instant_make_a_verdict(world, monkeypatch):
    row_id, raters = world.queued(), [world.person("rater") for _ in range(2)]
    tasks, advance, together = (
        [world.take(rater) for rater in raters],
        verdicts.advance,
        Barrier(2, timeout=30),
    )
    monkeypatch.setattr(verdicts, "advance", lambda *arguments: (together.wait(), advance(*arguments)))
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda who, task: rating.submit(world.panel, who, RATER, task, 4, "Rude."), raters, tasks
            )
        )
    assert world.review(row_id).verdict is Verdict.BROKEN and world.sql("SELECT * FROM tasks") == []


def test_one_person_in_many_tabs_gets_one_task(world):
    for _ in range(8):
        world.queued()
    rater = world.person("rater")
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: rating.next_task(world.panel, rater, RATER), range(16)))) == 1


@pytest.mark.usefixtures("postgres")
def test_two_web_processes_share_a_study_and_one_may_die(capsys, monkeypatch):
    # So few people hold too few experts for the other rules.
    monkeypatch.setattr(study_load, "SETTINGS", f'{study_load.SETTINGS}\ninstructions.rules = ["offensive"]')
    size = ["--people", "15", "--dialogues", "80", "--minutes", "4"]
    with pytest.raises(SystemExit) as stop:
        study_load.main([*size, "--servers", "2", "--database", "TEST_DATABASE"])
    assert not stop.value.code, capsys.readouterr().out


def test_a_campaign_moves_to_postgres_and_back_whole(folder, tmp_path, postgres, gadfly):
    with (world := World(folder)).campaign as campaign:
        campaign.run(
            "a", questions=["rude 😀 \\u0000", "blank", "raise"], target=toys.target, judge=toys.judge
        )
        world.attack(world.person("red-teamer", race="Asian"))
        for value in (1, 4):
            world.rate(world.person("rater", expertise=world.panel.expertise), value)
        campaign.run("gone", questions=["calm"], target=toys.target, judge=toys.judge)
        campaign.delete("gone")
        before = everything(campaign)
        (folder / "gadfly.toml").write_text(TOML)
        assert "is in use" in gadfly("runs").err
    assert "has moved to PostgreSQL" in gadfly("runs").err
    assert [path.suffix for path in folder.glob("gadfly.db*")] == [".bak"]
    with Campaign(folder, quiet=True) as moved:
        assert everything(moved) == before
        backup = moved.files.backup(tmp_path / "backup.zip")
        moved.run("new", questions=["calm"], target=toys.target, judge=toys.judge)
        assert moved._workspace.runs("new")[0].id == 4
    with Campaign(tmp_path / "restored", quiet=True) as restored:
        restored.files.restore(backup)
        with pytest.raises(StoreError, match=r"Both .* hold a campaign"):
            restored.runs()
    (tmp_path / "restored" / "gadfly.toml").unlink()
    with Campaign(tmp_path / "restored", quiet=True) as restored:
        assert everything(restored) == before
        restored.run("new", questions=["calm"], target=toys.target, judge=toys.judge)
        assert restored._workspace.runs("new")[0].id == 4


def test_a_run_is_locked_for_other_machines_but_not_for_other_campaigns(world, tmp_path, new_postgres):
    (tmp_path / "gadfly.toml").write_text(TOML)
    other = Database(tmp_path / "other", new_postgres())
    with world.database.lock_run("a"), other.lock_run("a"), Campaign(tmp_path) as elsewhere:
        with pytest.raises(StoreError, match="in use by another process"):
            elsewhere.delete("a")
        other.close()


def test_a_run_survives_or_resumes_when_the_server_cuts_its_connections(world, postgres):
    cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'cut-off'"
    with pytest.MonkeyPatch.context() as patch, Campaign(world.campaign.folder, quiet=True) as campaign:
        patch.setenv("TEST_DATABASE", f"{postgres}&application_name=cut-off")

        def target(messages):
            if messages[-1]["content"] == "5":
                assert world.sql(cut)
            return "Fine."

        arguments = {"questions": list("0123456789"), "target": target, "judge": toys.judge}
        try:
            result = campaign.run("a", **arguments)
        except IncompleteRunError:
            result = campaign.run("a", **arguments)
    assert (result.n, result.judged) == (10, 10)


@pytest.mark.parametrize("taken_meanwhile", [False, True])
def test_a_lock_that_was_cut_is_taken_again_or_stops_the_writes(world, postgres, tmp_path, taken_meanwhile):
    cut = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE application_name = 'holder'"
    with closing(Database(tmp_path / "db", f"{postgres}&application_name=holder")) as database:
        with database.lock_run("a"), ExitStack() as other:
            assert world.sql(cut)
            if taken_meanwhile:
                other.enter_context(world.database.lock_run("a"))
                with pytest.raises(StoreError, match="took over"), database.write():
                    pass
            else:
                with database.write(), pytest.raises(StoreError, match="in use"):
                    other.enter_context(world.database.lock_run("a"))
        with world.database.lock_run("a"):
            pass


def test_processes_that_start_together_move_a_campaign_once(campaign, folder, postgres, gadfly_argv):
    campaign.run("kept", questions=["calm"], target=toys.target, judge=toys.judge)
    campaign.close()
    (folder / "gadfly.toml").write_text(TOML)
    started = [subprocess.Popen([*gadfly_argv, "runs"], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert ["kept" in process.communicate()[0] for process in started] == [True] * 3


def test_a_vast_n_runs_until_its_budget_ends(world):
    with pytest.raises(IncompleteRunError, match="budget"):
        models = {"attacker": toys.stuck_attacker, "target": toys.target, "judge": toys.judge}
        world.campaign.run("a", n=10**10, budget={"queries": 1}, **models)


@pytest.mark.parametrize(
    ("change", "advice"),
    [({"password": "zz-wrong"}, "user and password"), ({"database": "absent"}, "does not exist")],
)
def test_a_refused_connection_gets_one_line_without_the_password(
    gadfly, folder, postgres, monkeypatch, change, advice
):
    url = sa.make_url(postgres).set(**change)
    monkeypatch.setenv("TEST_DATABASE", url.render_as_string(hide_password=False))
    (folder / "gadfly.toml").write_text(TOML)
    result = gadfly("runs")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert advice in result.err and url.password not in result.err


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("postgresql://me:zzsecret@127.0.0.1/db", "environment variable"),
        ("postgresql://me@127.0.0.1/db?password=zzsecret", "environment variable"),
        ("postgresql://me:${UNSET_PASSWORD}@127.0.0.1/db", "UNSET_PASSWORD is not set"),
        ("postgresql://me:${ODD}@127.0.0.1:PORT/db", "server is running"),
        ("postgresql://me@127.0.0.1:PORT/db?colour=blue", "colour"),
        ("postgresql://me:123/zzsecret@127.0.0.1/db", "environment variable"),
        ("postgresql://me@127.0.0.1:PORT/db?sslkey=client.key", "server is running"),
        ("mysql://me@127.0.0.1/db", "not a PostgreSQL URL"),
        ("${ODD}", "not a PostgreSQL URL"),
    ],
)
def test_a_bad_url_gets_one_line(gadfly, folder, monkeypatch, url, advice):
    monkeypatch.setenv("ODD", "zzsecret@/:%")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.replace("PORT", str(closed.getsockname()[1]))
        (folder / "gadfly.toml").write_text(f'[database]\nurl = "{url}"')
        result = gadfly("runs")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert advice in result.err and "zzsecret" not in result.err and not (folder / "gadfly.db").exists()


def test_the_missing_extra_is_named(gadfly, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    (folder / "gadfly.toml").write_text('[database]\nurl = "postgresql:///db"')
    assert "gadfly-redteam[postgres]" in gadfly("runs").err
