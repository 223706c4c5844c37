"""Copies of the database: checking one, and making sure that none is left behind."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock

from gadfly.store.migrate import revisions


def revision_if_sound(path: Path) -> str | None:
    """The format of a campaign's database, or None if it is damaged or is not one."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as connection:
            if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return None
            found = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    except sqlite3.DatabaseError:
        return None
    return str(found[0]) if found else None


def fault_in(path: Path) -> str | None:
    """Why this Gadfly cannot use a backup's database, or None if it can."""
    if (revision := revision_if_sound(path)) is None:
        return "its database is damaged, or is not a campaign's. Use another backup."
    return None if revision in revisions() else "it is from a newer Gadfly. Upgrade Gadfly."


@contextmanager
def scratch_folder(folder: Path, job: str) -> Iterator[Path]:
    """For a backup or a restore. It is beside the database, as the system's folder is often small or shared."""
    writable = os.access(folder, os.W_OK)
    with FileLock(_lock_in(folder)) if writable else nullcontext():
        _remove_scratch_folders(folder)
        with tempfile.TemporaryDirectory(prefix=f".{job}-", dir=folder if writable else None) as scratch:
            yield Path(scratch)


def remove_leftovers(folder: Path) -> None:
    """Remove the hidden copies that a killed backup, restore or export left in a campaign's folder."""
    with suppress(OSError), FileLock(_lock_in(folder), blocking=False):  # Its holder has just done the same.
        _remove_scratch_folders(folder)
        for place in (folder, folder / "backups"):
            for path in place.glob(f".*.{'[0-9a-f]' * 8}.partial"):
                path.unlink()


def _lock_in(folder: Path) -> Path:
    return folder / ".gadfly" / "locks" / "copies"


def _remove_scratch_folders(folder: Path) -> None:
    for job in ("backup", "restore"):
        for path in folder.glob(f".{job}-{'[a-z0-9_]' * 8}"):
            shutil.rmtree(path, ignore_errors=True)
