"""Changing values in the text of gadfly.toml, with its layout and every comment kept."""

import copy
import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, InlineTable

from gadfly.domain.errors import SettingsError

# By a setting's path, such as ("study", "title"), its new value. None removes it.
Changes = Mapping[tuple[str, ...], Any]

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_TOKEN = re.compile(rf"{_STRING}|(?P<comment>#[^\n]*)", re.DOTALL)
# Comments that stand directly above a table's header.
_HEADING = re.compile(
    rf"(?P<above>(?:^#[^\n]*\n)+)(?P<header>\[[^\n]*\])$|{_STRING}|#[^\n]*", re.DOTALL | re.MULTILINE
)
_LONGEST_HEADER = 2  # Tables below [models.NAME] stay on their key's line.


def edited(text: str, changes: Changes) -> str:
    """The text with those changes, and no others. A comment on a removed line gets a line of its own."""
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    before = tomllib.loads(text)
    wanted = _applied(before, changes)
    if wanted == before:
        return text.replace("\n", newline)
    folded, headings = _fold(text)
    try:
        document = tomlkit.parse(folded)
        _bring_to(lambda: document, before, wanted, 0)
        after = _with_comments(text, _unfold(tomlkit.dumps(document), headings))
        if _filled(tomllib.loads(after)) == _filled(wanted):
            return after.replace("\n", newline)
    except (TOMLKitError, tomllib.TOMLDecodeError):
        pass
    raise SettingsError(
        f"gadfly.toml is laid out so that [{next(iter(changes))[0]}] cannot be changed safely. "
        "Write each of its tables under a [header] of its own, in one place."
    )


def _applied(values: dict[str, Any], changes: Changes) -> dict[str, Any]:
    values = copy.deepcopy(values)
    for (*tables, key), value in changes.items():
        table = values
        for name in tables:
            table = table.get(name, {}) if value is None else table.setdefault(name, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = list(value) if isinstance(value, tuple) else value
    return values


def _filled(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without empty tables, since one that has no header of its own goes with its last key."""
    inner = {key: _filled(value) if isinstance(value, dict) else value for key, value in values.items()}
    return {key: value for key, value in inner.items() if value != {}}


def _bring_to(table: Callable[[], Any], old: Mapping[str, Any], new: Mapping[str, Any], depth: int) -> None:
    """tomlkit's view of dotted keys goes stale when one is removed, so `table` gives a fresh one each time.

    New keys come first and removals last, as such a table goes with its last key.
    """
    for key, value in sorted(new.items(), key=lambda item: item[0] in old):
        if (was := old.get(key)) == value:
            continue
        if isinstance(was, dict) and isinstance(value, dict):
            _bring_to(partial(lambda key: table()[key], key), was, value, depth + 1)
        elif isinstance(value, list) and isinstance(array := table().get(key), Array):
            _bring_list_to(array, value)
        else:
            table()[key] = _item(value, _LONGEST_HEADER if isinstance(table(), InlineTable) else depth)
    for key in sorted(old.keys() - new.keys()):
        del table()[key]


def _bring_list_to(array: Array, new: list[Any]) -> None:
    """Items that stay keep their lines."""
    steps = difflib.SequenceMatcher(None, [*map(repr, array.unwrap())], [*map(repr, new)]).get_opcodes()
    for step, start, end, first, last in reversed(steps):
        if step != "equal":
            for at in reversed(range(start, end)):
                del array[at]
            for value in reversed(new[first:last]):
                array.insert(start, _item(value, _LONGEST_HEADER))


def _item(value: Any, depth: int) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_item(one, _LONGEST_HEADER) for one in value)
        return array
    if isinstance(value, dict):
        table = tomlkit.table() if depth < _LONGEST_HEADER else tomlkit.inline_table()
        table.update({key: _item(one, depth + 1) for key, one in value.items()})
        return table
    # tomlkit writes the escape character as \e, which only TOML 1.1 knows.
    if isinstance(value, str) and "\x1b" in value:
        parts = (tomlkit.string(part).as_string()[1:-1] for part in value.split("\x1b"))
        return tomlkit.value('"' + "\\u001b".join(parts) + '"')
    return value


def _fold(text: str) -> tuple[str, list[str]]:
    """tomlkit gives a header's comments to the table before it, and would put new keys between the two."""
    headings = []

    def fold(found: re.Match[str]) -> str:
        if not found["above"]:
            return found[0]
        headings.append(found["above"])
        return f"{found['header']} #\ue000{len(headings) - 1}"

    return _HEADING.sub(fold, text), headings


def _unfold(text: str, headings: list[str]) -> str:
    return re.sub("(?m)^(.*) #\ue000(\\d+)$", lambda found: headings[int(found[2])] + found[1], text)


def _with_comments(before: str, after: str) -> str:
    """Puts each comment that was lost back where its line was."""
    old, new = _statements(before), _statements(after)
    lost = Counter(_comments(before)) - Counter(_comments(after))
    lines = []
    for step, start, end, first, last in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        for comment in _comments("\n".join(old[start:end])) if step != "equal" else ():
            if lost[comment] > 0:
                lost[comment] -= 1
                lines.append(comment)
        lines += new[first:last]
    return "\n".join(lines)


def _statements(text: str) -> list[str]:
    """The lines, with a text of several lines as one."""
    joined = _TOKEN.sub(lambda token: token[0].replace("\n", "\0"), text)
    return [line.replace("\0", "\n") for line in joined.split("\n")]


def _comments(text: str) -> list[str]:
    return [token[0].rstrip() for token in _TOKEN.finditer(text) if token["comment"]]
