"""What was run and with what, in enough detail to do it again."""

import json
import platform
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from gadfly.domain.runs import Run
from gadfly.domain.text import when
from gadfly.report.evidence import Evidence
from gadfly.store import scores

_PACKAGES = ("gadfly-redteam", "numpy", "scipy", "scikit-learn", "statsmodels", "umap-learn", "transformers")
_LONGEST = 600
# A request's template may hold a system prompt under any name.
_PROMPTS = ("system_prompt", "body", "extra_body", "session")
LEFT_OUT = "(left out; --system-prompt shows it)"


@dataclass(frozen=True, slots=True)
class JudgeUsed:
    judge: str
    rule: str
    version: str
    threshold: float


@dataclass(frozen=True, slots=True)
class RunMethod:
    """`settings` is what the run froze when it began. A local model's revision is under `weights`."""

    run: str
    kind: str
    method: str
    began: str
    judges: list[JudgeUsed]
    settings: Mapping[str, Any]

    @property
    def lines(self) -> list[tuple[str, str]]:
        """The settings as labels and short texts."""
        return list(_lines(self.settings))


@dataclass(frozen=True, slots=True)
class Methods:
    """`versions` are those that made the report. Every sample, shuffle and clustering in it is seeded."""

    runs: list[RunMethod]
    encoder: str | None
    versions: dict[str, str]


def compute(evidence: Evidence) -> Methods:
    versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    return Methods([_run(evidence, run) for run in evidence.runs], evidence.vectors.encoder, versions)


def _run(evidence: Evidence, run: Run) -> RunMethod:
    with evidence.database.read() as connection:
        judges = [JudgeUsed(*row) for row in scores.judges_used(connection, run)]
    began = when(run.created_at)
    settings = {key: value for key, value in run.settings.items() if key not in ("scoring", "check")}
    for key, table in settings.items():
        if isinstance(table, Mapping) and not evidence.system_prompt:
            settings[key] = {name: LEFT_OUT if name in _PROMPTS else item for name, item in table.items()}
    settings |= {"target_fingerprint": run.target.fingerprint} if run.target else {}
    return RunMethod(run.name, run.kind, run.method, began, judges, settings)


def _lines(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key == "rule_wording":
            value = value.get("text")
        if isinstance(value, Mapping):
            again = ("model", settings.get(key.partition("_")[0]))  # The line above has named it.
            value = "; ".join(
                f"{name} = {_text(item)}" for name, item in value.items() if (name, item) != again
            )
        if value not in (None, "", []):
            yield key.replace("_", " ").capitalize(), value if isinstance(value, str) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(map(_text, value))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… (--json has the rest)"


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
