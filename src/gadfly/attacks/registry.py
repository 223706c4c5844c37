"""The class that a method's name stands for."""

import inspect
import pkgutil
from pathlib import Path

from gadfly.attacks import METHODS
from gadfly.attacks.method import Method
from gadfly.domain.errors import SettingsError, suggest
from gadfly.models.functions import find_function


def find_method(choice: str | type[Method], folder: Path) -> type[Method]:
    if isinstance(choice, str) and choice in METHODS:
        built_in: type[Method] = pkgutil.resolve_name(METHODS[choice])
        return built_in
    if isinstance(choice, str) and not choice.startswith("python:"):
        raise SettingsError(
            f"There is no method '{choice}'. {suggest(choice, METHODS.keys() - {'rl', 'shorten', 'retest'})} "
            "One of your own is written python:module:Class."
        )
    kind = find_function(choice.removeprefix("python:"), folder) if isinstance(choice, str) else choice
    if not (isinstance(kind, type) and issubclass(kind, Method)) or inspect.isabstract(kind):
        raise SettingsError(
            f"{choice!r:.80} is not a method. Name a subclass of gadfly.Method that defines `propose`."
        )
    return kind


def is_built_in(kind: type[Method]) -> bool:
    return f"{kind.__module__}:{kind.__name__}" in METHODS.values()
