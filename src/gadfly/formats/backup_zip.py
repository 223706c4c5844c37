"""A backup's ZIP file: what of a campaign folder goes in, and unpacking it without trusting it."""

import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from gadfly.domain.errors import InputError
from gadfly.formats import limits
from gadfly.formats.paths import UPLOADS
from gadfly.formats.rows import shown

DATABASE = "gadfly.db"
DATABASE_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
# The campaign folder is often a repository or a home folder too, so only what belongs to Gadfly is taken.
_TRAINED = "trained"
_PART = r"(?!\.\.?(?:/|$))[^/\\:\x00-\x1f]{1,255}"
_BELONGS = re.compile(rf"gadfly\.toml|report[\w .-]*\.html|\w+\.py|{_TRAINED}(?:/{_PART})+|{UPLOADS}/{_PART}")
_ALREADY_DENSE = (".safetensors", ".npz", ".gz", ".zip")


def campaign_files(folder: Path) -> Iterator[str]:
    """The files to back up besides the database, by their names inside the folder."""
    for path in sorted([*folder.iterdir(), *(folder / _TRAINED).rglob("*"), *(folder / UPLOADS).glob("*")]):
        name = path.relative_to(folder).as_posix()
        if _BELONGS.fullmatch(name) and "/." not in name and path.is_file():
            yield name


def is_campaigns(folder: Path, path: Path) -> bool:
    """Whether a path is the campaign's folder, or one of Gadfly's own in it. Both must be resolved."""
    is_own = path.name in (*DATABASE_FILES, _TRAINED) or bool(_BELONGS.fullmatch(path.name))
    return path == folder or (path.parent == folder and is_own)


def pack(files: Mapping[str, Path], stream: IO[bytes]) -> None:
    with zipfile.ZipFile(
        stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for name, path in files.items():
            archive.write(path, name, zipfile.ZIP_STORED if name.endswith(_ALREADY_DENSE) else None)


def unpack(path: Path, into: Path) -> list[str]:
    """Unpack a backup into an empty folder, and return its files' names, the database last."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.infolist() if not part.is_dir()]
            _check(path, parts, shutil.disk_usage(into).free)
            for part in parts:
                target = into / part.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(part) as packed, target.open("xb") as file:
                    shutil.copyfileobj(packed, file, limits.MIB)
                    file.flush()
                    os.fsync(file.fileno())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, FileExistsError):
        raise InputError(
            f"{path}: this is damaged, cut short or not a backup. Name a file that `gadfly backup` wrote."
        ) from None
    return sorted((part.filename for part in parts), key=lambda name: name == DATABASE)


def _check(path: Path, parts: list[zipfile.ZipInfo], free: int) -> None:
    names = [part.filename for part in parts]
    if DATABASE not in names:
        raise InputError(f"{path}: it holds no {DATABASE}. Name a file that `gadfly backup` wrote.")
    for name in names:
        if name != DATABASE and not _BELONGS.fullmatch(name):
            raise InputError(
                f"{path}: {shown(name)} is no part of a campaign. Use a backup as it was written."
            )
    size = sum(part.file_size for part in parts)
    if size > max(limits.PACKING_RATIO_FROM_BYTES, limits.PACKING_RATIO * path.stat().st_size):
        raise InputError(
            f"{path}: it unpacks to more than {limits.PACKING_RATIO} times its size, which no backup does. "
            "Name a file that `gadfly backup` wrote."
        )
    if size > free:
        raise InputError(
            f"{path}: it unpacks to {size // limits.MIB:,} MiB. Free that much disk space first."
        )
