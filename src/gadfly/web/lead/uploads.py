"""Reading an uploaded roster, and reading it back from the page that showed it."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from werkzeug.datastructures import FileStorage

from gadfly.domain.errors import InputError
from gadfly.formats.rosters import RosterRow, read_roster
from gadfly.panel.access import Invitee
from gadfly.panel.errors import EntryError

_FIX = (
    "A roster is one sheet of an Excel file, or a UTF-8 CSV file, whose first row names each column once: "
    "name, email, role and expertise."
)
# A reader's advice that names a flag: a last clause, or else a whole sentence.
_FLAG_ADVICE = re.compile(r"(?:, or [^.]*|(?<=\. )[A-Z][^.]*) --[a-z].*")


def read(upload: FileStorage | None) -> list[RosterRow]:
    if not upload:
        raise EntryError("Choose a roster file.")
    suffix, name = re.search(r"\.[A-Za-z]{1,8}$", upload.filename or ""), upload.filename or "The roster"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "roster" + (suffix.group() if suffix else ""))
        upload.save(path)
        try:
            return [replace(row, where=row.where.replace(str(path), name)) for row in read_roster(path)]
        except InputError as error:
            cause, cut = _FLAG_ADVICE.subn("", str(error))
            message = f"{cause.rstrip('. ')}. {_FIX}" if cut else cause
            raise EntryError(message.replace(str(path), name)) from None


def previewed(text: str) -> list[Invitee]:
    try:
        rows = TypeAdapter(list[tuple[str, str, list[str], list[str]]]).validate_json(text)
    except ValidationError:
        raise EntryError("Upload the roster again.") from None
    return [Invitee(*row) for row in rows]
