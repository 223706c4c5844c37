"""Cutting a text into sentences or words."""

import re
from itertools import pairwise

from gadfly.domain.languages import UNSPACED

_ABBREVIATIONS = (
    "mr",
    "mrs",
    "ms",
    "dr",
    "st",
    "vs",
    "approx",
    "incl",
    "excl",
    r"e\.g",
    r"i\.e",
    r"u\.s",
    r"u\.k",
    "bzw",
    "ggf",
    "inkl",
    "bijv",
    "godz",
    r"z\.b",
    "z",
)
_NOT_AN_END = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!^\d\.)(?<!\b(?-i:[A-Z])\.)"
# A German date has a point after its day.
_NOT_AN_END += (
    r"(?!(?<=\d\.) (?:januar|februar|märz|april|mai|ju[nl]i|august|september|oktober|november|dezember)\b)"
)
_BREAK = re.compile(
    rf"""\s*\n\s*|(?:(?<=[.!?])|(?<=[.!?]["')\u201d*])){_NOT_AN_END}(?!(?<=[ap]\.m\.)\s+(?-i:[^A-Z]))\s+"""
    r"|(?<=[\u061f\u0964])\s+|(?<=[\u3002\uff01\uff1f])(?![\u300d\u300f\u201d\uff09])\s*",
    re.IGNORECASE | re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """A line's end is a sentence's end too, so that each item of a list stands alone."""
    return [part for part in _BREAK.split(text.strip()) if part]


def spaced_sentences(text: str) -> list[str]:
    """Each keeps the space after it, so that they join up as they were."""
    cuts = [0, *(found.end() for found in _BREAK.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts) if text[start:end].strip()]


def spaced_words(text: str) -> list[str]:
    """Where a script has no spaces, each character."""
    return re.findall(rf"(?:[{UNSPACED}]|[^\s{UNSPACED}]+)\s*", text)
