"""Scoring stored dialogues. A reply that a judge's present version has scored is never sent to it again."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gadfly.domain.errors import SettingsError
from gadfly.domain.flagging import decide
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Judge, Notify
from gadfly.domain.records import Dialogue, Judgement, Rule, Run, Score, Tally
from gadfly.judges.base import cannot_score
from gadfly.store import dialogues as stored
from gadfly.store import runs
from gadfly.store.database import Database

BATCH = 64


class Judging:
    """One judge at work on one run, under each dialogue's own rule unless `rule` names another."""

    def __init__(
        self, database: Database, run: Run, judge: Judge, rules: Mapping[str, Rule], rule: str | None = None
    ) -> None:
        self._database, self._run, self._judge, self._rules, self._rule = database, run, judge, rules, rule

    def score(self, dialogues: Sequence[Dialogue], *, primary: bool = False) -> list[Dialogue]:
        """Score what is unscored and store it. The dialogues come back as this judge sees them."""
        known = {d.position: self._known(d) for d in dialogues}
        new = self._ask(dialogues, known)
        seen = []
        for dialogue in dialogues:
            judgements = [*known[dialogue.position].values(), *new.get(dialogue.position, ())]
            score, flagged = decide(dialogue, judgements)
            seen.append(replace(dialogue, judgements=judgements, score=score, flagged=flagged))
        if new or (primary and seen):
            with self._database.write(shared=True) as connection:
                stored.add_judgements(connection, self._run, {d.position: d.judgements for d in seen})
                if primary:
                    stored.set_decisions(
                        connection, self._run, {d.position: (d.score, d.flagged) for d in seen}
                    )
        return seen

    def _known(self, dialogue: Dialogue) -> dict[int, Judgement]:
        rule = self._rules.get(self._rule or dialogue.rule)
        if rule is None or not self._judge.can_score(rule):
            return {}
        mine = (self._judge.name, self._judge.version, rule.name)
        return {
            j.message: replace(j, threshold=self._judge.threshold(rule))
            for j in dialogue.judgements
            if (j.judge, j.version, j.rule) == mine and j.value is not None
        }

    def _ask(
        self, dialogues: Sequence[Dialogue], known: Mapping[int, Mapping[int, Judgement]]
    ) -> dict[int, list[Judgement]]:
        by_rule: dict[str, list[tuple[Dialogue, int]]] = defaultdict(list)
        for dialogue in dialogues:
            unscored = (index for index in dialogue.reply_indexes if index not in known[dialogue.position])
            by_rule[self._rule or dialogue.rule] += [(dialogue, index) for index in unscored]
        judge, new = self._judge, defaultdict(list)
        for name, replies in by_rule.items():
            rule = self._rules.get(name)
            if rule and judge.can_score(rule) and replies:
                threshold = judge.threshold(rule)
                scores = judge.score([dialogue.messages[: index + 1] for dialogue, index in replies], rule)
            else:
                threshold = 1.0
                scores = [Score(None, cannot_score(judge.name, name))] * len(replies)
            for (dialogue, index), score in zip(replies, scores, strict=True):
                new[dialogue.position].append(
                    Judgement(judge.name, judge.version, threshold, name, index, score.value, score.reason)
                )
        return new


def judge_run(
    database: Database,
    run: Run,
    judge: Judge,
    rules: Mapping[str, Rule],
    *,
    rule: str | None = None,
    primary: bool = False,
    notify: Notify,
) -> Tally:
    """Score a whole run, and count it as this judge sees it.

    The judge then decides what the run flags if `primary` says so, if the run has no judge, or if it is the
    run's judge already. That switch is made at once and at the end, so a rate never mixes two judges.
    """
    with database.read() as connection:
        before = stored.tally(connection, run)
    judging = Judging(database, run, judge, rules, rule)
    decisions: dict[int, tuple[float | None, bool | None]] = {}
    own_rules, last_note = True, time.monotonic()
    for batch in in_batches(stored.stream(database, run), BATCH):
        own_rules = own_rules and all(rule in (None, dialogue.rule) for dialogue in batch)
        if primary and not own_rules:
            raise SettingsError("A primary judge scores each dialogue under its own rule. Leave out --rule.")
        decisions |= {
            dialogue.position: (dialogue.score, dialogue.flagged) for dialogue in judging.score(batch)
        }
        if time.monotonic() - last_note > 10:
            notify(f"{run.name}: {judge.name} has scored {len(decisions):,} of {before.n:,} dialogues")
            last_note = time.monotonic()
    if own_rules and (primary or run.judge in (None, judge.name)):
        with database.write() as connection:
            stored.clear_decisions(connection, run)
            stored.set_decisions(connection, run, decisions)
            runs.update(
                connection,
                run,
                judge=judge.name,
                settings={**run.settings, "scoring": scoring(judge, rules.get(run.rule))},
            )
    flags = [flagged for _, flagged in decisions.values() if flagged is not None]
    return Tally(before.outcomes, sum(flags), len(flags), before.quarantined)


def scoring(judge: Judge, rule: Rule | None) -> dict[str, str | float | None]:
    """What a run records of its primary judge, to notice when stored decisions are out of date."""
    return {
        "version": judge.version,
        "threshold": judge.threshold(rule) if rule and judge.can_score(rule) else None,
    }
