"""Keeping a spreadsheet from running a cell's text as a formula, in a way that can be undone."""

import re

# Text that already starts with apostrophes gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*+(?:[\t\r\n]|[\s\ufeff\u200b]*+[-=+@\uff0d\uff1d\uff0b\uff20])")


def guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
