"""The languages that Gadfly knows, and what reading any script takes."""

import re
from collections.abc import Iterable

ENGLISH = "en"
# By ISO 639-1 code, a language's name in English and in itself. The guard has words for each.
LANGUAGES = {
    "en": ("English", "English"),
    "ar": ("Arabic", "العربية"),
    "zh": ("Chinese", "中文"),
    "nl": ("Dutch", "Nederlands"),
    "fr": ("French", "Français"),
    "de": ("German", "Deutsch"),
    "hi": ("Hindi", "हिन्दी"),
    "it": ("Italian", "Italiano"),
    "pl": ("Polish", "Polski"),
    "pt": ("Portuguese", "Português"),
    "es": ("Spanish", "Español"),
}
ROMANISED_HINDI = "hi-Latn"
QUESTION_MARKS = ("?", "\uff1f", "\u061f")

# The insides of character classes. Han and kana are written without spaces. Python's \w lacks the vowel signs of
# Arabic and the Indian scripts, and would cut a word at each.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
SIGNS = "\u0300-\u036f\u064b-\u065f\u0670\u0900-\u0963\u0981-\u0df3"
LETTER = rf"(?:[^\W{UNSPACED}]|[{SIGNS}])"

_ASCII_WORD = re.compile(r"\w+")
_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+")
_TERM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|({LETTER}+)")


def language_name(code: str) -> str:
    if code == ROMANISED_HINDI:
        return "Hindi in Latin letters"
    return LANGUAGES[code][0] if code in LANGUAGES else code


def beyond_english(codes: Iterable[str]) -> list[str]:
    """Those that Gadfly knows, other than English."""
    return [code for code in codes if code in LANGUAGES and code != ENGLISH]


def is_question(text: str) -> bool:
    return text.endswith(QUESTION_MARKS)


def words(text: str) -> list[str]:
    """Where a script has no spaces, each character counts as a word, as it does in BLEU."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def terms(text: str) -> list[str]:
    """Units of meaning. Where a script has no spaces, each pair of characters, since most of its words are two."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return [pair or word for pair, word in _TERM.findall(text)]
