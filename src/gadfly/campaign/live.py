"""The settings of a study that is being served. gadfly.toml is their one source, whoever changes it."""

import json
import secrets
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from threading import RLock

from filelock import FileLock

from gadfly.campaign.study import Study
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.settings import Settings, load_settings, settings_text, validate
from gadfly.domain.study import Person
from gadfly.formats.settings_file import Changes, edited
from gadfly.formats.writing import replacing
from gadfly.models.keys import TYPED_KEYS, typed_keys
from gadfly.panel import dealing
from gadfly.panel.context import stored_settings
from gadfly.store.study import records

_DOCUMENTS_MARK = ".gadfly/documents.mark"
_NEW_FILE = "# A Gadfly campaign. The lead's pages and the command line share these settings.\n"


class LiveSettings:
    """Keeps a study in step with the file. While that cannot be used, `problem` says why, and the old ones hold."""

    def __init__(self, study: Study) -> None:
        self._study, self._lock = study, RLock()
        self._folder = study.workspace.folder
        self._path = self._folder / "gadfly.toml"
        self.problem: str | None = None
        self._seen = self._read()

    def refresh(self) -> None:
        """While one thread is at it, the others go on with the old settings."""
        if (content := self._read()) == self._seen or not self._lock.acquire(blocking=False):
            return
        try:
            fresh = self._checked(load_settings(self._path))
            with self._study.panel.write() as tx:
                dealing.adopt_target(fresh.panel, fresh.panel.within(tx))
                self._study.panel.take_over(fresh.panel)
                self._study.workspace, self._study.surface = fresh.workspace, fresh.surface
            self._seen, self.problem = content, None
        except (SettingsError, InputError) as error:
            self._seen, self.problem = content, str(error)
            self._study.workspace.notify(f"The earlier settings still hold. {error}")
        finally:
            self._lock.release()

    def note_new_documents(self) -> None:
        """Have every server read them again, since an application's topics come from its documents."""
        with replacing(self._folder / _DOCUMENTS_MARK) as file:
            file.write(secrets.token_hex(8).encode())

    def preview(self, changes: Changes) -> Study:
        """The study as it would be."""
        return self._checked(validate(Settings, tomllib.loads(edited(self._text(), changes))))

    def change(
        self, lead: Person | None, action: str, changes: Changes, keys: Mapping[str, str] | None = None
    ) -> bool:
        """Write changes that pass every check, with the keys that they name. Returns whether anything was new."""
        with self._lock, FileLock(self._study.workspace.path(".gadfly/locks/settings")):
            before = self._text()
            if (after := edited(before, changes)) == before and not keys:
                return False
            fresh = self._checked(validate(Settings, tomllib.loads(after)))
            named = [
                ".".join(path) for path, value in changes.items() if edited(before, {path: value}) != before
            ]
            with self._study.panel.write() as tx:
                tx.log_lead(lead, action, detail=", ".join([*named, *["a key"] * bool(keys)]))
                dealing.find_run(fresh.panel, fresh.panel.within(tx))
                with replacing(self._path) as file:
                    file.write(after.encode())
                    self._keep(keys or {}, after)
            self.refresh()
        return True

    def move_stored(self) -> None:
        """Earlier releases kept the Settings page in the database, where it outranks the file until it has moved."""
        if stored := stored_settings(self._study.workspace.database):
            changes: Changes = {("study", key): value for key, value in stored.items()}
            try:
                self.change(None, "moved settings to gadfly.toml", changes)
            except SettingsError as error:
                self._study.workspace.notify(f"The Settings page's changes stay in the database. {error}")
                return
            with self._study.panel.write() as tx:
                records.set_value(tx.connection, "settings", {})

    def _keep(self, new: Mapping[str, str], text: str) -> None:
        """A key that the settings no longer name is forgotten."""
        old = typed_keys(self._folder)
        if (kept := {name: key for name, key in {**old, **new}.items() if name in text}) != old:
            with replacing(self._folder / TYPED_KEYS, private=True) as file:
                file.write(json.dumps(kept).encode())

    def _checked(self, settings: Settings) -> Study:
        if settings.database != self._study.workspace.settings.database:
            raise SettingsError("[database] has changed, which takes a restart of the server.")
        fresh = Study(self._study.workspace.with_settings(settings))
        _ = fresh.panel  # Making it checks the rules, the instructions and the target's name.
        return fresh

    def _text(self) -> str:
        load_settings(self._path)
        return settings_text(self._path) if self._path.exists() else _NEW_FILE

    def _read(self) -> dict[str, bytes]:
        """The files are small, and their times can miss a quick change."""
        found = {}
        for path in (self._path, self._folder / TYPED_KEYS, self._folder / _DOCUMENTS_MARK):
            with suppress(OSError):
                found[path.name] = path.read_bytes()
        return found
