"""Text: making other people's safe to store and to print, and the forms of ours that every layer shares."""

import re
import time
from collections.abc import Mapping
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's ::name:: at the start of a line, and ##[name], ##vso[name] and ##teamcity[name] anywhere.
_CI_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#\w*\[)", re.MULTILINE)


def storable(text: str) -> str:
    """Replace what databases and UTF-8 cannot hold (NUL and lone surrogates) with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot move the cursor or reorder a line."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text.replace("\r\n", "\n"))


def for_terminal(text: str) -> str:
    """Printable, and with a backslash in what a CI service would run as a command if it met it in a log."""
    return _CI_COMMAND.sub(r"\g<0>\\", printable(text))


def json_for_terminal(line: str) -> str:
    """The same for JSON, by an escape that reads back unchanged."""
    return _CI_COMMAND.sub(r"\\u0023", line) if "##" in line else line


def same_text(text: str) -> str:
    """The form in which two questions count as one."""
    return " ".join(text.casefold().split())


def percent(fraction: float) -> str:
    """One decimal, or as many more as keep a rare event from reading as none or all."""
    digits = 1
    while 0 < fraction < 1 and round(fraction * 100, digits) in (0, 100):
        digits += 1
    return f"{fraction:.{digits}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def storable_json(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, Mapping):
        return {storable(key): storable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item) for item in value]
    return value


def when(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(timestamp))


def short_name(run: str, position: int) -> str:
    """What a dialogue is called wherever people read about it, such as `v1 #300`."""
    return f"{run} #{position + 1}"
