"""The dialogues of other runs, as a method or a training learns from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gadfly.domain.errors import SettingsError
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Decision, Dialogue, Rule
from gadfly.domain.runs import Run
from gadfly.panel.exports import verdict_labels
from gadfly.runs.judging import BATCH, Judging
from gadfly.store import dialogues
from gadfly.store.database import Database


def with_verdicts(
    database: Database, run: Run, judging: Judging | None = None, rules: Sequence[str] = ()
) -> Iterator[Dialogue]:
    """A run's scored dialogues, as its own judge or `judging` sees them. A verdict outranks its rule's score."""
    verdicts: dict[int, dict[str, Decision]] = defaultdict(dict)
    for rule in rules or (None,):
        for rated, broken in verdict_labels(database, run, rule):
            verdicts[rated.position][rule or rated.rule] = Decision(float(broken), broken)
    for batch in in_batches(dialogues.stream(database, run), BATCH):
        for dialogue in judging.score(batch, rules) if judging else batch:
            if dialogue.position in verdicts:
                dialogue = replace(dialogue, decisions={**dialogue.decisions, **verdicts[dialogue.position]})
            if dialogue.score is not None and dialogue.question.strip():
                yield dialogue


def scored_examples(
    database: Database, sources: Sequence[Run], judge: Judge, rules: Mapping[str, Rule], under: Sequence[str]
) -> list[Dialogue]:
    """The dialogues of --from, scored by a new run's judge under its rules."""
    examples = [
        dialogue
        for source in sources
        for dialogue in with_verdicts(database, source, Judging(database, source, rules, judge), under)
    ]
    if sources and not examples:
        raise SettingsError(
            f"Judge '{judge.name}' gave no score to any dialogue of --from, so there are no examples. "
            "Name a run with answered dialogues, and a judge that can score the rule."
        )
    return examples
