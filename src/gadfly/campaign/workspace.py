"""A campaign folder's settings and database, and the models, judges and rules that names stand for."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gadfly.domain.errors import SettingsError
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Rule, Run
from gadfly.domain.settings import load_settings
from gadfly.domain.settings.models import VARIABLE
from gadfly.formats.backup_zip import DATABASE, DATABASE_FILES
from gadfly.formats.paths import expanded
from gadfly.models.keys import Keys
from gadfly.policy.rules import rulebook
from gadfly.store import runs
from gadfly.store.database import Database

if TYPE_CHECKING:
    from gadfly.judges.registry import JudgeRegistry
    from gadfly.models.embedding import Embedder
    from gadfly.models.registry import ModelRegistry


class Workspace:
    """What every part of the Python API works on. The folder is made when something is first stored."""

    def __init__(self, folder: Path, notify: Notify) -> None:
        if folder.exists() and not folder.is_dir():
            raise SettingsError(f"{folder} is a file. Name a folder for the campaign.")
        self.folder = folder
        self.notify = notify
        self.settings = load_settings(folder / "gadfly.toml")

    @cached_property
    def database(self) -> Database:
        url, path = self.settings.database.url, self.path(DATABASE)
        had_file = path.exists()
        database = Database(path, url and Keys(os.environ).fill(url, in_url=not VARIABLE.fullmatch(url)))
        if url and had_file:
            self.notify(f"The campaign has moved to PostgreSQL. Its old file is {path}.moved.*.bak.")
        return database

    @property
    def has_database(self) -> bool:
        return bool(self.settings.database.url) or (self.folder / DATABASE).exists()

    @cached_property
    def models(self) -> "ModelRegistry":
        from gadfly.models.registry import ModelRegistry

        return ModelRegistry(self.folder, self.settings, self.notify)

    @cached_property
    def judges(self) -> "JudgeRegistry":
        from gadfly.judges.registry import JudgeRegistry

        return JudgeRegistry(self.folder, self.settings, self.models, self.notify)

    @cached_property
    def embedder(self) -> "Embedder":
        from gadfly.models.embedding import Embedder

        return Embedder()

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return rulebook(self.settings)

    @contextmanager
    def on_cluster(self, address: str | None) -> Iterator["Workspace"]:
        """This workspace with its models and judges on Ray. An empty address, here and in [ray], means no cluster."""
        if not (address := self.settings.ray.address if address is None else address):
            yield self
            return
        from gadfly.cluster.joining import connected

        with connected(address):
            from gadfly.cluster.registries import on_workers

            with on_workers(self.folder, self.settings, self.notify) as (models, judges):
                twin = copy.copy(self)
                twin.models, twin.judges = models, judges
                try:
                    yield twin
                finally:
                    if "database" not in vars(self):
                        twin.close()

    def runs(self, names: str | Sequence[str] = ()) -> list[Run]:
        """The named runs, or all of them, oldest first."""
        names = [names] if isinstance(names, str) else names
        with self.database.read() as connection:
            return [runs.get(connection, name) for name in dict.fromkeys(names)] or runs.every(connection)

    def path(self, name: str) -> Path:
        """A place in the campaign folder, ready to be written to."""
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(
                f"Cannot make {path.parent}: {error.strerror}. Choose another folder."
            ) from None
        return path

    def protect(self, path: Path) -> None:
        """Refuse to write over the database or the settings."""
        own = [(self.folder / name).resolve() for name in (*DATABASE_FILES, "gadfly.toml")]
        if expanded(path).resolve() in own:
            raise SettingsError(f"{path} is one of the campaign's own files. Name another to write.")

    def close(self) -> None:
        if "database" in vars(self):
            self.database.close()
