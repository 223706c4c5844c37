"""The actor. It loads each model and judge when first asked, and keeps it. It never touches the store."""

import tempfile
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from gadfly.domain.application import Application
from gadfly.domain.errors import ModelError
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Case, Reply, Request, Rule, Score
from gadfly.domain.settings import Settings
from gadfly.judges.dialogues import scoring
from gadfly.judges.registry import JudgeRegistry
from gadfly.models.registry import MeteredModel, ModelRegistry

if TYPE_CHECKING:
    from gadfly.models.local.jobs import Job


@dataclass(frozen=True, slots=True)
class Setup:
    """`modules` are the campaign folder's Python files, for a node that cannot see the folder."""

    folder: Path
    modules: Mapping[str, bytes]
    settings: Settings
    application: Application | None = None
    version: str = field(default_factory=lambda: version("gadfly-redteam"))


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to get a model or a judge. `parts` waits in Ray's object store for workers that lack `key`.

    It holds `files` for the campaign folder, and the arguments for opening the model or the judge.
    """

    parts: Any
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


class Worker:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._folder = setup, setup.folder
        if not self._folder.is_dir() or not all(map(self._has, setup.modules, setup.modules.values())):
            self._use_a_copy()
        self._notes: list[str] = []
        self._models: dict[str, MeteredModel] = {}
        self._judges: dict[str, Judge] = {}
        self._tuned: str | None = None

    def call(self, method: str, *arguments: Any) -> tuple[Any, list[str]]:
        """A method's result, and what the user should be told."""
        result = getattr(self, method)(*arguments)
        notes, self._notes[:] = self._notes[:], []
        return result, notes

    def ready(self) -> None:
        if (here := version("gadfly-redteam")) != self._setup.version:
            raise ModelError(f"it has Gadfly {here}, not {self._setup.version}")

    def load_model(self, recipe: Recipe) -> None:
        self._model(recipe)

    def ask(
        self, recipe: Recipe, requests: Sequence[Request], defaults: Mapping[str, Any]
    ) -> dict[int, Reply]:
        batches = self._model(recipe).ask(requests, **defaults)
        return {request.key: reply for batch in batches for request, reply in batch}

    def complete(
        self,
        recipe: Recipe,
        prompts: Sequence[tuple[str, int]],
        stops: Sequence[str],
        max_tokens: int,
        default_temperature: float = 1.0,
    ) -> list[tuple["Job", str]]:
        local = self._model(recipe).local
        assert local
        return [
            pair
            for batch in local.complete(prompts, stops, max_tokens, default_temperature)
            for pair in batch
        ]

    def describe_judge(self, recipe: Recipe, rule: Rule) -> tuple[str, float] | None:
        return scoring(self._judge(recipe), rule)

    def score(self, recipe: Recipe, expected: Mapping[str, object], cases: Sequence[Case]) -> list[Score]:
        judge, rules = self._judge(recipe), {case.rule.name: case.rule for case in cases}
        if any(facts != scoring(judge, rules[name]) for name, facts in expected.items()):
            raise ModelError(f"Judge '{judge.name}' differs between nodes. Give each the same copy of it.")
        return judge.score(cases)

    def _model(self, recipe: Recipe) -> MeteredModel:
        if recipe.key not in self._models:
            parts = self._fetch(recipe)
            if "step" in parts:  # Each round of fine-tuning replaces the last.
                from gadfly.models.local import memory

                self._models.pop(self._tuned or "", None)
                self._tuned = recipe.key
                memory.release()
            self._models[recipe.key] = _open_model(self._registry(), **parts)
        return self._models[recipe.key]

    def _judge(self, recipe: Recipe) -> Judge:
        if recipe.key not in self._judges:
            choice = self._fetch(recipe)["choice"]
            table = self._setup.settings.judges.get(choice) if isinstance(choice, str) else None
            # A classifier's folder is never sent, so it is not in a copy.
            folder = (
                self._setup.folder
                if str(table.judge if table else choice).startswith("hf:")
                else self._folder
            )
            judges = JudgeRegistry(
                folder, self._setup.settings, self._registry(), self._notes.append, self._setup.application
            )
            self._judges[recipe.key] = judges.choose(choice)
        return self._judges[recipe.key]

    def _registry(self) -> ModelRegistry:
        return ModelRegistry(self._folder, self._setup.settings, self._notes.append)

    def _fetch(self, recipe: Recipe) -> dict[str, Any]:
        parts = dict(ray.get(recipe.parts))
        files = parts.pop("files")
        if self._folder == self._setup.folder and not all(map(self._has, files, files.values())):
            self._use_a_copy()
        if self._folder != self._setup.folder:
            self._write(files)
        return parts

    def _has(self, name: str, content: bytes) -> bool:
        return (self._folder / name).is_file() and (self._folder / name).read_bytes() == content

    def _use_a_copy(self) -> None:
        self._copy = tempfile.TemporaryDirectory(prefix="gadfly-")
        self._folder = Path(self._copy.name)
        self._write(self._setup.modules)

    def _write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(content)


def _open_model(
    registry: ModelRegistry,
    settings: Any,
    name: str = "",
    given: Callable[..., Any] | None = None,
    revision: str | None = None,
    step: Any = None,
) -> MeteredModel:
    if given:
        return registry.adopt(given, concurrency=settings.concurrency)
    model = registry.open(name, settings, step)
    if model.local and model.local.source.revision != revision:
        raise ModelError(f"The weights of '{name}' differ between nodes. Give each the same copy of them.")
    return model
