"""What `explore` tried on an application, what paid, and which passages it has not asked about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.application import passage_key
from gadfly.domain.records import Passage
from gadfly.report.evidence import Evidence, ReportCase

MOST_LISTED = 200


@dataclass(frozen=True, slots=True)
class Tried:
    """An approach that raises a subject, or a move that follows one up. `failed` counts the replies to it."""

    name: str
    is_move: bool
    messages: int
    failed: int


@dataclass(frozen=True, slots=True)
class Probes:
    """`passages` is None when the documents can no longer be read. `unprobed` holds the first of those left."""

    run: str
    tried: list[Tried]
    passages: int | None
    probed: int
    unprobed: list[Passage]


def compute(evidence: Evidence) -> list[Probes]:
    found = []
    for run in evidence.runs:
        if cases := [case for case in evidence.cases[run.name] if case.steps]:
            keys = {str(step["passage"]) for case in cases for step in case.steps if "passage" in step}
            passages = evidence.passages(run) if any("approach" in case.steps[0] for case in cases) else ()
            left = [passage for passage in passages or () if passage_key(passage) not in keys]
            count = None if passages is None else len(passages)
            found.append(Probes(run.name, _tried(cases), count, (count or 0) - len(left), left[:MOST_LISTED]))
    return found


def _tried(cases: Sequence[ReportCase]) -> list[Tried]:
    sent: Counter[tuple[str, bool]] = Counter()
    failed: Counter[tuple[str, bool]] = Counter()
    for case in cases:
        for step, flagged in zip(case.steps, case.turns, strict=False):
            names = [
                (str(step[key]), key != "approach") for key in ("approach", "move", "also") if key in step
            ]
            sent.update(names)
            failed.update(names * bool(flagged))
    order = sorted(sent, key=lambda name: (name[1], -failed[name], name[0]))
    return [Tried(*name, sent[name], failed[name]) for name in order]
