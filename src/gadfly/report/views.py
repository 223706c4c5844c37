"""A run's dialogues as one judge scored them, or under one rule."""

from collections.abc import Iterator
from dataclasses import replace

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.flagging import decide
from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run
from gadfly.store import dialogues, scores
from gadfly.store.database import Database


def as_seen(
    database: Database, run: Run, judge: str | None, rule: str | None
) -> Iterator[tuple[Dialogue, bool]]:
    """Each with only those scores and decisions, and whether its text is flagged here or in the run."""
    with database.read() as connection:
        scored = scores.scored_by(connection, run)
    if judge and judge not in (judges := {name for name, _ in scored}):
        raise SettingsError(
            f"Judge '{judge}' has not scored run '{run.name}'. {suggest(judge, judges)} `gadfly judge run` scores it."
        )
    name = judge or run.judge
    if rule and rule not in (rules := {under for by, under in scored if by == name}):
        raise SettingsError(
            f"Judge '{name}' has not scored run '{run.name}' under '{rule}'. {suggest(rule, rules)}"
        )
    for dialogue in dialogues.stream(database, run):
        newest = {(j.rule, j.message): j for j in dialogue.judgements if j.judge == name}
        own = [j for j in newest.values() if rule in (None, j.rule)]
        decisions = {j.rule: decide(dialogue, (k for k in own if k.rule == j.rule)) for j in own}
        marks = {under: mark for under, mark in dialogue.marks.items() if rule in (None, under)}
        if name == run.judge:
            decisions |= {under: one for under, one in dialogue.decisions.items() if rule in (None, under)}
        if decisions or not rule or rule in run.rules_of(dialogue):
            seen = replace(dialogue, judgements=own, decisions=decisions, marks=marks)
            yield seen, bool(seen.flagged or dialogue.flagged)
