"""A campaign folder's settings and database, and the models, judges and rules that names stand for."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gadfly.domain.application import Application
from gadfly.domain.errors import SettingsError
from gadfly.domain.hosts import Hosts
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Rule
from gadfly.domain.runs import Run
from gadfly.domain.settings import Settings, load_settings, override
from gadfly.domain.settings.models import VARIABLE
from gadfly.formats.backup_zip import DATABASE, DATABASE_FILES, is_campaigns
from gadfly.formats.paths import CACHE, expanded
from gadfly.judges.registry import JudgeChoice, JudgeRegistry
from gadfly.models.functions import has_name
from gadfly.models.identifier import languages_among
from gadfly.models.keys import Keys
from gadfly.models.registry import Loaded, ModelRegistry
from gadfly.models.retrieval import Search
from gadfly.policy.rules import checked_rule, find_rule, rulebook
from gadfly.store import dialogues, runs
from gadfly.store.database import Database

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from gadfly.models.embedding import Embedder

RuleChoice = str | Rule | Sequence[str | Rule]

_UNNAMED = "judge_is_an_object"


class Workspace:
    """What every part of the Python API works on. The folder is made when something is first stored."""

    def __init__(self, folder: Path, notify: Notify) -> None:
        if folder.exists() and not folder.is_dir():
            raise SettingsError(f"{folder} is a file. Name a folder for the campaign.")
        self.folder = folder
        self.notify = notify
        self.settings = load_settings(folder / "gadfly.toml")
        self.application_flags: Mapping[str, Any] = {}
        self.hosts: Hosts | None = None
        self._loaded = Loaded()
        self._databases: dict[str | None, Database] = {}
        # What Python code has passed as objects, which no file can name.
        self._passed_rules: dict[str, Rule] = {}
        self._passed_judges: dict[int, JudgeChoice] = {}

    def current(self, application_flags: Mapping[str, Any] | None = None) -> "Workspace":
        """For one piece of work: gadfly.toml as it is now, endpoints opened afresh, and a meter of its own."""
        return self.with_settings(load_settings(self.folder / "gadfly.toml"), application_flags)

    def with_settings(
        self, settings: Settings, application_flags: Mapping[str, Any] | None = None
    ) -> "Workspace":
        twin = copy.copy(self)
        twin.settings = settings
        twin.application_flags = application_flags or {}
        if application_flags:
            table = override(twin.settings.application, **application_flags)
            twin.settings = twin.settings.model_copy(update={"application": table})
        for name in ("models", "judges", "rules", "application", "holds_other_languages"):
            vars(twin).pop(name, None)
        return twin

    @property
    def database(self) -> Database:
        if (url := self.settings.database.url) not in self._databases:
            path = self.path(DATABASE)
            had_file = path.exists()
            filled = url and Keys(os.environ).fill(url, in_url=not VARIABLE.fullmatch(url))
            self._databases[url] = Database(path, filled)
            if url and had_file:
                self.notify(f"The campaign has moved to PostgreSQL. Its old file is {path}.moved.*.bak.")
        return self._databases[url]

    @property
    def has_database(self) -> bool:
        return bool(self.settings.database.url) or (self.folder / DATABASE).exists()

    @cached_property
    def models(self) -> ModelRegistry:
        models = ModelRegistry(self.folder, self.settings, self.notify, self._loaded)
        models.hosts = self.hosts
        models.searcher = self._search_for
        return models

    def _search_for(self, model: str) -> Search:
        if not (library := self.judges.library()):
            raise SettingsError(f"'{model}' has `retrieve`, but there are no documents. Give --documents.")
        return lambda text, count: [found.passage for found in library.search([text], count)[0]]

    @cached_property
    def judges(self) -> JudgeRegistry:
        return JudgeRegistry(self.folder, self.settings, self.models, self.notify, self.application)

    @cached_property
    def application(self) -> Application | None:
        table = self.settings.application
        if not table.model_fields_set:
            return None
        if not table.documents:
            return Application(table.description, (), table.languages)
        from gadfly.formats.documents.collection import read_documents

        paths = [self.folder / expanded(path) for path in table.documents]
        # A report holds the target's false claims, which must not come back as sources.
        is_own = partial(is_campaigns, self.folder.resolve())
        passages = read_documents(paths, self.folder / CACHE / "passages.json", self.notify, is_own)
        return Application(table.description, passages, table.languages)

    @property
    def embedder(self) -> "Embedder":
        """For stored dialogues."""
        return self.models.embedder(self.holds_other_languages)

    @cached_property
    def holds_other_languages(self) -> bool:
        """Whether more than a stray few questions of any run are in a language beyond English."""
        if not self.has_database:
            return False
        with self.database.read() as connection:
            samples = [dialogues.some_questions(connection, run) for run in runs.every(connection)]
        return any(map(languages_among, samples))

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """For a run's own work, in the application's languages."""
        return self.models.embedder(bool(self.judges.languages))(texts)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return rulebook(self.settings) | self._passed_rules

    def rule(self, choice: str | Rule | None) -> Rule:
        """By default that of [run]. One that is passed as an object is known by its name from then on."""
        if isinstance(choice, Rule):
            self.rules[choice.name] = self._passed_rules[choice.name] = checked_rule(choice)
            return choice
        return find_rule(self.rules, self.settings.run.rule if choice is None else choice)

    def rule_names(self, choice: RuleChoice | None) -> list[str]:
        """The rules that were chosen, each once."""
        chosen = [choice] if isinstance(choice, str | Rule) else choice or ()
        return [*dict.fromkeys(self.rule(one).name for one in chosen)]

    def remember_judge(self, name: str, judge: JudgeChoice) -> None:
        """Keep what a run's judge was told of the application, and the judge itself if no name can find it."""
        with self.database.write() as connection:
            run = runs.get(connection, name)
            settings = {key: value for key, value in run.settings.items() if key != _UNNAMED}
            settings |= {"application": self.application_flags} if self.application_flags else {}
            runs.update(connection, run, settings=settings | ({} if has_name(judge) else {_UNNAMED: True}))
        self._passed_judges[run.id] = judge

    def judge_of(self, run: Run) -> JudgeChoice | None:
        """None if only an imported file names it, since it may be another tool's and is not ours to run."""
        if "scoring" not in run.settings:
            return None
        if not run.settings.get(_UNNAMED):
            return run.judge
        if run.id not in self._passed_judges:
            raise SettingsError(
                f"Run '{run.name}' was judged by an object passed from Python ({run.judge}). "
                "Pass that again, or name a judge with --judge."
            )
        return self._passed_judges[run.id]

    @contextmanager
    def for_run(
        self, ray: str | None, application_flags: Mapping[str, Any] | None = None
    ) -> Iterator["Workspace"]:
        """`current`, with its models and judges on Ray if `ray` or else [ray] has an address."""
        space = self.current(application_flags)
        if not (address := space.settings.ray.address if ray is None else ray):
            yield space
            return
        from gadfly.distributed.joining import connected

        with connected(address):
            from gadfly.distributed.registries import on_workers

            with on_workers(self.folder, space.settings, self.notify, space.application) as registries:
                space.models, space.judges = registries
                space.models.hosts = self.hosts
                space.models.searcher = space._search_for
                yield space

    def runs(self, names: str | Sequence[str] = ()) -> list[Run]:
        """The named runs, or all of them, oldest first."""
        names = [names] if isinstance(names, str) else names
        with self.database.read() as connection:
            return [runs.get(connection, name) for name in dict.fromkeys(names)] or runs.every(connection)

    def stored(self, *names: str) -> list[Run]:
        """Those of the named runs that exist. It makes no database."""
        if not self.has_database:
            return []
        with self.database.read() as connection:
            return [run for name in names if (run := runs.find(connection, name))]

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
        for database in self._databases.values():
            database.close()
        self._loaded = Loaded()
