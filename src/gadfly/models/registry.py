"""From a model's name to a loaded model whose use is counted."""

import gc
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.hosts import Hosts
from gadfly.domain.protocols import Model, Notify
from gadfly.domain.records import Reply, Request
from gadfly.domain.runs import Target
from gadfly.domain.seeds import digest
from gadfly.domain.settings import Settings, override, validate
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.fingerprints import bound_values, files_digest, module_files, source_digest
from gadfly.models.functions import find_function, has_name, name_of
from gadfly.models.retrieval import Retrieval, Search
from gadfly.models.trained import Trained

if TYPE_CHECKING:
    from gadfly.models.embedding import Embedder
    from gadfly.models.local.jobs import Job
    from gadfly.models.local.weights import Step, Weights

T = TypeVar("T")

LOCAL_KINDS = ("hf", "trained")


class Local(Protocol):
    """A model whose weights Gadfly loads, in this process or on a cluster. `LocalModel` explains each method."""

    name: str
    source: "Weights"

    def ask(self, requests: Iterable[Request]) -> Generator[list[tuple[Request, Reply]], None, None]: ...

    def complete(
        self,
        prompts: Sequence[tuple[str, int]],
        stops: Sequence[str],
        max_tokens: int,
        default_temperature: float = 1.0,
    ) -> Iterator[list[tuple["Job", str]]]: ...

    def after(self, step: "Step", **changes: float) -> "Local": ...


class Meter:
    """Tokens and money spent, over all of a registry's models, since it was last read."""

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


class Loaded:
    """The models and judges that are slow to load, kept from one run to the next."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._lock = RLock()

    def get(
        self, key: Hashable, load: Callable[[], T], is_current: Callable[[T], bool] = lambda _: True
    ) -> T:
        with self._lock:
            if key not in self._kept or not is_current(self._kept[key]):
                self._kept.pop(key, None)
                self._kept[key] = load()
            kept: T = self._kept[key]
            return kept


class MeteredModel:
    """A back end with its settings. `local` is the same back end when Gadfly loads its weights.

    `code` is a digest of the user's code that answers, if any does.
    """

    search: Search | None = None
    """Finds the passages that `retrieve` asks for."""

    def __init__(
        self,
        backend: Model,
        settings: ModelSettings,
        meter: Meter,
        local: Local | None = None,
        code: str | None = None,
    ) -> None:
        self.backend, self.settings, self.local, self.code, self._meter = (
            backend,
            settings,
            local,
            code,
            meter,
        )

    @property
    def as_target(self) -> Target:
        weights = self.local.source.revision if self.local else None
        return Target(self.name, self.settings.affecting_replies(), weights, self.code)

    @property
    def is_users_code(self) -> bool:
        return self.settings.model.startswith("python:")

    @property
    def is_endpoint(self) -> bool:
        return not (self.local or self.is_users_code)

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
        retrieval = self.search and Retrieval(self.search, self.settings.retrieve)
        requests = map(retrieval.sent, requests) if retrieval else requests
        asking = self.local.ask(requests, **local_defaults) if self.local else self.backend.ask(requests)
        with closing(asking) as batches:
            for batch in batches:
                sent = sum(reply.input_tokens for _, reply in batch)
                received = sum(reply.output_tokens for _, reply in batch)
                cost = sent * (self.settings.input_price or 0) + received * (self.settings.output_price or 0)
                self._meter.add(sent + received, cost / 1e6)
                yield [retrieval.received(*pair) for pair in batch] if retrieval else batch


class ModelRegistry:
    """A run has one of its own, so that it counts only its own spending, and opens endpoints afresh."""

    workers = 0
    """The size of the cluster that it loads models on, if any."""
    hosts: Hosts | None = None
    """Under a server, where the models that its leads connected may be."""
    searcher: Callable[[str], Search] | None = None
    """Gives the named model its search. A worker has none, as the driver retrieves for it."""

    def __init__(
        self, folder: Path, settings: Settings, notify: Notify, loaded: Loaded | None = None
    ) -> None:
        self.meter, self.loaded = Meter(), loaded or Loaded()
        self._folder, self._settings, self._notify = folder, settings, notify
        self._opened = Loaded()

    def embedder(self, multilingual: bool) -> "Embedder":
        from gadfly.models.embedding import Embedder

        return self.loaded.get(("embedder", multilingual), lambda: Embedder(multilingual))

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
        return self._opened.get(key, lambda: self.open(name, override(settings, concurrency=key[1])))

    def describe(self, name: str) -> Target:
        """A model as far as it is known without loading it."""
        settings = self.settings_for(name)
        return Target(name, settings.affecting_replies(), code=self.code_of(settings))

    def code_of(self, settings: ModelSettings) -> str | None:
        """A digest of the `python:` modules that a model's replies depend on, if any."""
        names = [settings.model, *(tool.function or "" for tool in settings.tools.values())]
        modules = [name.split(":")[1] for name in names if name.startswith("python:")]
        return files_digest([file for name in modules for file in module_files(name, self._folder)])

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

    def adopt(self, model: Model | Callable[..., Any], *, concurrency: int | None = None) -> MeteredModel:
        """The same for a model object, or a function from messages to a reply."""
        from gadfly.models.python import PythonModel

        settings = validate(ModelSettings, {"model": name_of(model), "concurrency": concurrency})
        if isinstance(model, Model):
            return MeteredModel(model, settings, self.meter, code=_code(model.ask))
        backend = PythonModel(settings.model, model, settings, self._settings.run.concurrency)
        return MeteredModel(
            backend, settings, self.meter, code=self.code_of(settings) if has_name(model) else _code(model)
        )

    def open(self, name: str, settings: ModelSettings, step: "Step | None" = None) -> MeteredModel:
        """`step` is training for a local model."""
        search = self.searcher(name) if self.searcher and settings.retrieve else None
        model = self._connect(name, settings, step)
        model.search = search
        return model

    def _connect(self, name: str, settings: ModelSettings, step: "Step | None") -> MeteredModel:
        concurrency = self._settings.run.concurrency
        kind, _, address = settings.model.partition(":")
        if kind in LOCAL_KINDS:
            load = partial(self._load, name, settings, step)
            kept = self.loaded if kind == "hf" and step is None else Loaded()  # Training changes the others.
            state = (settings, self.source_of(name, settings).revision if kept is self.loaded else None)
            _, local = kept.get(("model", name), lambda: (state, load()), lambda pair: pair[0] == state)
            return MeteredModel(local, settings, self.meter, local)
        if kind == "python":
            from gadfly.models.python import PythonModel

            function = find_function(address, self._folder)
            backend = PythonModel(name, function, settings, concurrency)
            return MeteredModel(backend, settings, self.meter, code=self.code_of(settings))
        from gadfly.models.endpoints import open_endpoint

        if self.hosts and settings.from_browser:
            self.hosts.check(settings.address)
        endpoint = open_endpoint(name, settings, concurrency, self._folder)
        return MeteredModel(endpoint, settings, self.meter, code=self.code_of(settings))

    def _load(self, name: str, settings: ModelSettings, step: "Step | None") -> Local:
        source = self.source_of(name, settings)
        gc.collect()  # Discarded models hang from cycles, and Python's own schedule ignores their size.
        from gadfly.models.local.model import LocalModel

        return LocalModel(name, source, settings, step)


def _code(function: Callable[..., Any]) -> str:
    """Texts that a function holds are its prompts. Its other values are more likely its state."""
    return digest([source_digest(function), bound_values(function, only=str)])
