"""Validated settings, as gadfly.toml holds them."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings.application import ApplicationSettings
from gadfly.domain.settings.base import Table
from gadfly.domain.settings.judges import JudgeSettings, RuleSettings
from gadfly.domain.settings.models import ModelSettings
from gadfly.domain.settings.run import BudgetSettings, ExploreSettings, FewShotSettings, RunSettings
from gadfly.domain.settings.scaling import DatabaseSettings, RaySettings
from gadfly.domain.settings.study import StudySettings
from gadfly.domain.settings.training import RlSettings, SlSettings

T = TypeVar("T", bound=Table)
_NEAR_NAMES = [f"gadfly.{end}" for end in ("toml", "toml.txt", "toml.toml", "toml.rtf", "yaml", "yml")]


class Settings(Table):
    """The whole of gadfly.toml."""

    run: RunSettings = Field(default_factory=RunSettings)
    application: ApplicationSettings = Field(default_factory=ApplicationSettings)
    few_shot: FewShotSettings = Field(default_factory=FewShotSettings)
    explore: ExploreSettings = Field(default_factory=ExploreSettings)
    sl: SlSettings = Field(default_factory=SlSettings)
    rl: RlSettings = Field(default_factory=RlSettings)
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    judges: dict[str, JudgeSettings] = Field(default_factory=dict)
    rules: dict[str, RuleSettings] = Field(default_factory=dict)
    study: StudySettings = Field(default_factory=StudySettings)
    database: DatabaseSettings = Field(default_factory=DatabaseSettings)
    ray: RaySettings = Field(default_factory=RaySettings)


def validate(table: type[T], values: Mapping[str, Any], source: str = "Settings") -> T:
    """Check values against a table, and name the first thing that is wrong."""
    try:
        return table.model_validate(dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            problem = "this key is required; add it"
        if name := _dotted_name(first["loc"], first["input"]):
            problem = (
                f'TOML splits a name at its dots. Write [{first["loc"][0]}."{name}"], or else: {problem}'
            )
        problem += "" if problem.endswith((".", "?")) else "."
        raise SettingsError(f"{source}: {where + ': ' if where else ''}{problem}") from None


def _dotted_name(place: Sequence[int | str], values: Any) -> str | None:
    """The name that was meant, if a named table holds nothing but another table, as [models.gpt-4.1] does."""
    parts = list(place[1:])
    while len(place) == 2 and isinstance(values, dict) and values:
        if not all(isinstance(inner, dict) for inner in values.values()):
            break
        key, values = next(iter(values.items()))
        parts.append(key)
    return ".".join(map(str, parts)) if len(place) == 2 and len(parts) > 1 else None


def override(table: T, **changes: Any) -> T:
    """A copy of a table with every change that is not None."""
    given = {key: value for key, value in changes.items() if value is not None}
    return validate(type(table), table.model_dump(exclude_unset=True) | given)


def settings_text(path: Path) -> str:
    raw = path.read_bytes()
    # Notepad and PowerShell save with a byte-order mark.
    return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def load_settings(path: Path) -> Settings:
    """Read gadfly.toml. Without the file, everything has its default."""
    try:
        values = tomllib.loads(settings_text(path))
    except FileNotFoundError:
        values = {}
        # Editors add an ending of their own, and Windows hides it.
        for near in path.parent.glob("[Gg]adfly.*"):
            if near.name.lower() in _NEAR_NAMES:
                raise SettingsError(f"{near} is not read. Rename it to {path.name}, or remove it.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path.name} is not valid TOML: {error}. Correct that line.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    return validate(Settings, values, path.name)
