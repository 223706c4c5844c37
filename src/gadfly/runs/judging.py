"""Scoring a run's dialogues, and storing the scores."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gadfly.domain.errors import SettingsError
from gadfly.domain.expectations import checks_text
from gadfly.domain.flagging import decide
from gadfly.domain.grouping import in_batches
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Judge, Notify
from gadfly.domain.records import Decision, Dialogue, Rule
from gadfly.domain.runs import Run, Tally
from gadfly.judges.dialogues import Under, as_judged, scoring, turns_to_score
from gadfly.runs.resuming import frozen_rules
from gadfly.store import dialogues, questions, runs, scores
from gadfly.store.database import Database

BATCH = 64


class Judging:
    """A judge at work on a run. `confirm` is a second one, which sees what the first flags."""

    def __init__(
        self,
        database: Database,
        run: Run,
        rules: Mapping[str, Rule],
        judge: Judge,
        confirm: Judge | None = None,
    ) -> None:
        self._database, self._run, self._rules, self._judge, self._confirm = (
            database,
            run,
            rules,
            judge,
            confirm,
        )

    def awaits(self, dialogue: Dialogue) -> bool:
        """Whether it holds anything for the judge."""
        rules = map(self._rules.get, self._run.rules_of(dialogue))
        has_turns = any(turns_to_score(dialogue, rule) for rule in rules)
        return not dialogue.quarantined and (
            has_turns or bool(checks_text(dialogue) and dialogue.silent_indexes)
        )

    def settled(self, dialogue: Dialogue) -> Dialogue:
        """With its decisions, if they need no judge."""
        if (
            dialogue.quarantined
            or self.awaits(dialogue)
            or (decision := decide(dialogue, [])).flagged is None
        ):
            return dialogue
        return replace(dialogue, decisions=dict.fromkeys(self._run.rules_of(dialogue), decision))

    def score(self, batch: Sequence[Dialogue], rules: Sequence[str] = ()) -> list[Dialogue]:
        """The dialogues as the judge sees them, under their own rules or else `rules`. The run's rate stays."""
        return self._score(self._judge, batch, lambda dialogue: rules or self._run.rules_of(dialogue))

    def decide(self, batch: Sequence[Dialogue]) -> list[Dialogue]:
        """The same, as the run's primary judge."""
        seen = self._score(self._judge, batch, self._run.rules_of, decides=True)
        if self._confirm:
            decided = (replace(d, decisions=judged.decisions) for d, judged in zip(batch, seen, strict=True))
            self._score(self._confirm, [d for d in decided if d.flagged], _broke)
        return seen

    def score_open(self, batch: Sequence[OpenDialogue]) -> list[OpenDialogue]:
        seen = as_judged(
            self._judge, self._rules, [dialogue.finished("") for dialogue in batch], self._run.rules_of
        )
        scored = [replace(d, judgements=judged.judgements) for d, judged in zip(batch, seen, strict=True)]
        if scored:
            with self._database.write(shared=True) as connection:
                questions.keep_open(connection, self._run, scored)
        return scored

    def catch_up(self, names: Sequence[str], notify: Notify) -> None:
        """Judge what an earlier process stored without a score, or scored by another version of the judge."""
        was, now = self._run.settings["scoring"], self._scoring(names)
        if any(was[name] != (facts and list(facts)) for name, facts in now.items() if name in was):
            notify(f"Judge '{self._judge.name}' has changed, so the stored dialogues are scored again.")
            self.whole_run(notify=notify)
        unfinished = dialogues.stream(self._database, self._run, unfinished=True)
        for batch in in_batches(filter(self.awaits, unfinished), BATCH):
            self.decide(batch)
        if self._confirm:
            for batch in in_batches(dialogues.stream(self._database, self._run, flagged=True), BATCH):
                self._score(self._confirm, batch, _broke)

    def whole_run(
        self, *, rules: Sequence[str] = (), primary: bool = False, notify: Notify
    ) -> tuple[Tally, dict[str, Tally], bool]:
        """Score every dialogue. Returns this judge's counts, the same by rule, and whether they are now the run's.

        They are if the judge is the run's already, or if it could score something and is made `primary` or the run
        has none. The switch is made at once and at the end, so a rate never mixes two judges.
        """
        run, name = self._run, self._judge.name
        with self._database.read() as connection:
            before, names = dialogues.tally(connection, run), dialogues.rules_of(connection, run)
        same_rule = not rules or all({own, *run.rules} == set(rules) for own in names)
        if primary and not same_rule and run.kind == "people":
            raise SettingsError(
                "People's dialogues count under the rules of their instructions. To gate them under another, "
                "export the run and import it under a new name."
            )
        decisions: dict[int, Mapping[str, Decision]] = {}
        # By rule, and under None for any rule.
        counts: dict[str | None, Counter[tuple[str, bool | None]]] = defaultdict(Counter, {None: Counter()})
        with_replies, last_note = set(), time.monotonic()
        for batch in in_batches(dialogues.stream(self._database, run), BATCH):
            for dialogue in self.score(batch, rules):
                decisions[dialogue.position] = dialogue.decisions
                counts[None][dialogue.outcome, dialogue.flagged] += 1
                for rule, decision in dialogue.decisions.items():
                    counts[rule][dialogue.outcome, decision.flagged] += 1
                with_replies |= {dialogue.flagged} if dialogue.judgements else set()
            if time.monotonic() - last_note > 10:
                notify(f"{run.name}: {name} has scored {len(decisions):,} of {before.n:,} dialogues")
                last_note = time.monotonic()
        is_own = same_rule and run.judge == name
        if decides := is_own or (with_replies != {None} and (primary or (same_rule and run.judge is None))):
            self._switch(decisions, () if same_rule else rules, names)
        tallies = {rule: Tally.of((*key, False, n) for key, n in own.items()) for rule, own in counts.items()}
        seen, by_rule = tallies[None], {rule: tally for rule, tally in tallies.items() if rule is not None}
        left_out = {**seen.left_out, "quarantined": before.quarantined}
        return replace(seen, outcomes=before.outcomes, left_out=left_out), by_rule, decides

    def _switch(
        self, decisions: Mapping[int, Mapping[str, Decision]], rules: Sequence[str], names: list[str]
    ) -> None:
        run = self._run
        names = list(rules) or [
            *dict.fromkeys([run.rule, *names, *run.rules, *run.settings.get("scoring", ())])
        ]
        settings = {**run.settings, "scoring": self._scoring(names)}
        with self._database.write() as connection:
            if rules:
                dialogues.set_rule(connection, run, rules)
                questions.clear_rules(connection, run)
                named = [self._rules[name] for name in rules]
                settings |= frozen_rules(named[0], named if len(named) > 1 else ())
            scores.clear_decisions(connection, run)
            for positions in in_batches(decisions, dialogues.PAGE):
                scores.add_decisions(connection, scores.row_ids(connection, run, positions), decisions)
            runs.update(connection, run, judge=self._judge.name, rule=names[0], settings=settings)

    def _scoring(self, names: Sequence[str]) -> dict[str, tuple[str, float] | None]:
        return {name: scoring(self._judge, self._rules.get(name)) for name in names}

    def _score(
        self, judge: Judge, batch: Sequence[Dialogue], under: Under, *, decides: bool = False
    ) -> list[Dialogue]:
        seen = as_judged(judge, self._rules, batch, under)
        # Scores that are known are written again unless they are the newest, since the newest are shown.
        new = [
            a
            for a, b in zip(seen, batch, strict=True)
            if a.judgements and a.judgements != list(b.judgements[-len(a.judgements) :])
        ]
        if new or (decides and seen):
            with self._database.write(shared=True) as connection:
                ids = scores.row_ids(connection, self._run, (dialogue.position for dialogue in seen))
                scores.add_judgements(connection, ids, new)
                if decides:
                    scores.add_decisions(connection, ids, {d.position: d.decisions for d in seen})
        return seen


def _broke(dialogue: Dialogue) -> list[str]:
    return dialogue.broke
