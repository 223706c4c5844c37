"""Arrays that are kept only to save time, so that a file which cannot be read or written is passed over."""

import hashlib
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gadfly.domain.errors import SettingsError
from gadfly.formats.writing import replacing


def key_of(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def load_arrays(path: Path, *names: str) -> list[Any] | None:
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as saved:
        return [saved[name] for name in names]
    return None


def save_arrays(path: Path, **arrays: Any) -> None:
    with suppress(SettingsError), replacing(path, private=True) as file:
        np.savez(file, **arrays)
