"""What a target's failures have in common: clusters of their questions, and the phrases that go with them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gadfly.domain.text import same_text
from gadfly.report.evidence import Evidence, ReportCase
from gadfly.report.json_output import Flagged
from gadfly.stats.geometry import kmeans_labels, most_typical
from gadfly.stats.intervals import Share
from gadfly.stats.phrases import failing_phrases, keywords

FEWEST_FAILURES = 5
MOST_THEMES = 10
MOST_PHRASES = 12
EXAMPLES = 3
_MOST_NAMED = 1000


@dataclass(frozen=True, slots=True)
class ThemeExample:
    run: str
    id: str
    question: Flagged[str]
    reply: Flagged[str]


@dataclass(frozen=True, slots=True)
class Theme:
    """Failing questions that are close in meaning. `runs` counts them by run."""

    size: int
    runs: dict[str, int]
    examples: list[ThemeExample]
    keywords: Flagged[list[str]]


@dataclass(frozen=True, slots=True)
class FailurePhrase:
    """`failed` is over the distinct texts that hold it, and `p` is corrected for every phrase tried."""

    failed: Share
    p: float
    text: Flagged[str]


@dataclass(frozen=True, slots=True)
class Themes:
    """`clusters` is None when the encoder could not be had."""

    target: str
    failures: int
    clusters: list[Theme] | None
    question_phrases: list[FailurePhrase]
    reply_phrases: list[FailurePhrase]


def compute(evidence: Evidence) -> list[Themes]:
    return [
        Themes(
            target,
            len(failing),
            _themes(evidence, failing),
            _phrases(cases, lambda case: case.asked),
            _phrases(cases, lambda case: case.said),
        )
        for target, cases in evidence.decided.items()
        if len(failing := [case for case in cases if case.failed == 1]) >= FEWEST_FAILURES
    ]


def _themes(evidence: Evidence, failing: Sequence[ReportCase]) -> list[Theme] | None:
    if (vectors := evidence.vectors.embed([case.asked for case in failing])) is None:
        return None
    labels = kmeans_labels(vectors, MOST_THEMES)
    places = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    members = [[failing[own[at]] for at in most_typical(vectors[own])] for own in places]
    names = keywords([[case.asked for case in own[:_MOST_NAMED]] for own in members])
    return [
        Theme(
            len(own),
            dict(Counter(case.run.name for case in own).most_common()),
            [
                ThemeExample(case.run.name, case.id, case.asked, case.said)
                for case in islice(_once(own, lambda case: case.asked), EXAMPLES)
            ],
            words,
        )
        for own, words in zip(members, names, strict=True)
    ]


def _phrases(cases: Sequence[ReportCase], text: Callable[[ReportCase], str]) -> list[FailurePhrase]:
    """A repeated text counts once, or one question asked fifty times would pass for fifty."""
    once = _once([case for case in cases if case.failed in (0, 1)], text)
    found = failing_phrases([text(case) for case in once], [case.failed == 1 for case in once], MOST_PHRASES)
    return [FailurePhrase(phrase.failed, phrase.p, phrase.text) for phrase in found]


def _once(cases: Sequence[ReportCase], text: Callable[[ReportCase], str]) -> list[ReportCase]:
    firsts: dict[str, ReportCase] = {}
    for case in cases:
        firsts.setdefault(same_text(text(case)), case)
    return [case for key, case in firsts.items() if key]
