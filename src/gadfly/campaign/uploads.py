"""Documents that a lead uploads. They wait in a folder of their own until a job has read them."""

import re
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO

from gadfly.campaign.live import LiveSettings
from gadfly.campaign.study import Study
from gadfly.domain.errors import InputError
from gadfly.domain.settings import Settings
from gadfly.domain.study import Person
from gadfly.domain.text import counted
from gadfly.formats.documents.reading import KINDS, read_document
from gadfly.formats.limits import MIB
from gadfly.formats.paths import UPLOADS
from gadfly.formats.settings_file import Changes
from gadfly.panel import audit
from gadfly.panel.errors import EntryError, StaleError
from gadfly.store.study import people

LARGEST_UPLOAD = 20 * MIB
MOST_BYTES = 200 * MIB
MOST_FILES = 200
_INCOMING = Path(".gadfly", "incoming")


def listed(folder: Path) -> dict[str, int]:
    """Each uploaded document's size, by its name."""
    return {path.name: path.stat().st_size for path in sorted((folder / UPLOADS).glob("*")) if path.is_file()}


def receive(folder: Path, files: list[tuple[str, IO[bytes]]]) -> str:
    """Store files by the names that a browser gave, and return the name of their batch."""
    if not files:
        raise EntryError("Choose one or more files.")
    named = {_safe(name): stream for name, stream in files}
    if len(named) < len(files):
        raise EntryError("Two of those files have the same name. Rename one.")
    sizes = listed(folder) | {name: stream.seek(0, 2) for name, stream in named.items()}
    if len(sizes) > MOST_FILES or sum(sizes.values()) > MOST_BYTES:
        raise EntryError(
            f"A campaign holds at most {MOST_FILES} uploads and {MOST_BYTES // MIB} MB. Remove some first."
        )
    batch = folder / _INCOMING / secrets.token_hex(8)
    try:
        batch.mkdir(parents=True)
        for name, stream in named.items():
            stream.seek(0)
            with (batch / name).open("wb") as file:
                shutil.copyfileobj(stream, file)
    except OSError as error:
        discard(folder, batch.name)
        raise EntryError(f"The server cannot store those: {error.strerror}. Tell its operator.") from None
    return batch.name


def discard(folder: Path, batch: str | None = None, *, but: str = "") -> None:
    """One batch, or all but one."""
    for path in (folder / _INCOMING).glob(batch or "*"):
        if path.name != but:
            shutil.rmtree(path, ignore_errors=True)


def admit(study: Study, batch: str, lead_id: int) -> list[tuple[str, bool, str]]:
    """Make those of a batch that can be read the application's. Returns each name, whether it was, and a note."""
    folder, found = study.workspace.folder, []
    discard(folder, but=batch)
    incoming, live = folder / _INCOMING / batch, LiveSettings(study)
    with ExitStack() as undo:
        for path in sorted(incoming.glob("[!.]*")):
            try:
                document = read_document(path, path.read_bytes())
            except InputError as error:
                found.append((path.name, False, f"Left out: {error}"))
                continue
            place = study.workspace.path(f"{UPLOADS}/{path.name}")
            if place.exists():
                undo.callback(place.replace(incoming / f".{path.name}").replace, place)
            undo.callback(path.replace(place).replace, path)
            gaps = (f"Partly left out: {gap}" for gap in document.gaps)
            found.append(
                (path.name, True, " ".join([f"{counted(len(document.passages), 'passage')}.", *gaps]))
            )
        changes = _naming(study.workspace.current().settings, bool(listed(folder)))
        live.preview(changes)  # New topics may make too many cells. This also leaves the server a full cache.
        with study.panel.read() as tx:
            lead = people.find(tx.connection, lead_id)
        live.change(lead, "added documents", changes)
        undo.pop_all()
    live.note_new_documents()
    discard(folder, batch)
    return found


def remove(study: Study, live: LiveSettings, lead: Person, name: str) -> None:
    folder = study.workspace.folder
    if name not in (names := listed(folder)):
        raise StaleError("That document has been removed already.")
    live.change(lead, "removed the last document", _naming(study.workspace.settings, len(names) > 1))
    audit.log(study.panel, lead, "removed a document", name)
    (folder / UPLOADS / name).unlink(missing_ok=True)
    live.note_new_documents()


def _naming(settings: Settings, has_any: bool) -> Changes:
    """An empty folder among the documents would stop every run."""
    paths = settings.application.documents
    if has_any == (UPLOADS in paths):
        return {}
    wanted = [*paths, UPLOADS] if has_any else [path for path in paths if path != UPLOADS]
    return {("application", "documents"): wanted or None}


def _safe(name: str) -> str:
    """One plain part of a path, in any script."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.suffix.lower() not in KINDS:
        raise EntryError(
            f"{path.name[:80]} is not of a kind that Gadfly reads. Save it as PDF, DOCX, XLSX, CSV, HTML, Markdown "
            "or text. Nothing was uploaded."
        )
    stem = re.sub(r"[^\w ()-]+", "_", path.stem)[:60].strip()
    return (stem or "document") + path.suffix.lower()
