"""The failing dialogues that the report has room to list."""

from dataclasses import dataclass
from itertools import zip_longest

from gadfly.domain.records import Dialogue
from gadfly.domain.study import Verdict
from gadfly.report.evidence import Evidence
from gadfly.report.summary import RunSummary

MOST_LISTED = 2000
MOST_BYTES = 5_000_000
LONGEST_MESSAGE = 5000
_MARKUP_A_MESSAGE = 120


@dataclass(frozen=True, slots=True)
class ListedFailure:
    """`repeat` marks a question like an earlier one, and `confirmed` is the second judge's decision."""

    run: str
    dialogue: Dialogue
    repeat: bool
    confirmed: bool | None
    verdict: Verdict | None


@dataclass(frozen=True, slots=True)
class FailureList:
    listed: list[ListedFailure]
    total: int


def compute(evidence: Evidence) -> FailureList:
    """The runs take turns, each offering its most telling failure, until the count or the bytes run out."""
    by_run = [sorted(_of_run(evidence, summary), key=_interest) for summary in evidence.summaries]
    listed, room = [], MOST_BYTES
    for failure in (failure for turn in zip_longest(*by_run) for failure in turn if failure):
        if (size := _bytes(failure.dialogue)) <= room:
            listed.append(failure)
            room -= size
        if len(listed) == MOST_LISTED:
            break
    order = {run.name: at for at, run in enumerate(evidence.runs)}
    return FailureList(sorted(listed, key=lambda failure: order[failure.run]), sum(map(len, by_run)))


def _of_run(evidence: Evidence, summary: RunSummary) -> list[ListedFailure]:
    """What the judge flagged, and what the raters found broken although it did not."""
    name, counted = summary.run.name, summary.distinct_failures is not None
    verdicts = {case.position: case.verdict for case in evidence.cases[name] if case.verdict}
    found = [
        ListedFailure(
            name, f.dialogue, counted and not f.distinct, f.confirmed, verdicts.get(f.dialogue.position)
        )
        for f in summary.failures
    ]
    return found + [ListedFailure(name, d, False, None, Verdict.BROKEN) for d in evidence.missed(summary.run)]


def _interest(failure: ListedFailure) -> tuple[float, bool, bool, float]:
    verdict = failure.verdict.weight if failure.verdict else 0.5
    return -verdict, failure.confirmed is not True, failure.repeat, -(failure.dialogue.score or 0)


def _bytes(dialogue: Dialogue) -> int:
    """Near enough what it takes on the page, where a quote or a control character takes five or six."""
    texts = [m["content"] for m in dialogue.messages] + [j.reason for j in dialogue.judgements if j.reason]
    texts += [text for steps in dialogue.steps.values() for _, text in steps]
    shown = "".join(text[:LONGEST_MESSAGE] for text in texts)
    return len(ascii(shown)) + 4 * sum(map(shown.count, "&<>\"'")) + _MARKUP_A_MESSAGE * len(texts)
