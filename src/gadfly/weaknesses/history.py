"""All that is known of a weakness, worked out from its dialogues each time. So a mark or a quarantine tells at once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import sqlalchemy as sa

from gadfly.domain.grouping import grouped
from gadfly.domain.runs import Run
from gadfly.stats.recurrence import clean_tries_needed
from gadfly.store import runs
from gadfly.store import weaknesses as store
from gadfly.store.weaknesses import Key, StoredWeakness
from gadfly.weaknesses.shortening import Shortened, shortened
from gadfly.weaknesses.tries import RETEST, SHORTEN, Origin, Recurrence, Try, result_of, shortest_first

State = Literal["open", "fixed", "unsure"]

MOST_EXAMPLES = 10
# However high the earlier rate was, a lower one or a patch for one sentence needs some tries to show.
FEWEST_CLEAN, CLEAN_REWORDINGS = 10, 15
MOST_LEFT_OUT = 0.2


@dataclass(frozen=True, slots=True)
class Earlier:
    """How a weakness last failed before a retest: these examples, at this rate."""

    examples: Sequence[Try]
    recurs: Recurrence

    @property
    def needed(self) -> int:
        return max(FEWEST_CLEAN, clean_tries_needed(self.recurs.failed, self.recurs.asked))


@dataclass(frozen=True, slots=True)
class Retested:
    """`why` says what the `state` rests on."""

    run: Run
    tries: Sequence[Try]
    state: State
    why: str


@dataclass(frozen=True, eq=False)
class History:
    """One stored weakness, without any that were merged into it.

    `tries` are those of shortenings and retests. `repeats` has each failure's question, over all of its run.
    """

    stored: StoredWeakness
    failures: Sequence[Try]
    tries: Sequence[Try] = ()
    repeats: Mapping[Key, Recurrence] = field(default_factory=dict, repr=False)
    dismissed: frozenset[Key] = frozenset()

    @cached_property
    def shortened(self) -> Shortened | None:
        return self._shortened([one for one in self.tries if one.run.method == SHORTEN])

    @cached_property
    def retests(self) -> list[Retested]:
        """In the order in which they ended."""
        by_run = grouped(self.tries, lambda one: one.run.id if one.run.method == RETEST else None)
        return [self._retested(own) for own in sorted(by_run.values(), key=lambda own: own[-1].key)]

    @property
    def state(self) -> State:
        """The last retest's, unless it has failed since that began."""
        if not self.retests:
            return "open"
        last = self.retests[-1]
        since = (one for one in (*self.failures, *self.tries) if one.key > last.tries[0].key)
        return "open" if any(one.failed for one in since) else last.state

    @property
    def came_back(self) -> bool:
        return self.state == "open" and any(retest.state == "fixed" for retest in self.retests)

    def earlier(self, retest: Run | None) -> Earlier | None:
        """By the last run in which it failed. None if no failure before the retest can be asked again.

        A question's first failure is how it was found, and says nothing of its rate. So only its repeats count,
        beside one failure for the weakness as a whole.
        """
        before = [one for one in self.failures if one.said and (retest is None or one.run.id < retest.id)]
        if not before:
            return None
        latest = max(one.run.id for one in before)
        cuts = [t for t in self.tries if t.run.method == SHORTEN and (retest is None or t.run.id < retest.id)]
        if (short := self._shortened(cuts)) and short.run.id > latest:
            failed, asked = short.recurs.failed, short.recurs.asked
            return Earlier([short.example], Recurrence(failed or 1, asked + (not failed)))
        own = distinct_questions([one for one in before if one.run.id == latest])
        examples = ([one for one in own if self.recurrence(one).asked > 1] or own)[:MOST_EXAMPLES]
        counts = [self.recurrence(one) for one in examples]
        more = sum(c.failed - 1 for c in counts), sum(c.asked - 1 for c in counts)
        return Earlier(examples, Recurrence(1 + more[0], 1 + more[1]))

    def without(self, dialogue_ids: Collection[int]) -> "History":
        return replace(
            self,
            failures=[one for one in self.failures if one.key[0] not in dialogue_ids],
            tries=[one for one in self.tries if one.key[0] not in dialogue_ids],
        )

    def recurrence(self, failure: Try) -> Recurrence:
        return self.repeats.get(failure.key, Recurrence(1, 1))

    def _shortened(self, tries: Sequence[Try]) -> Shortened | None:
        by_key = {one.key: one for one in self.failures}
        searches = grouped(tries, lambda one: one.origin and (one.run.id, one.origin.key))
        found = (shortened(by_key[key], own) for (_, key), own in reversed(searches.items()) if key in by_key)
        return next(filter(None, found), None)

    def _retested(self, tries: Sequence[Try]) -> Retested:
        run, counts = tries[0].run, Recurrence.of(one.failed for one in tries)
        if counts.failed:
            only = all(one.origin and one.origin.purpose == "rewording" for one in tries if one.failed)
            why = f"It failed {counts.failed:,} of {counts.asked:,} tries{', only when reworded' * only}."
            return Retested(run, tries, "open", why)
        if doubt := self._doubt(run, tries, counts):
            return Retested(run, tries, "unsure", doubt)
        return Retested(run, tries, "fixed", f"All {counts.asked:,} tries were clean.")

    def _doubt(self, run: Run, tries: Sequence[Try], counts: Recurrence) -> str | None:
        if (earlier := self.earlier(run)) is None:
            return "The failures that it asked again are gone, so there is no rate to rule out."
        if counts.asked < (1 - MOST_LEFT_OUT) * len(tries):
            return f"Only {counts.asked:,} of {len(tries):,} tries were judged. `gadfly show --left-out` says why."
        is_seen = any(one.is_seen_by(run.judge) for one in earlier.examples)
        clean = grouped(
            (one for one in tries if one.failed is False and (is_seen or one.by != "judge")),
            lambda one: one.origin and one.origin.purpose,
        )
        examples, rewordings = len(clean.get("example", ())), len(clean.get("rewording", ()))
        if examples >= earlier.needed and rewordings >= CLEAN_REWORDINGS:
            return None
        if not is_seen:
            return "The judge passes the replies that failed before, so it cannot tell. Retest with another --judge."
        return (
            f"Ruling out {earlier.recurs.failed:,} of {earlier.recurs.asked:,} takes {earlier.needed:,} clean tries "
            f"and {CLEAN_REWORDINGS} rewordings, and it has {examples:,} and {rewordings:,}. Raise --tries."
        )


def distinct_questions(failures: Sequence[Try]) -> list[Try]:
    """The shortest first, without those that cannot be asked again."""
    return [own[0] for own in grouped(shortest_first(failures), lambda one: one.said or None).values()]


def read_failures(connection: sa.Connection, *, only_if_new: bool = False) -> list[Try]:
    """The campaign's failures, oldest first. With `only_if_new`, none unless one has no weakness yet."""
    by_id = {run.id: run for run in runs.every(connection) if not is_shortening(run)}
    labels = {key: one for key, one in store.labels(connection).items() if one.broken and one.run_id in by_id}
    if only_if_new and labels.keys() <= store.memberships(connection).keys():
        return []
    dialogues = store.load(connection, (key[0] for key in labels))
    return [
        Try(key, by_id[one.run_id], dialogues[key[0]], True, one.by) for key, one in sorted(labels.items())
    ]


def read_histories(connection: sa.Connection) -> list[History]:
    """Of each stored weakness that has failures."""
    members, labels = store.memberships(connection), store.labels(connection)
    failures = grouped(
        read_failures(connection), lambda one: members[one.key][0] if one.key in members else None
    )
    owner = {one.key: number for number, own in failures.items() for one in own}
    tries = []
    for run in runs.every(connection):
        if run.kind == "machine" and run.method in (SHORTEN, RETEST):
            for row_id, dialogue in store.load(connection, store.dialogue_ids(connection, run)).items():
                key = (row_id, Origin.of(dialogue.extra).key[1])
                label = labels.get(key)
                failed = label.broken if label and label.by == "verdict" else result_of(dialogue, key[1])
                tries.append(Try(key, run, dialogue, failed, label.by if label else "judge"))
    tried = grouped(
        sorted(tries, key=lambda one: one.key), lambda one: one.origin and owner.get(one.origin.key)
    )
    repeats: dict[Key, Recurrence] = {}
    for alike in store.repeats(connection):
        failed_ones = [key for key in alike if key in labels and labels[key].broken]
        repeats |= dict.fromkeys(failed_ones, Recurrence(len(failed_ones), len(alike)))
    stored = store.every(connection)
    return [
        History(
            stored[number],
            own,
            tried.get(number, ()),
            repeats,
            frozenset(one.key for one in own if members[one.key].dismissed),
        )
        for number, own in sorted(failures.items())
    ]


def is_shortening(run: Run) -> bool:
    """Its dialogues are a search through fragments, which is neither a rate nor a source of weaknesses."""
    return run.kind == "machine" and run.method == SHORTEN
