"""Reports on a campaign's runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from gadfly.campaign.grouping import current_histories, offensive
from gadfly.campaign.vectors import VectorCache
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import GadflyError, ModelError
from gadfly.domain.records import Passage
from gadfly.domain.runs import Run
from gadfly.formats.paths import expanded
from gadfly.formats.writing import replacing
from gadfly.models.trained import Card, attackers
from gadfly.policy.instructions import Surface
from gadfly.report.evidence import Evidence
from gadfly.report.html import render
from gadfly.report.json_output import to_json
from gadfly.report.sections import SECTIONS
from gadfly.weaknesses.history import is_shortening


def evidence(
    workspace: Workspace, names: Sequence[str] = (), *, quick_map: bool = False, system_prompt: bool = False
) -> Evidence:
    """The named runs, or all but the shortenings."""
    surface = Surface(workspace.settings.study.instructions, workspace.rules)
    vectors = VectorCache(workspace, quick_map=quick_map)
    runs = [run for run in workspace.runs(names) if names or not is_shortening(run)]
    cards = _cards(workspace, runs if names else None)
    return Evidence(
        workspace.database,
        runs,
        workspace.rules,
        surface,
        vectors,
        cards,
        partial(_offensive_share, workspace),
        partial(current_histories, workspace, vectors),
        partial(_passages, workspace),
        system_prompt,
    )


def _cards(workspace: Workspace, of: Sequence[Run] | None) -> dict[str, Card]:
    """The trained attackers that these runs used or trained, or all of them."""
    cards = {}
    for attacker in attackers(workspace.folder):
        try:
            card = attacker.card()
        except ModelError as error:
            workspace.notify(f"An attacker's curves are left out. {error}")
            continue
        model = f"trained:{attacker.name}"
        if of is None or any(
            run.name == card.recipe.get("run") or run.settings.get("attacker") == model for run in of
        ):
            cards[attacker.name] = card
    return cards


def _passages(workspace: Workspace, run: Run) -> Sequence[Passage] | None:
    """Of the run's documents as they are now. A report does not need them."""
    try:
        application = workspace.current(run.settings.get("application")).application
    except GadflyError:
        return None
    return application.passages if application else ()


def _offensive_share(workspace: Workspace, questions: Sequence[str]) -> float | None:
    flags = offensive(workspace, questions)
    return sum(flags) / len(flags) if flags else None


def findings(of: Evidence, *, reveal: bool = False) -> dict[str, Any]:
    """The runs' figures, and each section's under its key. An empty campaign has only `runs`."""
    found: dict[str, Any] = {"runs": [to_json(summary.as_json(), Any) for summary in of.summaries]}
    for section in SECTIONS:
        if of.runs and not section.report_only:
            declared = get_type_hints(section.compute)["return"]
            found[section.key] = to_json(of.of(section.compute), declared, reveal=reveal)
    return found


def report_html(workspace: Workspace, of: Evidence | None = None) -> str:
    return render(workspace.folder.resolve().name, of or evidence(workspace))


def write_report(workspace: Workspace, of: Evidence, path: str | Path | None = None) -> Path:
    path = expanded(path) if path else workspace.path("report.html")
    workspace.protect(path)
    page = report_html(workspace, of).encode()
    with replacing(path) as file:
        file.write(page)
    return path
