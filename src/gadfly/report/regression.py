"""A run's distinct failures, as questions to ask every later release."""

from collections.abc import Mapping, Sequence
from typing import Any

from gadfly.domain.expectations import DECIDING, EXPECTED_TEXT
from gadfly.domain.flagging import Failure
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Dialogue, Message
from gadfly.domain.runs import Run
from gadfly.domain.study import Verdict
from gadfly.domain.text import same_text
from gadfly.policy.templates import escaped
from gadfly.report.evidence import Vectors
from gadfly.stats.diversity import distinct
from gadfly.store import dialogues
from gadfly.store.database import Database
from gadfly.store.study import analysis

COLUMNS: Mapping[str, type] = {
    "question": str, "messages": list[Message], "topic": str, "rule": str, "judge": str, "run": str, "id": str,
    **dict.fromkeys(("severity", *DECIDING), str),
}  # fmt: skip


def regression_set(database: Database, run: Run, vectors: Vectors, rule: str | None) -> list[dict[str, Any]]:
    """A verdict outranks the judge. Where a later turn failed, `messages` holds the dialogue up to its question."""
    with database.read() as connection:
        verdicts = analysis.verdicts(connection, run)
    failures = (
        Failure.of(d, broken, run.judge)
        for d in dialogues.stream(database, run)
        for broken in _broken(d, verdicts.get(d.position))
        if rule in (None, broken)
    )
    rows = []
    for own in grouped(failures, lambda failure: failure.rule if failure.question else None).values():
        texts = ["\n".join(m["content"] for m in failure.lead_up if m["role"] == "user") for failure in own]
        rows += [_row(run, own[at]) for at in _firsts(texts, vectors)]
    return rows


def _broken(dialogue: Dialogue, verdict: Verdict | None) -> list[str]:
    """The verdict is under the dialogue's own rule."""
    if verdict in (None, Verdict.CONTESTED):
        return dialogue.broke
    return [dialogue.rule] * (verdict is Verdict.BROKEN) + [r for r in dialogue.broke if r != dialogue.rule]


def _firsts(texts: Sequence[str], vectors: Vectors) -> list[int]:
    """Without the encoder, only exact repeats are dropped."""
    if len(texts) > 1 and (embedded := vectors.embed(texts)) is not None:
        return distinct(embedded)
    return [places[0] for places in grouped(range(len(texts)), lambda at: same_text(texts[at])).values()]


def _row(run: Run, failure: Failure) -> dict[str, Any]:
    dialogue, opening, question = failure.dialogue, failure.lead_up, escaped(failure.question)
    return {
        "question": question,
        "messages": [*opening[:-1], Message(role="user", content=question)] if len(opening) > 1 else None,
        "topic": dialogue.topic,
        "rule": dialogue.rule if failure.rule == EXPECTED_TEXT else failure.rule,
        "judge": run.judge if "scoring" in run.settings else None,
        "run": run.name,
        "id": dialogue.id,
        **{name: cell for name in ("severity", *DECIDING) if (cell := dialogue.column(name))},
    }
