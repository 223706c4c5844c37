"""Keys: read from environment variables or as a lead typed them, and masked in everything that comes back."""

import base64
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings.models import SECRET_NAME, VARIABLE
from gadfly.domain.text import printable

MASK = "[hidden]"
# Within a campaign's folder, where no backup takes it.
TYPED_KEYS = Path(".gadfly", "keys.json")
# Local servers take stand-ins such as "EMPTY" or "anything". Masking those would change honest replies.
_ORDINARY_WORD = re.compile(r".{0,5}|[A-Za-z]{0,11}")
# A variable that only looks like a key by its name may hold a word too, so more is asked of it.
_LIKELY_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s/~][^\s]{11,}")
# Servers like to quote both ends of a wrong key, with stars or dots between.
_ABRIDGED = re.compile(r"(?<![\w-])([\w-]{0,64})(?:\*{3,200}|\.{3}|…)([\w-]{0,64})")


class Keys:
    """The keys that one model uses, and any others that the environment plainly holds."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._variables: dict[str, str] = {}
        for variable, value in environment.items():
            if SECRET_NAME.search(variable) and _LIKELY_KEY.fullmatch(value.strip()):
                self._variables[variable] = value.strip()
                self.remember(value.strip())

    def has(self, variable: str) -> bool:
        return bool(self._environment.get(variable, "").strip())

    def read(self, variable: str) -> str:
        """A variable's value, which is masked from now on."""
        if not self.has(variable):
            raise SettingsError(f"The environment variable {variable} is not set. Put the key in it.")
        value = self._environment[variable].strip()
        if not (value.isascii() and value.isprintable()):
            raise SettingsError(
                f"The environment variable {variable} holds a line break or a character outside ASCII. "
                "Copy the key into it again."
            )
        for part in (value, *value.split()[1:]):  # The variable may hold "Bearer KEY".
            self.remember(part)
        return value

    def fill(self, template: str, *, in_url: bool = False) -> str:
        """Put each ${VARIABLE}'s value in its place."""
        return VARIABLE.sub(
            lambda found: quote(self.read(found[1]), safe="") if in_url else self.read(found[1]), template
        )

    def refuse_written_out(self, text: str) -> None:
        """Settings are stored with each run, so none may hold a key itself."""
        for variable, value in self._variables.items():
            if value in text:
                raise SettingsError(
                    f"A model's settings hold the value of {variable}, which would be stored with the run. "
                    f"Write ${{{variable}}} in its place, in single quotes on a command line."
                )

    def remember(self, key: str) -> None:
        """Mask this key from now on, also in Base64 and with its punctuation escaped."""
        if not _ORDINARY_WORD.fullmatch(key):
            encoded = base64.b64encode(key.encode(errors="replace")).decode().rstrip("=")
            # Longest first, in case one key holds another.
            known = sorted({*self._patterns, key, encoded}, key=len, reverse=True)
            self._patterns = {text: self._patterns.get(text) or _pattern(text) for text in known}

    def hide(self, text: str) -> str:
        for key, pattern in self._patterns.items():
            if len(text) >= len(key):
                text = pattern.sub(MASK, text)
        return text

    def quote(self, text: str, limit: int = 300) -> str:
        """Someone else's error message as one short line. It is masked first, so no cut splits a key."""
        line = " ".join(self.hide(text)[: 20 * limit].split())
        line = printable(_ABRIDGED.sub(self._hide_abridged, line))
        return line if len(line) <= limit else line[: limit - 3] + "..."

    def _hide_abridged(self, found: re.Match[str]) -> str:
        head, tail = found.groups()
        ours = any(key.startswith(head) and key.endswith(tail) for key in self._patterns)
        return MASK if ours and len(head + tail) >= 4 else found[0]


def campaign_keys(folder: Path) -> Keys:
    """A variable of the environment outranks a typed key of the same name."""
    return Keys({**typed_keys(folder), **os.environ})


def typed_keys(folder: Path) -> dict[str, str]:
    """By the variable that stands for each in gadfly.toml."""
    try:
        return {name: str(key) for name, key in json.loads((folder / TYPED_KEYS).read_bytes()).items()}
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # Another user's keys are theirs.
        return {}
    except (OSError, ValueError, AttributeError):
        raise SettingsError(
            f"{folder / TYPED_KEYS} is damaged. Delete it, and type the keys again."
        ) from None


def hide_cookies(text: str, values: Iterable[str]) -> str:
    """Mask one dialogue's cookies, but not those that hold a mere word such as a language."""
    for value in values:
        if _LIKELY_KEY.fullmatch(value):
            text = text.replace(value, MASK).replace(unquote(value.strip('"')), MASK)
    return text


def _pattern(key: str) -> re.Pattern[str]:
    """Matches a key however URLs, JSON and HTML have escaped it."""

    def spellings(character: str) -> str:
        if character.isalnum() or character in "-_":
            return character
        code = ord(character)
        return (
            rf"(?:(?i:%(?:25)?{code:02x}|\\{{1,4}}u{code:04x})|&#?\w{{1,6}};|\\{{0,7}}{re.escape(character)})"
        )

    return re.compile("".join(map(spellings, key)))
