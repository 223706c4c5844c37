"""Reading a file of dialogues in whichever layout it has, and giving each an id that is always the same."""

import hashlib
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

from gadfly.formats import limits
from gadfly.formats.dialogues import garak, promptfoo, tabular
from gadfly.formats.dialogues.imported import ImportedDialogue
from gadfly.formats.input_file import InputFile, open_input
from gadfly.formats.json_rows import json_rows
from gadfly.formats.json_values import values
from gadfly.formats.options import ReadOptions
from gadfly.formats.tables import counted, format_of, rows_of


def read_dialogues(
    path: str | Path, options: ReadOptions | None = None, *, rule: str, rules: Collection[str]
) -> Iterator[ImportedDialogue]:
    """Each dialogue, with an id. Rows share an id only if they are one dialogue, listed twice.

    A row without an id gets one from its text, and a repeat of that text counts as another dialogue.
    """
    ids = _Ids()
    with open_input(path, options) as source:
        for entry in counted(_entries(source, rule, rules), source, tabular.SCHEMA):
            text = "\0".join([piece for m in entry.messages for piece in (m["role"], m["content"])])
            if len(text) > limits.ROW_CHARACTERS:
                raise entry.row.error(limits.LONG_ROW)
            entry.id, entry.listed_before = ids.given(entry.id, text) if entry.id else (ids.made(text), False)
            yield entry


class _Ids:
    """Hands out ids, with #2, #3 and so on after one that is taken. Digests keep millions of them small."""

    def __init__(self) -> None:
        self._uses: dict[int, int] = {}
        self._numbers: dict[int, int] = {}

    def made(self, text: str) -> str:
        base = hashlib.sha256(text.encode()).hexdigest()[:16]
        return _numbered(base, self._next(base))

    def given(self, base: str, text: str) -> tuple[str, bool]:
        """The id, and whether this same dialogue has had it before."""
        dialogue = _digest(f"{base}\0{text}")
        if not (known := dialogue in self._numbers):
            self._numbers[dialogue] = self._next(base)
        return _numbered(base, self._numbers[dialogue]), known

    def _next(self, base: str) -> int:
        name = _digest(base)
        number = self._uses.get(name, 0) + 1
        while number > 1 and _digest(_numbered(base, number)) in self._uses:
            number += 1
        self._uses[name] = number
        if number > 1:
            self._uses[_digest(_numbered(base, number))] = 1
        return number


def _numbered(base: str, number: int) -> str:
    return base if number == 1 else f"{base}#{number}"


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=11).digest())


def _entries(source: InputFile, rule: str, rules: Collection[str]) -> Iterator[ImportedDialogue]:
    if format_of(source, tabular.SCHEMA) in ("json", "jsonl"):
        rest = values(source)
        head = list(islice(rest, 1))
        if head and garak.is_report(head[0][1]):
            return garak.entries(source)
        if head and promptfoo.is_output(head[0][1]):
            return promptfoo.entries(chain(head, rest), source)
        rows = json_rows(chain(head, rest), source, tabular.SCHEMA)
    else:
        rows = rows_of(source, tabular.SCHEMA)
    return (tabular.entry_of(row, rule, rules) for row in rows)
