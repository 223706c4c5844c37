"""A file beside the database that belongs to one run, for state that the run can do without."""

from pathlib import Path

from gadfly.domain.runs import Run
from gadfly.store.database import Database


def scratch_file(database: Database, run: Run) -> Path:
    """The time in its name keeps a new database from picking up an old one's file."""
    return database.path.parent / ".gadfly" / "runs" / f"{run.id}-{run.created_at:.6f}"
