"""Finding values in a server's JSON, whatever shape it turns out to have."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import jmespath

from gadfly.domain.errors import SettingsError

_ONLY_IN_JMESPATH = re.compile(r'\[\??\]|\[\?|[*|"]|^\w+\(')


def finder(setting: str, path: str | None) -> Callable[[Any], Any]:
    """A function that gives a document's value at a JMESPath or a plain path, or None."""
    if path is None:
        return lambda _: None
    try:
        expression = jmespath.compile(_as_jmespath(path))
    except ValueError as error:
        raise SettingsError(
            f"{setting} '{path}' is not a path ({str(error).splitlines()[0].rstrip(':')}). "
            "Write it like data.messages[-1].text, or in JMESPath."
        ) from None

    def find(document: Any) -> Any:
        try:
            return expression.search(document)
        except (jmespath.exceptions.JMESPathTypeError, TypeError):
            return None
        except ValueError as error:  # JMESPath checks the names of functions only now.
            raise SettingsError(f"{setting} '{path}' is not a path ({error}).") from None

    return find


def dig(document: Any, *path: str | int) -> Any:
    """The value at a path that the code knows, or None."""
    for step in path:
        try:
            document = None if isinstance(document, str) else document[step]
        except (LookupError, TypeError):
            return None
    return document


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no list or object, with a path to it. The last of several items is [-1]."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{-1 if 0 < index == len(value) - 1 else index}]")
    else:
        yield path.removeprefix(".") or "$", value


def _as_jmespath(path: str) -> str:
    """Plain paths allow what JMESPath does not: $ for the whole, a.0 for a[0], and keys such as reply-text."""
    if _ONLY_IN_JMESPATH.search(path):
        return path.removeprefix("$.")
    steps = re.findall(r"[^.\[\]]+", path.removeprefix("$"))
    quoted = (f'not_null([{s}], "{s}")' if re.fullmatch("-?[0-9]+", s) else json.dumps(s) for s in steps)
    return " | ".join(quoted) or "@"
