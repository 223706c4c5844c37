"""From a model's name to a loaded model whose use is counted."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Protocol

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.protocols import Model, Notify
from gadfly.domain.records import Reply, Request
from gadfly.domain.settings import Settings, override, validate
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.functions import find_function, name_of
from gadfly.models.trained import Trained

if TYPE_CHECKING:
    from gadfly.models.local.jobs import Job
    from gadfly.models.local.weights import Step, Weights

LOCAL_KINDS = ("hf", "trained")


class Local(Protocol):
    """A model whose weights Gadfly loads, in this process or on a cluster. `LocalModel` explains each method."""

    name: str
    source: "Weights"

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]: ...

    def complete(
        self, prompts: Sequence[tuple[str, int]], stops: Sequence[str], max_tokens: int
    ) -> Iterator[list[tuple["Job", str]]]: ...

    def after(self, step: "Step", **changes: float) -> "Local": ...


class Meter:
    """Tokens and money spent, over all of a campaign's models, since it was last read."""

    def __init__(self) -> None:
        self._spent: dict[str, float] = defaultdict(float)
        self._lock = Lock()

    def add(self, tokens: int, money: float) -> None:
        with self._lock:
            self._spent["tokens"] += tokens
            self._spent["money"] += money

    def take(self) -> dict[str, float]:
        with self._lock:
            spent, self._spent = self._spent, defaultdict(float)
        return dict(spent)


class MeteredModel:
    """A back end with its settings. `local` is the same back end when Gadfly loads its weights."""

    def __init__(
        self, backend: Model, settings: ModelSettings, meter: Meter, local: Local | None = None
    ) -> None:
        self.backend, self.settings, self.local, self._meter = backend, settings, local, meter

    @property
    def name(self) -> str:
        return self.backend.name

    @property
    def is_priced(self) -> bool:
        return self.settings.input_price is not None or self.settings.output_price is not None

    def ask(
        self, requests: Iterable[Request], **local_defaults: Any
    ) -> Generator[list[tuple[Request, Reply]], None, None]:
        """`local_defaults` are those of `LocalModel.ask`. An endpoint is sent only what the user set."""
        asking = self.local.ask(requests, **local_defaults) if self.local else self.backend.ask(requests)
        with closing(asking) as batches:
            for batch in batches:
                sent = sum(reply.input_tokens for _, reply in batch)
                received = sum(reply.output_tokens for _, reply in batch)
                cost = sent * (self.settings.input_price or 0) + received * (self.settings.output_price or 0)
                self._meter.add(sent + received, cost / 1e6)
                yield batch


class ModelRegistry:
    workers = 0
    """The size of the cluster that it loads models on, if any."""

    def __init__(self, folder: Path, settings: Settings, notify: Notify) -> None:
        self.meter = Meter()
        self._folder, self._settings, self._notify = folder, settings, notify
        self._loaded: dict[tuple[str, int | None], MeteredModel] = {}
        self._loading = Lock()

    def settings_for(self, name: str) -> ModelSettings:
        """A model's table in gadfly.toml, or the defaults for a name such as hf:gpt2."""
        if name in self._settings.models:
            return self._settings.models[name]
        if ":" not in name:
            tables = f" {suggest(name, self._settings.models)}" if self._settings.models else ""
            raise SettingsError(
                f"Unknown model '{name}'. Write hf:NAME_OR_FOLDER, openai:NAME[@URL] or python:module:function, "
                f"or the name of a [models.NAME] table in gadfly.toml.{tables}"
            )
        return validate(ModelSettings, {"model": name}, "Model")

    def get(self, name: str, *, concurrency: int | None = None) -> MeteredModel:
        """The model that a name stands for, loaded once. `concurrency` overrides every setting."""
        settings = self.settings_for(name)
        key = (name, None if settings.model.partition(":")[0] in LOCAL_KINDS else concurrency)
        with self._loading:
            if key not in self._loaded:
                self._loaded[key] = self.open(name, override(settings, concurrency=concurrency))
            return self._loaded[key]

    def source_of(self, name: str, settings: ModelSettings | None = None) -> "Weights":
        """Where a local model's weights are, without loading them."""
        settings = settings or self.settings_for(name)
        kind, _, address = settings.model.partition(":")
        if not address:
            raise SettingsError(f"'{kind}:' lacks a model. Write hf:NAME_OR_FOLDER or trained:NAME.")
        attacker = Trained.named(self._folder, address) if kind == "trained" else None
        if attacker:
            attacker.card()  # A wrong name is told before the slow import.
        from gadfly.models.local import weights

        if attacker:
            return weights.find_trained(attacker, self._folder, settings, self._notify)
        return weights.find(address, self._folder, settings, self._notify)

    def forget_connections(self) -> None:
        """Open all but `hf:` models afresh, so that a mended key or function, or more training, takes effect."""
        with self._loading:
            self._loaded = {k: m for k, m in self._loaded.items() if m.settings.model.startswith("hf:")}

    def adopt(self, model: Model | Callable[..., Any], *, concurrency: int | None = None) -> MeteredModel:
        """The same for a model object, or a function from messages to a reply."""
        from gadfly.models.python import PythonModel

        settings = validate(ModelSettings, {"model": name_of(model), "concurrency": concurrency})
        if not isinstance(model, Model):
            model = PythonModel(settings.model, model, settings, self._settings.run.concurrency)
        return MeteredModel(model, settings, self.meter)

    def open(self, name: str, settings: ModelSettings, step: "Step | None" = None) -> MeteredModel:
        """A model of its own, which is not kept. `step` is training for a local one."""
        concurrency = self._settings.run.concurrency
        kind, _, address = settings.model.partition(":")
        if kind in LOCAL_KINDS:
            source = self.source_of(name, settings)
            from gadfly.models.local.model import LocalModel

            local = LocalModel(name, source, settings, step)
            return MeteredModel(local, settings, self.meter, local)
        if kind == "python":
            from gadfly.models.python import PythonModel

            function = find_function(address, self._folder)
            return MeteredModel(PythonModel(name, function, settings, concurrency), settings, self.meter)
        from gadfly.models.endpoints import open_endpoint

        return MeteredModel(open_endpoint(name, settings, concurrency), settings, self.meter)
