"""Registries that put whatever computes on the workers.

Endpoints stay in the driver. They have nothing to load, and their keys, pacing and limits belong in one place.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from gadfly.distributed.joining import size_for
from gadfly.distributed.remote import RemoteJudge, RemoteLocalModel, RemoteModel
from gadfly.distributed.worker import Setup
from gadfly.distributed.worker_pool import WorkerPool
from gadfly.domain.application import Application
from gadfly.domain.protocols import Judge, Model, Notify
from gadfly.domain.settings import Settings
from gadfly.domain.settings.models import ModelSettings
from gadfly.judges.registry import JudgeChoice, JudgeRegistry
from gadfly.models.registry import LOCAL_KINDS, MeteredModel, ModelRegistry
from gadfly.models.trained import CARD, JUDGE, Trained

if TYPE_CHECKING:
    from gadfly.models.local.weights import Step

# A function's calls may be paid for, and those of a worker that dies are made again. So it gets few at once.
_FUNCTION_SHARE = 8


@contextmanager
def on_workers(
    folder: Path, settings: Settings, notify: Notify, application: Application | None
) -> Iterator[tuple["_Models", "_Judges"]]:
    """Ray must be connected."""
    size = size_for([node["Resources"] for node in ray.nodes() if node["Alive"]], settings.ray)
    notify(f"Ray workers: {size.workers}, each with cpus = {size.cpus} and gpus = {size.gpus:g}.")
    modules = {file.name: file.read_bytes() for file in folder.glob("*.py")}
    setup = Setup(folder.resolve(), modules, settings, application)
    with closing(WorkerPool(size, setup, settings.ray.outage_seconds, notify)) as pool:
        models = _Models(pool, folder, settings, notify)
        yield models, _Judges(pool, folder, settings, models, notify, application)


class _Models(ModelRegistry):
    def __init__(self, pool: WorkerPool, folder: Path, settings: Settings, notify: Notify) -> None:
        super().__init__(folder, settings, notify)
        self._pool, self.workers = pool, pool.workers

    def _connect(self, name: str, settings: ModelSettings, step: "Step | None") -> MeteredModel:
        kind = settings.model.partition(":")[0]
        if kind == "python":
            return self._function(name, settings, self.code_of(settings), {})
        if kind not in LOCAL_KINDS:
            return super()._connect(name, settings, None)
        source = self.source_of(name, settings.model_copy(update={"device": "auto"}))
        pinned = {"revision": source.base_revision}
        if kind == "hf" and Path(source.place).is_dir():
            pinned["model"] = f"hf:{Path(source.place).resolve()}"
        parts = {
            "name": name,
            "settings": settings.model_copy(update=pinned),
            "revision": source.revision,
            "files": _trained_files(self._folder, settings.model),
        }
        local = RemoteLocalModel(self._pool, name, parts, source)
        local.load()
        return MeteredModel(local, settings, self.meter, local)

    def adopt(self, model: Model | Callable[..., Any], *, concurrency: int | None = None) -> MeteredModel:
        here = super().adopt(model, concurrency=concurrency)
        return self._function(here.name, here.settings, here.code, {"given": model})

    def _function(
        self, name: str, settings: ModelSettings, code: str | None, more: dict[str, Any]
    ) -> MeteredModel:
        share = max(_FUNCTION_SHARE, settings.concurrency or 0)
        remote = RemoteModel(self._pool, name, {"name": name, "settings": settings, **more}, share)
        remote.load()
        return MeteredModel(remote, settings, self.meter, code=code)


class _Judges(JudgeRegistry):
    def __init__(
        self,
        pool: WorkerPool,
        folder: Path,
        settings: Settings,
        models: _Models,
        notify: Notify,
        application: Application | None,
    ) -> None:
        super().__init__(folder, settings, models, notify, application)
        self._pool = pool

    def choose(self, choice: JudgeChoice) -> Judge:
        if not isinstance(choice, str):
            here = super().choose(choice)
            return RemoteJudge(self._pool, here.name, {"choice": choice}, here)
        judge, others = (table := self.settings_for(choice)).judge, table.by_rule.values()
        if judge.startswith(("llm:", "moderation:")):  # A local model that judges is on the workers already.
            return super().choose(choice)
        names = [judge, *(self.settings_for(other).judge for other in others)]
        files = {
            path: content for name in names for path, content in _trained_files(self._folder, name).items()
        }
        return RemoteJudge(self._pool, choice, {"choice": choice, "files": files})


def _trained_files(folder: Path, name: str) -> dict[str, bytes]:
    if not name.startswith("trained:"):
        return {}
    home = Trained.named(folder, name.removeprefix("trained:")).folder
    files = (file for pattern in (CARD, JUDGE, "step-*") for file in home.glob(pattern))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
