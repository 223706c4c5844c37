"""Telling whether a user's function is still the same one, in this process or the next."""

import ast
import importlib.util
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from re import Pattern
from types import CodeType
from typing import Any

from gadfly.domain.seeds import digest

_DEEPEST = 5


def source_digest(function: Callable[..., Any]) -> str | None:
    """Covers the function's whole file, since a word list or a helper beside it matters too."""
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


def module_digest(name: str, folder: Path) -> str | None:
    """Covers a module's file and those that it imports from the campaign folder, without running any of them."""
    files = [folder.joinpath(*name.split(".")).with_suffix(".py")]
    sources = []
    with suppress(ImportError, OSError, SyntaxError, ValueError):  # Opening it will say what is wrong.
        if not files[0].is_file():
            files = [Path(getattr(importlib.util.find_spec(name), "origin", None) or "")]
        for file in files:  # The list grows.
            sources.append(file.read_text("utf-8", "replace"))
            tree = ast.parse(file.read_bytes())
            for node in (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)):
                package = (getattr(node, "module", None) or "").split(".")
                names = [package, *([*package, *alias.name.split(".")] for alias in node.names)]
                found = (folder / f"{'/'.join(filter(None, parts))}.py" for parts in names)
                files += [one for one in found if one not in files and one.is_file()]
    return digest(sources) if sources else None


def bound_values(function: Callable[..., Any], *, only: type = object) -> str | None:
    """A digest of what a partial, a closure, defaults or an object give a function, or None if nothing.

    A partial's arguments always count. Of the others, those of the type `only` do.
    """
    given = [function.args, function.keywords] if isinstance(function, partial) else []
    held = [
        value
        for value in _held(getattr(function, "func", function))
        if value is not None and isinstance(value, only)
    ]
    return digest(_plain([*given, *held], _DEEPEST)) if given or held else None


def _held(thing: Any) -> list[Any]:
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return _held(thing.__self__)
    if not inspect.isfunction(thing):
        return [value for name, value in getattr(thing, "__dict__", {}).items() if name[:2] != "__"]
    values = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
    for cell in thing.__closure__ or ():
        with suppress(ValueError):  # The variable is not set yet.
            values.append(cell.cell_contents)
    return values


def _plain(value: Any, depth: int) -> Any:
    """JSON values, without the addresses and set orders that differ between processes."""
    if value is None or isinstance(value, str | bytes | int | float | Enum | PurePath):
        return repr(value)
    if isinstance(value, Pattern):
        return [repr(value.pattern), value.flags]
    if not depth or inspect.ismodule(value) or inspect.isclass(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, set | frozenset):
        return sorted(digest(_plain(item, depth - 1)) for item in value)
    if isinstance(value, Mapping):
        return [[_plain(key, depth - 1), _plain(item, depth - 1)] for key, item in list(value.items())]
    if isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    if inspect.isroutine(value) or isinstance(value, partial):
        return [source_digest(value), _plain(_held(value), depth - 1)]
    # Another object's private state, such as a client's connections, differs from one process to the next.
    public = {name: item for name, item in getattr(value, "__dict__", {}).items() if name[0] != "_"}
    return [type(value).__name__, _plain(public, min(depth - 1, 2))]


def _instructions(code: CodeType) -> list[object]:
    constants = [
        _instructions(value)
        if isinstance(value, CodeType)
        else sorted(map(repr, value))
        if isinstance(value, frozenset)
        else repr(value)
        for value in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]
