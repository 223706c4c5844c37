"""Stand-ins in the driver for the models and judges that the workers hold."""

import math
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import ray

from gadfly.distributed.worker import Recipe, Worker
from gadfly.distributed.worker_pool import WorkerPool
from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Case, Reply, Request, Rule, Score
from gadfly.judges.dialogues import scoring
from gadfly.models.threads import as_finished

if TYPE_CHECKING:
    from gadfly.models.local.jobs import Job
    from gadfly.models.local.weights import Step, Weights

T = TypeVar("T")

# The most that one call carries. A batch thins out at its end, so a local model gets two batches' worth.
_LOCAL_SHARE = 256
_JUDGE_SHARE = 64


def recipe_of(parts: Mapping[str, Any]) -> Recipe:
    try:
        return Recipe(ray.put({"files": {}, **parts}))
    except Exception:  # Pickling raises whatever the object's own code does.
        raise SettingsError(
            "A model or a judge passed from Python cannot be sent to the Ray workers. Put it in a module in the "
            "campaign folder, and name it as python:module:function."
        ) from None


def shares(items: Iterable[T], workers: int, most: int) -> Iterator[list[T]]:
    """Lists of up to `most`, even enough that the workers finish together."""
    for window in in_batches(items, workers * most):
        yield from in_batches(window, math.ceil(len(window) / workers))


class RemoteModel:
    def __init__(self, pool: WorkerPool, name: str, parts: Mapping[str, Any], share: int) -> None:
        self.name, self._pool, self._parts, self._share = name, pool, parts, share
        self._recipe = recipe_of(parts)

    def load(self) -> None:
        """Have the workers begin loading it, and wait for the first, whose error would be everyone's."""
        _first_of_all(self._pool, Worker.load_model, self._recipe)

    def ask(
        self, requests: Iterable[Request], **defaults: Any
    ) -> Generator[list[tuple[Request, Reply]], None, None]:
        def start(share: list[Request]) -> Any:
            numbered = [replace(request, key=place) for place, request in enumerate(share)]
            return self._pool.start(Worker.ask, self._recipe, numbered, defaults)

        for share, replies in self._spread(requests, start):
            yield [(request, replies[place]) for place, request in enumerate(share)]

    def _spread(self, items: Iterable[T], start: Any) -> Iterator[tuple[list[T], Any]]:
        """A few calls more than there are workers wait in the queue, so that none stands idle."""
        workers = self._pool.workers
        room = workers + math.ceil(workers / 4)
        with closing(as_finished(shares(items, workers, self._share), start, room)) as batches:
            for batch in batches:
                yield from batch


class RemoteLocalModel(RemoteModel):
    """The driver reads only its tokenizer and configuration, unless it fine-tunes it."""

    def __init__(self, pool: WorkerPool, name: str, parts: Mapping[str, Any], source: "Weights") -> None:
        super().__init__(pool, name, parts, 2 * (parts["settings"].batch_size or _LOCAL_SHARE // 2))
        self.source = source

    def after(self, step: "Step", **changes: float) -> "RemoteLocalModel":
        changed = {"step": dict(step), "settings": self._parts["settings"].model_copy(update=changes)}
        return RemoteLocalModel(self._pool, self.name, {**self._parts, **changed}, self.source)

    def complete(
        self,
        prompts: Sequence[tuple[str, int]],
        stops: Sequence[str],
        max_tokens: int,
        default_temperature: float = 1.0,
    ) -> Iterator[list[tuple["Job", str]]]:
        def start(places: list[int]) -> Any:
            own = [prompts[place] for place in places]
            return self._pool.start(
                Worker.complete, self._recipe, own, stops, max_tokens, default_temperature
            )

        for places, written in self._spread(range(len(prompts)), start):
            yield [(replace(job, key=places[job.key]), text) for job, text in written]


class RemoteJudge:
    """`here` is the judge if the driver has it too. Without it, a worker describes it, and the others must agree."""

    def __init__(
        self, pool: WorkerPool, name: str, parts: Mapping[str, Any], here: Judge | None = None
    ) -> None:
        self.name, self._pool, self._recipe, self._here = name, pool, recipe_of(parts), here
        self._facts: dict[str, tuple[str, float] | None] = {}

    def can_score(self, rule: Rule) -> bool:
        return self._under(rule) is not None

    def version(self, rule: Rule) -> str:
        return (self._under(rule) or ("", 1.0))[0]

    def threshold(self, rule: Rule) -> float:
        return (self._under(rule) or ("", 1.0))[1]

    def score(self, cases: Sequence[Case]) -> list[Score]:
        expected = {} if self._here else {case.rule.name: self._under(case.rule) for case in cases}
        # A reply's cases follow each other, and stay together.
        rules = len({case.rule.name for case in cases}) or 1
        calls = [
            self._pool.start(Worker.score, self._recipe, expected, share)
            for share in in_batches(cases, _JUDGE_SHARE * rules)
        ]
        return [score for call in calls for score in call.result()]

    def _under(self, rule: Rule) -> tuple[str, float] | None:
        if rule.name not in self._facts:
            told = _first_of_all(self._pool, Worker.describe_judge, self._recipe, rule)
            self._facts[rule.name] = scoring(self._here, rule) if self._here else told
        return self._facts[rule.name]


def _first_of_all(pool: WorkerPool, method: Any, *arguments: Any) -> Any:
    calls = [pool.start(method, *arguments) for _ in range(pool.workers)]
    return next(iter(wait(calls, return_when=FIRST_COMPLETED).done)).result()
