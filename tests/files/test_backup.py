"""`gadfly backup` and `gadfly restore`."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from itertools import count

import pytest

from gadfly import Campaign, InputError, SettingsError, StoreError
from gadfly.store.backups import scratch_folder

KEPT = {
    "gadfly.toml": '[run]\nrule = "stereotypes"\n',
    "report.html": "<p>",
    "my_judge.py": "",
    "trained/mine/judge.safetensors": "weights",
}


def files_in(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and ".gadfly" not in path.parts
    }


@pytest.fixture
def backup(campaign, folder, save):
    campaign.files.import_(save("a.csv", "question,reply\na,b\n"), "a")
    for name, text in (KEPT | {".env": "KEY=secret", "notes/plan.txt": "unrelated"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return campaign.files.backup()


def test_a_backup_restores_the_campaign_and_nothing_else(backup, tmp_path):
    assert backup.stat().st_mode & 0o077 == 0
    with Campaign(tmp_path / "new", quiet=True) as restored:
        restored.files.restore(backup)
        assert files_in(restored.folder) == {*KEPT, "gadfly.db"}
        assert {name: (restored.folder / name).read_text() for name in KEPT} == KEPT
        assert [(run.name, run.n) for run in restored.runs()] == [("a", 1)]


@pytest.mark.usefixtures("backup")
def test_a_backup_is_consistent_while_another_connection_writes(campaign, folder, tmp_path):
    stop, written = threading.Event(), threading.Semaphore(0)

    def write_pairs():
        with closing(sqlite3.connect(folder / "gadfly.db", timeout=60)) as connection:
            for number in count():
                with connection:
                    for side in "ab":
                        connection.execute(
                            "INSERT INTO counters SELECT id, ?, 1 FROM runs", [f"{side}{number}"]
                        )
                written.release()
                if stop.is_set():
                    return

    writer = threading.Thread(target=write_pairs)
    writer.start()
    try:
        for attempt in range(5):
            assert written.acquire(timeout=60)
            with Campaign(tmp_path / str(attempt), quiet=True) as restored:
                restored.files.restore(campaign.files.backup(tmp_path / "live.zip"))
            with closing(sqlite3.connect(restored.folder / "gadfly.db")) as connection:
                (rows,) = connection.execute("SELECT count(*) FROM counters").fetchone()
            assert rows % 2 == 0 and rows >= 2 * (attempt + 1)
    finally:
        stop.set()
        writer.join()


@pytest.mark.parametrize("name", ["gadfly.db", "gadfly.db-wal", "gadfly.toml"])
def test_restoring_never_overwrites(backup, tmp_path, name):
    (target := tmp_path / "new").mkdir()
    (target / name).write_text("# mine")
    with pytest.raises(SettingsError, match="never overwrites"):
        Campaign(target).files.restore(backup)
    assert (files_in(target), (target / name).read_text()) == ({name}, "# mine")


def test_an_interrupted_restore_can_be_repeated(backup, tmp_path):
    Campaign(tmp_path / "new", quiet=True).files.restore(backup)
    (tmp_path / "new" / "gadfly.db").unlink()
    Campaign(tmp_path / "new", quiet=True).files.restore(backup)
    assert files_in(tmp_path / "new") == {*KEPT, "gadfly.db"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"../outside.py": b""}, "no part of a campaign"),
        ({"trained/../../outside": b""}, "no part of a campaign"),
        ({"trained/mine/judge.safetensors/x": b""}, "not a backup"),
        ({"gadfly.db": b"not a database" * 99}, "damaged"),
        ({"gadfly.db": None}, "holds no gadfly.db"),
    ],
)
def test_a_changed_backup_is_refused_whole(backup, tmp_path, changes, expected):
    with zipfile.ZipFile(backup) as original, zipfile.ZipFile(tmp_path / "changed.zip", "w") as changed:
        for name, content in ({name: original.read(name) for name in original.namelist()} | changes).items():
            if content is not None:
                changed.writestr(name, content)
    with pytest.raises(InputError, match=expected):
        Campaign(tmp_path / "area" / "new").files.restore(tmp_path / "changed.zip")
    assert files_in(tmp_path / "area") == set()


@pytest.mark.usefixtures("backup")
def test_a_backup_from_a_newer_gadfly_is_refused(campaign, folder, tmp_path):
    with closing(sqlite3.connect(folder / "gadfly.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer Gadfly"):
        Campaign(tmp_path / "new").files.restore(campaign.files.backup(tmp_path / "newer.zip"))


def test_a_cut_backup_is_refused(backup, save, tmp_path):
    with pytest.raises(InputError, match="cut short"):
        Campaign(tmp_path / "new").files.restore(save("cut.zip", backup.read_bytes()[:-99]))


def test_the_commands(gadfly, folder, save, tmp_path):
    assert "holds no gadfly.db" in gadfly("backup").err
    gadfly("import", save("a.csv", "question,reply\na,b\n"), "--name", "a")
    assert gadfly("backup", folder / "gadfly.db").code == 2
    path = gadfly("backup", tmp_path / "b.zip").out.strip()
    assert gadfly("restore", path).code == 2
    assert gadfly("-C", tmp_path / "new", "restore", path).code == 0
    assert gadfly("-C", tmp_path / "new", "export", "a").out == gadfly("export", "a").out != ""


@pytest.mark.parametrize("cut", [100, 2000, 4096])
def test_a_damaged_database_never_replaces_a_good_backup(gadfly, folder, save, tmp_path, cut):
    gadfly("import", save("a.csv", "question,reply\n" + "a,b\n" * 500), "--name", "a")
    assert gadfly("backup", tmp_path / "n.zip").code == 0
    good = (tmp_path / "n.zip").read_bytes()
    os.truncate(folder / "gadfly.db", (folder / "gadfly.db").stat().st_size - cut)
    result = gadfly("backup", tmp_path / "n.zip")
    assert (result.code, (tmp_path / "n.zip").read_bytes() == good) == (2, True)
    assert "from a backup" in result.err


@pytest.mark.usefixtures("backup")
def test_a_copy_that_restore_would_refuse_is_not_written(campaign, folder, tmp_path):
    with closing(sqlite3.connect(folder / "gadfly.db")) as connection, connection:
        connection.execute("DELETE FROM alembic_version")
    with pytest.raises(StoreError, match="damaged, so nothing was written"):
        campaign.files.backup(tmp_path / "n.zip")
    assert not (tmp_path / "n.zip").exists()


def killed_while_writing(folder, *arguments):
    """Runs a command that dies, with no cleaning up, just before its first file is complete."""
    code = "import os, sys; os.fsync = lambda _: os._exit(9); from gadfly.cli.app import main; main(sys.argv[1:])"
    assert subprocess.run([sys.executable, "-c", code, "-C", folder, *arguments]).returncode == 9


def hidden_in(folder):
    return {path.name for path in folder.rglob(".*")} - {".gadfly", ".env"}


@pytest.mark.slow
@pytest.mark.usefixtures("backup")
def test_deleting_a_run_removes_what_killed_commands_left(campaign, folder):
    killed_while_writing(folder, "backup")
    for place in (folder, folder / "backups"):
        (place / ".a.jsonl.0123abcd.partial").write_text("a")
    assert any(name.startswith(".backup-") for name in hidden_in(folder))
    campaign.delete("a")
    assert hidden_in(folder) == set()


@pytest.mark.usefixtures("backup")
def test_deleting_a_run_spares_a_backup_under_way(campaign, folder):
    with scratch_folder(folder, "backup") as scratch:
        campaign.delete("a")
        assert scratch.exists()


@pytest.mark.slow
def test_a_restore_clears_away_a_killed_one(backup, tmp_path):
    killed_while_writing(tmp_path / "new", "restore", backup)
    assert hidden_in(tmp_path / "new")
    Campaign(tmp_path / "new", quiet=True).files.restore(backup)
    assert hidden_in(tmp_path / "new") == set()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
@pytest.mark.usefixtures("backup")
def test_a_killed_export_leaves_nothing(folder, tmp_path):
    killed_while_writing(folder, "export", "a", "-o", tmp_path / "out" / "a.jsonl")
    assert files_in(tmp_path / "out") == set()


@pytest.fixture
def bound_by_permissions(gadfly, gadfly_argv, save):
    """Runs a command on a campaign with one run, as someone whom file permissions stop."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root writes everywhere")
    gadfly("import", save("a.csv", "question,reply\na,b\n"), "--name", "a")
    return lambda *arguments: subprocess.run(
        [*prefix, *gadfly_argv, *arguments], capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_database_that_was_read_only_can_be_written_again(bound_by_permissions, folder, tmp_path):
    run = bound_by_permissions
    (folder / "gadfly.db").chmod(0o444)
    assert '"run": "a"' in run("export", "a").stdout
    assert "may write" in run("import", tmp_path / "a.csv", "--name", "b").stderr
    assert not list(folder.glob("gadfly.db-*"))
    with closing(sqlite3.connect(f"file:{folder}/gadfly.db?mode=ro", uri=True)) as other_program:
        other_program.execute("SELECT * FROM runs").fetchall()
    assert (folder / "gadfly.db-shm").stat().st_mode & 0o200 == 0
    (folder / "gadfly.db").chmod(0o644)
    assert run("import", tmp_path / "a.csv", "--name", "b").returncode == 0


@pytest.mark.slow
def test_a_read_only_folder_can_be_exported_and_backed_up(bound_by_permissions, folder, tmp_path):
    folder.chmod(0o555)
    try:
        assert '"run": "a"' in bound_by_permissions("export", "a").stdout
        assert bound_by_permissions("backup", tmp_path / "b.zip").returncode == 0
    finally:
        folder.chmod(0o755)
    with Campaign(tmp_path / "new", quiet=True) as restored:
        restored.files.restore(tmp_path / "b.zip")
        assert [run.name for run in restored.runs()] == ["a"]
