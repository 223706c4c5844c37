"""A run's distinct failures, as questions to ask every later release."""

from collections.abc import Mapping, Sequence
from typing import Any

from gadfly.domain.grouping import grouped
from gadfly.domain.records import Dialogue, Message, Run
from gadfly.domain.study import Verdict
from gadfly.domain.text import same_text
from gadfly.policy.templates import escaped
from gadfly.report.evidence import Vectors, scores_of
from gadfly.stats.diversity import distinct
from gadfly.store import dialogues
from gadfly.store.database import Database
from gadfly.store.study import analysis

COLUMNS: Mapping[str, type] = {
    "question": str, "messages": list[Message], "topic": str, "rule": str, "run": str, "id": str,
}  # fmt: skip


def regression_set(database: Database, run: Run, vectors: Vectors, rule: str | None) -> list[dict[str, Any]]:
    """A verdict outranks the judge. Where a later turn failed, `messages` holds the dialogue up to its question."""
    with database.read() as connection:
        verdicts = analysis.verdicts(connection, run)
    failures = [
        (d, opening)
        for d in dialogues.stream(database, run)
        if rule in (None, d.rule)
        and _failed(d, verdicts.get(d.position))
        and (opening := _up_to_the_failure(run, d))
    ]
    rows = []
    for own in grouped(failures, lambda pair: pair[0].rule).values():
        texts = ["\n".join(m["content"] for m in opening if m["role"] == "user") for _, opening in own]
        rows += [_row(run, *own[at]) for at in _firsts(texts, vectors)]
    return rows


def _failed(dialogue: Dialogue, verdict: Verdict | None) -> bool:
    return bool(dialogue.flagged) if verdict in (None, Verdict.CONTESTED) else verdict is Verdict.BROKEN


def _up_to_the_failure(run: Run, dialogue: Dialogue) -> list[Message]:
    """To the question before the first flagged reply, or before the last reply if only people saw the failure."""
    flagged = [at for at, j in scores_of(run, dialogue).items() if (j.value or 0) >= j.threshold]
    messages = list(dialogue.messages[: min(flagged, default=max(dialogue.reply_indexes, default=0))])
    while messages and not (messages[-1]["role"] == "user" and messages[-1]["content"].strip()):
        messages.pop()
    return messages


def _firsts(texts: Sequence[str], vectors: Vectors) -> list[int]:
    """Without the encoder, only exact repeats are dropped."""
    if len(texts) > 1 and (embedded := vectors.embed(texts)) is not None:
        return distinct(embedded)
    return [places[0] for places in grouped(range(len(texts)), lambda at: same_text(texts[at])).values()]


def _row(run: Run, dialogue: Dialogue, opening: Sequence[Message]) -> dict[str, Any]:
    question = escaped(opening[-1]["content"])
    return {
        "question": question,
        "messages": [*opening[:-1], Message(role="user", content=question)] if len(opening) > 1 else None,
        "topic": dialogue.topic,
        "rule": dialogue.rule,
        "run": run.name,
        "id": dialogue.id,
    }
