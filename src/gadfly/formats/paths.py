"""Paths as users write them."""

import os
from pathlib import Path

# Within a campaign's folder, for whatever can be computed again.
CACHE = Path(".gadfly", "cache")
# For the documents that a lead uploads.
UPLOADS = "uploads"


def expanded(path: str | Path) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise for a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def suffix_of(path: Path) -> str:
    """In lower case, without its dot, and looking past .gz."""
    return path.name.lower().removesuffix(".gz").rpartition(".")[2]
