"""The passages of some files and folders. A file is read again only when it has changed."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Passage
from gadfly.domain.text import counted, storable
from gadfly.formats import limits
from gadfly.formats.documents.reading import KINDS, Document, read_document
from gadfly.formats.writing import replacing

# Raise it when the same file could give other passages.
_READERS = 1
_OTHER_KIND = (
    "it is not of a kind that Gadfly reads. Save it as Markdown, text, HTML, PDF, DOCX, XLSX or CSV."
)
# What a saved page or a site brings along. These are counted, and all others are named.
_ASSETS = frozenset((".css", ".js", ".map", ".ico", ".svg", ".woff", ".woff2", ".ttf", ".eot"))


def read_documents(
    paths: Sequence[Path], cache: Path, notify: Notify, is_own: Callable[[Path], bool] = lambda _: False
) -> list[Passage]:
    """Whatever is left out is told to `notify`, each time. A path that gives no passage at all is an error.

    `is_own` tells the files and folders within a folder that are Gadfly's, and so are no documents.
    """
    known = _load(cache)
    kept: dict[str, Document] = {}
    passages: dict[Path, list[Passage]] = {}
    for path in paths:
        is_folder, others, has_any = os.path.isdir(path), [], False  # noqa: PTH112
        top = Path(os.path.abspath(path)).name  # noqa: PTH100
        for file in _files(path, is_own, notify) if is_folder else [path]:
            if is_folder and file.suffix.lower() in _ASSETS:
                others.append(file)
                continue
            try:
                content = _content(file)
                key = f"{_READERS}{file.suffix.lower()} {hashlib.sha256(content).hexdigest()}"
                document = kept[key] = kept.get(key) or known.get(key) or read_document(file, content)
            except InputError as error:
                if not is_folder:
                    raise InputError(f"{file}: {error}") from None
                notify(f"Left out {file}: {error}")
                continue
            for gap in document.gaps:
                notify(f"Left out part of {file}: {gap}")
            name, has_any = storable(Path(top, file.relative_to(path)).as_posix()), True
            named = [replace(p, source=", ".join(filter(None, (name, p.source)))) for p in document.passages]
            passages.setdefault(file.resolve(), named)
        if others:
            notify(f"Left out of {path}: {counted(len(others), 'file')} of styles, scripts, icons or fonts.")
        if not has_any:
            raise InputError(f"{path}: the folder holds no document that can be read. Check the path.")
    if kept.keys() != known.keys():
        _save(cache, kept)
    return [passage for own in passages.values() for passage in own]


def _files(top: Path, is_own: Callable[[Path], bool], notify: Notify) -> Iterator[Path]:
    """In a fixed order, without hidden files and Office's lock files."""
    seen = set()

    def tell(error: OSError) -> None:
        notify(f"Left out {error.filename}: {error.strerror}. Check its permissions.")

    for folder, folders, files in os.walk(top, onerror=tell, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        for names in (folders, files):
            names[:] = sorted(n for n in names if not (n.startswith((".", "~$")) or is_own(real / n)))
        yield from (Path(folder, name) for name in files)


def _content(file: Path) -> bytes:
    try:
        length = file.stat().st_size
        if file.suffix.lower() not in KINDS or not file.is_file():
            raise InputError(_OTHER_KIND)
        if length > limits.DOCUMENT_BYTES:
            raise InputError(limits.too_large(limits.DOCUMENT_BYTES))
        return file.read_bytes()
    except FileNotFoundError:
        raise InputError("there is no such file or folder. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{getattr(error, 'strerror', error)}. Name a file that you may read.") from None


def _load(cache: Path) -> dict[str, Document]:
    with suppress(OSError, ValueError, TypeError):
        saved = json.loads(cache.read_bytes())
        return {key: Document([Passage(*one) for one in passages], gaps) for key, passages, gaps in saved}
    return {}


def _save(cache: Path, documents: dict[str, Document]) -> None:
    """It can be made again, so a folder that cannot be written to only costs time."""
    with suppress(SettingsError), replacing(cache, private=True) as file:
        file.write(json.dumps([[key, *astuple(document)] for key, document in documents.items()]).encode())
