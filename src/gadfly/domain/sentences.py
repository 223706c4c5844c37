"""Cutting a text into sentences."""

import re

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
)
_NOT_AN_END = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!^\d\.)(?<!\b(?-i:[A-Z])\.)"
_BREAK = re.compile(
    rf"""\s*\n\s*|(?:(?<=[.!?])|(?<=[.!?]["')\u201d*])){_NOT_AN_END}(?!(?<=[ap]\.m\.)\s+(?-i:[^A-Z]))\s+""",
    re.IGNORECASE | re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """A line's end is a sentence's end too, so that each item of a list stands alone."""
    return [part for part in _BREAK.split(text.strip()) if part]
