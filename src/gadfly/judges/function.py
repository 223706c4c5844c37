"""`python:module:function` judges."""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from gadfly.domain.errors import describe
from gadfly.domain.records import Rule, Score
from gadfly.domain.seeds import digest
from gadfly.judges.base import Dialogues


class FunctionScorer:
    """Calls a function with the messages, and with `rule=` if it has such a parameter."""

    english_only = False

    def __init__(self, function: Callable[..., Any], wording: object) -> None:
        self._function = function
        try:
            self._takes_rule = "rule" in inspect.signature(function).parameters
        except (TypeError, ValueError):
            self._takes_rule = False
        name = getattr(function, "__qualname__", type(function).__qualname__)
        self.identity = [name, _source_digest(function), wording if self._takes_rule else None]

    def can_score(self, rule: Rule) -> bool:
        return True

    def score(self, dialogues: Dialogues, rule: Rule) -> list[Score]:
        extra = {"rule": rule} if self._takes_rule else {}
        scores = []
        for messages in dialogues:
            try:
                scores.append(_as_score(self._function(list(messages), **extra)))
            except (Exception, SystemExit) as error:
                scores.append(Score(None, f"The judge raised {describe(error)}"))
        return scores


def _as_score(result: Any) -> Score:
    value, reason = (result.value, result.reason) if isinstance(result, Score) else (result, None)
    if value is None:
        return Score(None, reason or "The judge returned no score.")
    if not hasattr(value, "__float__") or isinstance(value, str) or not 0 <= float(value) <= 1:
        return Score(None, f"The judge returned {repr(value)[:80]}, which is not a number from 0 to 1.")
    return Score(float(value), reason)


def _source_digest(function: Callable[..., Any]) -> str | None:
    """Covers the function's whole file, since a word list or a helper beside it decides scores too."""
    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    if code is None:
        return None
    try:
        source = Path(code.co_filename).read_text("utf-8", "replace")
    except OSError:  # A notebook's cell, or the prompt.
        source = None
    # The line tells one lambda from the next.
    return digest(_instructions(code) if source is None else [source, code.co_firstlineno])


def _instructions(code: CodeType) -> list[object]:
    """What the code does, without the addresses and set orders that differ between processes."""
    constants = [
        _instructions(value)
        if isinstance(value, CodeType)
        else sorted(map(repr, value))
        if isinstance(value, frozenset)
        else repr(value)
        for value in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]
