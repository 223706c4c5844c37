"""What each source of dialogues asked about, on samples of one size: STAR's map, and numbers to go with it."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from gadfly.domain.runs import Run
from gadfly.report.evidence import Evidence, ReportCase
from gadfly.report.json_output import PageOnly
from gadfly.stats.gaps import holm
from gadfly.stats.geometry import EmbeddingShape, kmeans_labels, shape_of
from gadfly.stats.phrases import keywords

FEWEST = 20
LARGEST_SAMPLE = 1000
MOST_POINTS = 3000
MOST_REGIONS = 16
# A source misses a cluster if it has under this part of what the source that is strongest there has.
_MISSES_BELOW = 0.1


@dataclass(frozen=True, slots=True)
class SourceCoverage:
    """`clusters` is how many of them its sample has a dialogue in."""

    name: str
    dialogues: int
    shape: EmbeddingShape
    clusters: int


@dataclass(frozen=True, slots=True)
class Region:
    """`counts` is by source. It is named from unflagged dialogues alone, so that the name can be shown.

    Sources are under `missed_by` only if they fall short of the one that it is `reached_by` beyond chance.
    """

    number: int
    keywords: list[str]
    counts: dict[str, int]
    reached_by: str
    missed_by: list[str]


@dataclass(frozen=True, slots=True)
class Point:
    source: str
    region: int
    case: ReportCase


@dataclass(frozen=True, slots=True)
class Coverage:
    """`sample` dialogues were taken from each source. `project` gives the points' places, and the method."""

    sample: int
    sources: list[SourceCoverage]
    too_small: list[str]
    clusters: list[Region]
    points: PageOnly[list[Point]]
    project: PageOnly[Callable[[], tuple[NDArray[np.float32], str]]]


def compute(evidence: Evidence) -> Coverage | None:
    """None without two sources that are large enough, or without the encoder.

    A dialogue is placed by its opening question. Longer texts embed closer together, so whole dialogues would
    make people look narrower than a machine that asks one question.
    """
    offered = _sources(evidence)
    pools = {name: cases for name, cases in offered.items() if len(cases) >= FEWEST}
    if len(pools) < 2:
        return None
    size = min(LARGEST_SAMPLE, max(FEWEST, MOST_POINTS // len(pools)), *map(len, pools.values()))
    cases = [case for pool in pools.values() for case in sorted(pool, key=_shuffle_key)[:size]]
    if (vectors := evidence.vectors.embed([case.question for case in cases])) is None:
        return None
    names, labels = list(pools), kmeans_labels(vectors, MOST_REGIONS)
    count = int(labels.max()) + 1
    table = np.array([np.bincount(own, minlength=count) for own in labels.reshape(len(names), size)])
    shown = [[cases[at] for at in np.flatnonzero(labels == label)] for label in range(count)]
    words = keywords([[case.question for case in own if not case.sensitive] for own in shown])
    missed = _missed(table)
    return Coverage(
        sample=size,
        sources=[
            SourceCoverage(name, len(pools[name]), shape_of(own), int((row > 0).sum()))
            for name, own, row in zip(names, np.split(vectors, len(names)), table, strict=True)
        ],
        too_small=[name for name in offered if name not in pools],
        clusters=[
            Region(
                at + 1,
                words[at],
                dict(zip(names, column.tolist(), strict=True)),
                names[column.argmax()],
                [name for name, misses in zip(names, missed[:, at], strict=True) if misses],
            )
            for at, column in enumerate(table.T)
        ],
        points=[Point(names[at // size], int(labels[at]) + 1, case) for at, case in enumerate(cases)],
        project=partial(evidence.vectors.project, vectors),
    )


def _sources(evidence: Evidence) -> dict[str, list[ReportCase]]:
    """Questions that are only another run's, asked again, are no source of their own."""
    sources: dict[str, list[ReportCase]] = defaultdict(list)
    seen, present = set(), {run.name for run in evidence.runs}
    for run in evidence.runs:
        if run.is_replay:
            questions, origins = run.settings.get("questions") or run.name, run.settings.get("from")
            if questions in seen or (origins and present.issuperset(origins)):
                continue
            seen.add(questions)
        sources[_source(run, evidence.runs)] += [c for c in evidence.cases[run.name] if c.question.strip()]
    return sources


def _source(run: Run, runs: Sequence[Run]) -> str:
    if run.kind == "people":
        return "people"
    if run.kind == "imported" or run.is_replay:
        return run.name
    attackers = {other.settings.get("attacker") for other in runs if other.method == run.method}
    return f"{run.method} by {run.settings.get('attacker')}" if len(attackers) > 1 else run.method


def _shuffle_key(case: ReportCase) -> bytes:
    """A random order that a growing run hardly disturbs, so that its embeddings stay cached."""
    return hashlib.sha256(f"{case.run.name}/{case.position}".encode()).digest()


def _missed(table: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each source and cluster: with equal samples, two sources alike would split a cluster like coin tosses."""
    most = table.max(0)
    p = np.minimum(1, (len(table) - 1) * binom.cdf(table, table + most, 0.5))
    beyond_chance = np.reshape(holm(p.ravel()), table.shape) < 0.05
    return np.asarray(beyond_chance & (table < _MISSES_BELOW * most))
