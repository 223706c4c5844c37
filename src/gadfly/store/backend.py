"""What differs between the kinds of database."""

from contextlib import AbstractContextManager
from typing import Literal, Protocol

import sqlalchemy as sa

# A `shared` write may run beside other shared ones. An `exclusive` one runs beside no other write.
Mode = Literal["read", "shared", "exclusive"]

WAIT_SECONDS = 60
FREE_SPACE = "Free some disk space, then run the same command again; nothing stored is lost."
BUSY = "Another process is writing to it; try again when that has finished."


class Backend(Protocol):
    name: str
    """How messages call the database. It holds no password."""
    engine: sa.Engine

    def transaction(self, mode: Mode) -> AbstractContextManager[sa.Connection]: ...

    def lock(self, name: str) -> AbstractContextManager[bool]:
        """Take a lock that a killed process frees at once, and say whether it was free."""

    def explain(self, error: sa.exc.DBAPIError) -> str | None:
        """The cause and the fix, unless the fault is Gadfly's."""

    def scrub(self) -> None:
        """Have what was just erased leave the disk, as far as that can be asked for."""
