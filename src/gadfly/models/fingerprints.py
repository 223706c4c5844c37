"""Telling whether a user's function is still the same one, in this process or the next."""

import ast
import dis
import importlib.util
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence, Set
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


def module_files(name: str, folder: Path) -> list[Path]:
    """A module's file, then those that it imports from the campaign folder, found without running any of them."""
    files = _in_folder(folder.resolve(), name := name.removesuffix(".py"))[-1:]
    with suppress(ImportError, OSError, SyntaxError, ValueError):  # Opening it will say what is wrong.
        if not files and (spec := importlib.util.find_spec(name)) and spec.has_location:
            files = [Path(spec.origin or "")]
        for file in files:  # The list grows.
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
                    root = file.parents[level - 1] if level else folder.resolve()
                    names = [package, *(f"{package}.{alias.name}" for alias in node.names)]
                    files += [found for one in names for found in _in_folder(root, one) if found not in files]
    return files


def files_digest(files: Sequence[Path]) -> str | None:
    return digest([file.read_text("utf-8", "replace") for file in files]) if files else None


def _in_folder(folder: Path, name: str) -> list[Path]:
    path = "/".join(filter(None, name.split(".")))
    return [
        file for file in (folder / f"{path}.py", folder / path / "__init__.py") if path and file.is_file()
    ]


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
        return [value for name, value in _attributes(thing).items() if name[:2] != "__"]
    values = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
    for cell in thing.__closure__ or ():
        with suppress(ValueError):  # The variable is not set yet.
            values.append(cell.cell_contents)
    if thing.__module__ == "__main__":  # A notebook has no file to hold its word lists.
        used = (thing.__globals__.get(name) for name in _globals_read(thing.__code__))
        values += [
            v for v in used if isinstance(v, Collection | int | float | Pattern) or inspect.isfunction(v)
        ]
    return values


def _globals_read(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _globals_read(part))
    return [*(step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"), *inner]


def _attributes(thing: object) -> dict[str, Any]:
    slots = (name for kind in type(thing).__mro__ for name in getattr(kind, "__slots__", ()))
    return {name: getattr(thing, name, None) for name in slots} | dict(getattr(thing, "__dict__", {}))


def _plain(value: Any, depth: int) -> Any:
    """JSON values, without the addresses and set orders that differ between processes."""
    if value is None or isinstance(value, str | bytes | int | float | Enum | PurePath):
        return repr(value)
    if isinstance(value, Pattern):
        return [repr(value.pattern), value.flags]
    if not depth or inspect.ismodule(value) or inspect.isclass(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, Set):
        return sorted(digest(_plain(item, depth - 1)) for item in value)
    if isinstance(value, Mapping):
        return [[_plain(key, depth - 1), _plain(item, depth - 1)] for key, item in list(value.items())]
    for plain in ("to_dict", "tolist"):  # Frames and series; arrays and tensors.
        if hasattr(type(value), "__array__") and hasattr(type(value), plain):
            return digest(repr(getattr(value, plain)()))
    if isinstance(value, Collection):
        return [_plain(item, depth - 1) for item in value]
    if inspect.isroutine(value) or isinstance(value, partial):
        return [source_digest(value), _plain(_held(value), depth - 1)]
    # Another object's private state, such as a client's connections, differs from one process to the next.
    public = {name: item for name, item in _attributes(value).items() if name[0] != "_"}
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
