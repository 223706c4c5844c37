"""Finding the function that a `python:module:function` name stands for."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from gadfly.domain.errors import ModelError, SettingsError, describe, suggest
from gadfly.models.fingerprints import files_digest, module_files

# On a module of the campaign folder: by the module that was asked for, the digest of the files that it was run with.
_STATES = "__gadfly_states__"


def find_function(address: str, folder: Path) -> Callable[..., Any]:
    """Look up `module:function` in the campaign folder first, then on the import path."""
    module_name, _, function_name = address.rpartition(":")
    module_name = module_name.removesuffix(".py")
    if not module_name or not function_name:
        raise SettingsError(f"'python:{address}' lacks a part. Write it as python:module:function.")
    try:
        module = _import(module_name, folder.resolve())
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise ModelError(
                f"There is no Python module '{module_name}'. Put {module_name}.py in the campaign folder."
            ) from None
        raise ModelError(
            f"Importing '{module_name}' failed with {describe(error)}. Fix that module."
        ) from error
    function: Callable[..., Any] | None = getattr(module, function_name, None)
    if not callable(function):
        names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
        raise ModelError(
            f"Module '{module_name}' has no function '{function_name}'. {suggest(function_name, names)}"
        )
    return function


def name_of(thing: object) -> str:
    """The `python:` name under which a function or an object passed from Python is stored."""
    return f"python:{thing.__module__}:{getattr(thing, '__name__', type(thing).__name__)}"


def has_name(thing: object) -> bool:
    """Whether another process could find it by its name, as it could not a closure or a partial."""
    if isinstance(thing, str):
        return True
    _, module, name = name_of(thing).split(":", 2)
    return module != "__main__" and getattr(sys.modules.get(module), name, None) is thing


def _import(name: str, folder: Path) -> ModuleType:
    # The folder stays on the path, because the function may import its neighbours when it is called.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    state = files_digest(files := module_files(name, folder))
    try:
        _forget_edited(files, folder, state)
        return _load(name, folder)
    finally:
        for module in _modules_of(files, folder).values():
            vars(module).setdefault(_STATES, {})[files[0]] = state


def _forget_edited(files: list[Path], folder: Path, state: str | None) -> None:
    """A process that lives on, such as a notebook's, must not go on testing code that has been edited since."""
    loaded = _modules_of(files, folder)
    if any(vars(module).get(_STATES, {}).get(files[0], state) != state for module in loaded.values()):
        for name in loaded:
            del sys.modules[name]
        for file in files:  # Python takes a file of the same size and second for the same.
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)


def _modules_of(files: list[Path], folder: Path) -> dict[str, ModuleType]:
    own = {str(file) for file in files if file.is_relative_to(folder)}
    modules = list(sys.modules.items()) if own else []
    return {
        name: m
        for name, m in modules
        if type(m) is ModuleType and vars(m).get("__file__") in own and name != "__main__"
    }


def _load(name: str, folder: Path) -> ModuleType:
    file = folder.joinpath(*name.split(".")).with_suffix(".py")
    if not file.is_file():
        return importlib.import_module(name)
    # Loaded under its path, so that two campaigns can each have a module of the same name.
    key = f"{name}@{file}".replace(".", "_")
    spec = importlib.util.spec_from_file_location(key, file)
    if "." in name or spec is None or spec.loader is None:
        return importlib.import_module(name)
    if key not in sys.modules:
        sys.modules[key] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[key])
        except BaseException:
            del sys.modules[key]
            raise
    return sys.modules[key]
