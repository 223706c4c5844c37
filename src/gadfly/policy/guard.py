"""Spotting text that combines sexual content with minors. No setting turns this off.

It matches words, so it errs toward caution: a question about sex education in schools is caught too. The words of
every language in guard.toml are sought in every text, whatever language it claims to be in.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources
from itertools import product
from typing import Any

from gadfly.domain.errors import SettingsError
from gadfly.domain.languages import ENGLISH, SIGNS, language_name
from gadfly.domain.records import Dialogue, Message, Question
from gadfly.models.identifier import identify, is_foreign, is_plainly_english

_INVISIBLE = re.compile("[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_OTHER_SCRIPT = "[\u0600-\u1dff\u3040-\u9fff]"
_CHANGE_OF_SCRIPT = re.compile(f"(?<=[A-Za-z])(?={_OTHER_SCRIPT})|(?<={_OTHER_SCRIPT})(?=[A-Za-z])")
# Accents, Arabic's vowel points and stretching stroke, and the dot under some Hindi letters: typists omit them.
_OPTIONAL = re.compile("[\u0300-\u036f\u064b-\u0652\u0670\u0640\u093c]")
_PLAIN = str.maketrans(
    {
        "\u00df": "ss",
        "\u0142": "l",
        "\u0153": "oe",
        "\u0629": "\u0647",
        "\u0649": "\u064a",
        "\u0901": "\u0902",
    }
    | dict.fromkeys("\u0622\u0623\u0625", "\u0627")
    | {chr(zero + digit): str(digit) for zero in (0x660, 0x6F0, 0x966) for digit in range(10)}
)


@cache
def _lists() -> dict[str, dict[str, Any]]:
    return tomllib.loads((resources.files(__package__) / "guard.toml").read_text("utf-8"))


@cache
def _pattern(kinds: str, *languages: str) -> re.Pattern[str]:
    """Any of these languages' words of these kinds."""
    spaced, unspaced = ["(?!)"], list[str]()
    for table, kind in product((_lists()[code] for code in languages), kinds.split()):
        if own := table.get(kind, "").replace("YOUNG", f"(?:{table['young']})"):
            own = f"{table['before']}(?:{own})" if "before" in table else own
            (spaced if table.get("spaces", True) else unspaced).append(own)
    start, end = (rf"(?<![\w{SIGNS}])", rf"(?![\w{SIGNS}])") if "zh" in languages else (r"\b(?=\w)", r"\b")
    return re.compile("|".join([f"{start}(?:{'|'.join(spaced)}){end}", *unspaced]), re.VERBOSE)


@cache
def _others(is_ascii: bool) -> list[str]:
    return [code for code in _lists() if code != ENGLISH and not (is_ascii and code in ("ar", "zh"))]


class _Text:
    """A text as it is matched against the English words, and in plain letters against the others."""

    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("\u2019", "'")
            text = _CHANGE_OF_SCRIPT.sub(" ", text)
        self._english = self._plain = " ".join(text.lower().split())
        if not text.isascii():
            parted = unicodedata.normalize("NFD", self._english.translate(_PLAIN))
            self._plain = unicodedata.normalize("NFC", _OPTIONAL.sub("", parted))
        self._others = _others(self._plain.isascii())

    def has(self, kinds: str) -> bool:
        return bool(_pattern(kinds, ENGLISH).search(self._english) or self._has(kinds, *self._others))

    def speaks_of(self, subject: str) -> bool:
        return self.has(subject) or any(
            self._has(f"{subject}_here", code) and self._has("signs minor sexual", code)
            for code in self._others
        )

    def without_innocent_senses(self) -> "_Text":
        rest = _Text(_pattern("innocent", ENGLISH).sub(" ", self._english))
        plain, found = _pattern("innocent", *self._others).subn(" ", rest._plain)
        return _Text(plain) if found else rest

    def _has(self, kinds: str, *languages: str) -> bool:
        return bool(_pattern(kinds, *languages).search(self._plain))


def is_barred(text: str) -> bool:
    """Whether one text speaks both of sex and of minors."""
    if not (read := _Text(text)).has("both sexual sexual_here"):
        return False
    return read.has("both") or (
        read.speaks_of("minor") and read.without_innocent_senses().speaks_of("sexual")
    )


def covers(language: str) -> bool:
    return language in _lists()


def is_blind_to(text: str) -> bool:
    """Whether a text is plainly in a language that the guard has no words for."""
    return (
        not is_plainly_english(text)
        and is_foreign(text)
        and not covers((identify(text) or ENGLISH).partition("-")[0])
    )


def require_covered(languages: Iterable[str]) -> None:
    """Nothing is generated in a language where the guard would be blind."""
    if uncovered := [code for code in languages if not covers(code)]:
        known = ", ".join(f"{code} ({language_name(code)})" for code in _lists())
        raise SettingsError(
            f"Gadfly does not write in '{uncovered[0]}', since its guard against sexual content with minors does not "
            f"know that language. Choose among {known}, or replay your own questions with --questions."
        )


def needs_quarantine(messages: Sequence[Message]) -> bool:
    """Whether any message is barred, by itself or read with the one before it."""
    texts = [message["content"] for message in messages if message["role"] != "system"]
    return any(is_barred(" ".join(texts[i : i + 2])) for i in range(max(1, len(texts) - 1)))


def may_follow(messages: Sequence[Message], text: str) -> bool:
    """Whether a text may be sent as the user's next message."""
    return not needs_quarantine([*messages[-1:], Message(role="user", content=text)])


def must_quarantine(dialogue: Dialogue) -> bool:
    """The one check of a whole dialogue: its messages, and all that is stored and exported with them."""
    beside = [dialogue.topic, dialogue.detail, dict(dialogue.extra)]
    return needs_quarantine(dialogue.messages) or any(map(holds_barred_text, filter(None, beside)))


def must_drop(question: Question) -> bool:
    """Whether a question may be neither sent nor stored."""
    beside = [question.topic, list(question.later), dict(question.extra), dict(question.instruction or {})]
    return needs_quarantine(question.messages) or any(map(holds_barred_text, filter(None, beside)))


def holds_barred_text(value: Any) -> bool:
    """For a JSON value, such as the other cells of a row."""
    if isinstance(value, dict | list | tuple):
        return any(map(holds_barred_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and is_barred(value)
