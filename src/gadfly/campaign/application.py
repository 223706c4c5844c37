"""The application that a command works on: its flags, and the rules that are judged for it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import SettingsError
from gadfly.domain.protocols import Judge
from gadfly.domain.runs import Run
from gadfly.formats.paths import expanded

Documents = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def application_flags(
    folder: Path,
    about: str | None,
    documents: Documents,
    languages: str | Sequence[str],
    kept_by: Sequence[Run] = (),
) -> dict[str, Any]:
    """The keys of [application] that are overridden: those given, over those that the runs were given."""
    paths = [documents] if isinstance(documents, str | os.PathLike) else documents
    given = {
        "description": about,
        "documents": [_from_campaign(folder, path) for path in paths] or None,
        "languages": ([languages] if isinstance(languages, str) else list(languages)) or None,
    }
    kept: dict[str, Any] = next(filter(None, (run.settings.get("application") for run in kept_by)), {})
    return {**kept, **{key: value for key, value in given.items() if value is not None}}


def rules_for_application(
    space: Workspace, judges: Sequence[Judge], *, has_passages: bool = False
) -> list[str]:
    """All that each judge can score for it, or none without one. `has_passages` says that replies bring their own."""
    table = space.settings.application
    if not table.is_described:
        return []
    return scorable_rules(space, judges, has_passages=has_passages)


def scorable_rules(space: Workspace, judges: Sequence[Judge], *, has_passages: bool) -> list[str]:
    table = space.settings.application
    return [
        name
        for name, rule in space.rules.items()
        if all(judge.can_score(rule) for judge in judges)
        and (has_passages or table.documents or not any(space.judges.needs_passages(j, rule) for j in judges))
    ]


def _from_campaign(folder: Path, path: str | os.PathLike[str]) -> str:
    """A path from the current folder, as gadfly.toml would hold it, so that a campaign can move with its documents."""
    if not os.fspath(path).strip():
        raise SettingsError("--documents is empty. Name a file or a folder.")
    whole, home = Path(os.path.abspath(expanded(Path(path)))), os.path.abspath(folder)  # noqa: PTH100
    return (whole.relative_to(home) if whole.is_relative_to(home) else whole).as_posix()
