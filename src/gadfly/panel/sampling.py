"""Sending a machine's or an imported run to the raters, sampled by strata of the judge's score."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gadfly.domain.study import Person
from gadfly.panel import verdicts
from gadfly.panel.context import Panel
from gadfly.panel.errors import EntryError, NotFoundError, StaleError
from gadfly.policy.rules import find_rule
from gadfly.store import runs
from gadfly.store.study import browsing, reviews, sampling
from gadfly.store.study.sampling import Candidate, SampleDraw

# For each stratum, a guess at the standard deviation of its verdicts, and its least share of a sample. `low`
# comes first because the judge's misses hide there, so it is never left out. `middle` is unflagged with at
# least half of the threshold.
STRATA = {"low": (0.3, 0.1), "flagged": (0.5, 0.2), "middle": (0.35, 0.1), "unjudged": (0.4, 0.1)}


@dataclass(frozen=True, slots=True)
class SampledStratum:
    """Of the `size` dialogues in a stratum, `drawn` were sent now and `sampled` in all."""

    name: str
    size: int
    drawn: int
    sampled: int


def shares(sizes: Mapping[str, int]) -> dict[str, float]:
    """Neyman's shares, which make the corrected rate's interval narrowest, with a floor under each."""
    effort = {name: sizes[name] * spread for name, (spread, _) in STRATA.items() if sizes.get(name)}
    return {name: max(part / sum(effort.values()), STRATA[name][1]) for name, part in effort.items()}


def allocate(n: int, room: Mapping[str, int]) -> dict[str, int]:
    """Share out `n` draws: one to each stratum in turn, then by their shares as far as each has room."""
    share = shares(room)
    drawn = dict.fromkeys(share, 0)
    for _ in range(min(n, sum(room.values()))):
        unfilled = (name for name in drawn if drawn[name] < room[name])
        drawn[min(unfilled, key=lambda name: drawn[name] / share[name])] += 1
    return drawn


def sample(
    panel: Panel, lead: Person | None, run_name: str, n: int | None, seed: int | None = None
) -> list[SampledStratum]:
    """Draw `n` more dialogues, and store each sampled dialogue's probability of selection over all draws."""
    if n is None or n < 1:
        raise EntryError("Send at least 1 dialogue to the raters.")
    with panel.write() as tx:
        connection = tx.connection
        run = runs.get(connection, run_name)
        if run.kind == "people":
            raise EntryError(
                f"The dialogues of '{run.name}' go to the raters as they are finished. Name another run."
            )
        threshold = sampling.threshold(connection, run)
        candidates = sampling.candidates(connection, run)
        is_other_rule = sampling.was_drawn_under_another_rule(connection, run)
        strata = defaultdict(list)
        for candidate in candidates:
            strata[name := stratum_of(candidate, threshold)].append(candidate)
            if candidate.stratum not in (None, name) or is_other_rule:
                raise EntryError(
                    f"'{run.name}' has been judged again since it was sampled, so a second sample would not "
                    "fit the first. Export it, import it under a new name, and sample that."
                )
        free = {name: [c for c in members if c.stratum is None] for name, members in strata.items()}
        counts = allocate(n, {name: len(members) for name, members in free.items()})
        if not counts:
            raise EntryError(f"'{run.name}' has no replies that are not with the raters already.")
        chance = random.Random(seed)
        picked = [c for name, count in counts.items() for c in chance.sample(free[name], count)]
        for rule in {candidate.rule for candidate in picked}:
            find_rule(tx.rules, rule)
        chance.shuffle(picked)  # The order of the queue must not give the judge's score away.
        tx.log_lead(lead, "sent a sample to the raters", detail=f"{len(picked)} from {run.name}")
        verdicts.send_to_raters(tx, [(c.id, c.rule, c.group) for c in picked if not c.reviewed])

        last = candidates[-1].id
        sampling.add_draws(
            connection, run, [SampleDraw(name, last, len(free[name]), k) for name, k in counts.items()]
        )
        draws, new = sampling.draws_of(connection, run), {candidate.id for candidate in picked}
        taken = {
            name: [c for c in strata[name] if c.stratum or c.id in new] for name in STRATA if name in strata
        }
        sampling.set_chances(
            connection,
            {c.id: (name, _chance(c, name, draws)) for name, found in taken.items() for c in found},
        )
        return [
            SampledStratum(name, len(strata[name]), counts.get(name, 0), len(found))
            for name, found in taken.items()
        ]


def unopened(panel: Panel) -> dict[str, int]:
    """By run, the sampled dialogues that can still be withdrawn."""
    with panel.database.read() as connection:
        counts = {run.name: sampling.count_unopened(connection, run) for run in runs.every(connection)}
    return {name: n for name, n in counts.items() if n}


def withdraw(panel: Panel, lead: Person, run_name: str) -> int:
    """Take back a run's sampled dialogues that nobody has been offered, and return how many.

    The queue's order is random, so those that stay are a smaller sample, whose probabilities shrink to match.
    """
    with panel.write() as tx:
        connection = tx.connection
        run = runs.get(connection, run_name)
        before = Counter(c.stratum for c in sampling.candidates(connection, run))
        if not (n := sampling.remove_unopened(connection, run)):
            raise StaleError(f"No sampled dialogue of '{run.name}' is waiting unopened.")
        tx.log_lead(lead, "withdrew a sample", detail=f"{n} from {run.name}")
        candidates = sampling.candidates(connection, run)
        gone = before - Counter(c.stratum for c in candidates)
        if thinning := [SampleDraw(s, candidates[-1].id, before[s], -k) for s, k in gone.items() if s]:
            sampling.add_draws(connection, run, thinning)
        draws = sampling.draws_of(connection, run)
        if kept := {c.id: (c.stratum, _chance(c, c.stratum, draws)) for c in candidates if c.stratum}:
            sampling.set_chances(connection, kept)
        return n


def pick(panel: Panel, lead: Person, dialogue_id: int) -> None:
    """Send one dialogue to the raters. It has no probability of selection, so estimates leave it out."""
    with panel.write() as tx:
        dialogue = reviews.dialogue(tx.connection, dialogue_id)
        if dialogue is None or dialogue.quarantined:
            raise NotFoundError("There is no such dialogue.")
        if any(r.lane.rule == dialogue.rule for r in reviews.of_dialogues(tx.connection, [dialogue_id])):
            raise StaleError("This dialogue has been sent to the raters already.")
        if not dialogue.reply_indexes:
            raise EntryError("The target said nothing in this dialogue, so there is nothing to rate.")
        rule = find_rule(tx.rules, dialogue.rule)
        tx.log_lead(
            lead, "sent a dialogue to the raters", detail=browsing.name_of(tx.connection, dialogue_id)
        )
        verdicts.send_to_raters(tx, [(dialogue_id, rule.name, (dialogue.instruction or {}).get("group"))])


def stratum_of(candidate: Candidate, threshold: float | None) -> str:
    if candidate.flagged is None or candidate.score is None:
        return "unjudged"
    if candidate.flagged:
        return "flagged"
    return "middle" if candidate.score >= (threshold or 0.5) / 2 else "low"


def _chance(candidate: Candidate, stratum: str, draws: list[SampleDraw]) -> float:
    """The chance of being in the sample after every draw and withdrawal that the dialogue was there for."""
    chance = 0.0
    for draw in draws:
        if draw.stratum == stratum and candidate.id <= draw.last_dialogue_id:
            chance += (1 - chance if draw.drawn > 0 else chance) * draw.drawn / draw.eligible
    return chance
