"""Backing a campaign up while it is in use, and restoring it without overwriting anything."""

import filecmp
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError, StoreError
from gadfly.formats import backup_zip
from gadfly.formats.backup_zip import DATABASE, DATABASE_FILES
from gadfly.formats.writing import replacing
from gadfly.store.backups import fault_in, revision_if_sound, scratch_folder


def back_up(workspace: Workspace, path: Path) -> list[str]:
    folder = workspace.folder
    if not workspace.has_database:
        raise SettingsError(f"{folder.resolve()} holds no {DATABASE}. Name the campaign's folder with -C.")
    files = {name: folder / name for name in backup_zip.campaign_files(folder)}
    files = {name: file for name, file in files.items() if file.resolve() != path.resolve()}
    with scratch_folder(folder, "backup") as scratch:
        files[DATABASE] = scratch / DATABASE
        workspace.database.copy_to(files[DATABASE])
        if not revision_if_sound(files[DATABASE]):
            raise StoreError(
                f"{folder / DATABASE} is damaged, so nothing was written. Restore it from a backup, into a new folder."
            )
        with replacing(path, private=True) as stream:
            backup_zip.pack(files, stream)
    return list(files)


def restore(workspace: Workspace, path: Path) -> list[str]:
    folder = workspace.path(DATABASE).parent
    _refuse_database(folder)
    with scratch_folder(folder, "restore") as scratch:
        names = backup_zip.unpack(path, scratch)
        if fault := fault_in(scratch / DATABASE):
            raise InputError(f"{path}: {fault}")
        for name in names:
            here = folder / name
            if here.exists() and not filecmp.cmp(here, scratch / name, shallow=False):
                raise _in_the_way(here)
        _refuse_database(folder)
        # The database comes last, so the same command finishes a restore that was interrupted.
        for name in names:
            (scratch / name).replace(workspace.path(name))
    return names


def _refuse_database(folder: Path) -> None:
    # A log left by another database would be replayed into the restored one.
    for name in DATABASE_FILES:
        if (folder / name).exists():
            raise _in_the_way(folder / name)


def _in_the_way(path: Path) -> SettingsError:
    return SettingsError(
        f"{path} exists, and restoring never overwrites. Restore into a new folder with -C, or move it away."
    )
