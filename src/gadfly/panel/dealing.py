"""Dealing instructions to people: evenly, to the right side of each group, and where the lead steers."""

import math
from collections import Counter
from random import Random

import numpy as np

from gadfly.domain.errors import SettingsError
from gadfly.domain.records import Instruction
from gadfly.domain.runs import Run
from gadfly.domain.study import Attack, Person, Role, Standing
from gadfly.panel import matching
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, StaleError
from gadfly.policy.dealer import Floats, least_dealt
from gadfly.policy.instructions import cell_key, matches
from gadfly.store import dialogues, runs
from gadfly.store.study import attacks, queue
from gadfly.store.study.attacks import CellTotals

MOST_STEERED = 100_000
# Handicaps are in deals: a cell with a handicap of 1 competes as if one of its levels were 1 further ahead.
_PER_ATTACK_OWED = 1.9
_MOST_FAVOUR = 0.9
_DEAL_AGAIN = -1e6
_LAST_RESORT = 1e6


def find_run(panel: Panel, tx: Transaction) -> Run | None:
    """The run of people's dialogues, if it has begun. It is tied to its target once that has replied."""
    runs.check_name(tx.settings.run)
    run = runs.find(tx.connection, tx.settings.run)
    if run and run.kind != "people":
        raise SettingsError(
            f"The run '{run.name}' does not hold people's dialogues. Give study.run a new name."
        )
    if run and run.target and not run.target.same_as(panel.target) and _has_replies(tx, run):
        was, now = run.target.name, panel.target.name
        if was == now:
            was, now = f"{was}, whose settings or code have changed", "it as it is now"
        raise SettingsError(
            f"The run '{run.name}' began with the target {was}. Give study.run a new name to test {now}."
        )
    return run


def adopt_target(panel: Panel, tx: Transaction) -> Run | None:
    """The same, after recording the present target in a run that names another, or only a name."""
    run = find_run(panel, tx)
    if run and (
        "target_settings" not in run.settings or not (run.target and run.target.same_as(panel.target))
    ):
        return runs.update(tx.connection, run, settings={**run.settings, **panel.target.stored})
    return run


def _has_replies(tx: Transaction, run: Run) -> bool:
    return dialogues.next_position(tx.connection, run) > 0 or attacks.any_has_turns(tx.connection, run)


def deal(panel: Panel, tx: Transaction, person: Person) -> None:
    """Open an attack for a person, unless they have opted out of every cell or read none of the languages."""
    connection, surface = tx.connection, tx.surface
    languages = [code for code in surface.dealt_languages if person.reads([code])]
    if surface.dealt_languages and not languages:
        return
    run = adopt_target(panel, tx) or runs.create(
        connection,
        tx.settings.run,
        kind="people",
        method="people",
        rule=surface.levels["rule"][0],
        settings=panel.target.stored,
    )
    for attack in attacks.untouched(connection, tx.now - tx.settings.abandon_hours * 3600):
        give_back(tx, attack)
    stored = attacks.totals(connection, run)
    totals = [stored.get(key) or CellTotals() for key in surface.index]
    handicaps = _handicaps(tx, person, totals)
    random = np.random.default_rng()

    place, steer_id = None, None
    steers = attacks.open_steers(connection)
    turn = sum(steer.dealt for steer in steers) % max(1, len(steers))
    for steer in steers[turn:] + steers[:turn]:
        if steer.dialogue_id and matching.avoids_tags(tx, person, steer.dialogue_id):
            continue
        inside = np.array([matches(cell, steer.levels) for cell in surface.cells]) & (
            handicaps < _LAST_RESORT / 2
        )
        counts = np.array([total.steered for total in totals], dtype=float)
        if (place := panel.dealer.pick(counts, np.where(inside, handicaps, math.inf), random)) is not None:
            steer_id = steer.id
            attacks.add_to_steer(connection, steer.id, 1)
            break
    if place is None:
        handicaps[np.array([total.returned > 0 for total in totals]) & (handicaps <= 0)] += _DEAL_AGAIN
        place = panel.dealer.pick(np.array([total.dealt for total in totals], dtype=float), handicaps, random)
    if place is None:
        return
    cell = instruction = surface.cells[place]
    if languages:
        dealt = {code: (stored.get(_key_of_language(code)) or CellTotals()).dealt for code in languages}
        instruction = {**cell, "language": least_dealt(languages, dealt, Random())}
        _count_language(tx, run.id, instruction, 1)
    standing = matching.standing(tx, person, cell["group"])
    attacks.add(connection, run, person, instruction, standing, steer_id, tx.now)
    if steer_id and (varied := attacks.varied_by(connection, steer_id)):
        keep_from_rating(tx, varied)
    again = steer_id is None and totals[place].returned > 0
    attacks.add_to_totals(
        connection, run.id, cell_key(cell), returned=-again, **_shares(standing, steer_id, 1)
    )


def keep_from_rating(tx: Transaction, dialogue_id: int) -> None:
    """Whoever was asked to vary a dialogue has been told that it failed, and so must not rate it."""
    told = attacks.asked_to_vary(tx.connection, dialogue_id)
    for task in queue.of_dialogue(tx.connection, dialogue_id):
        for person_id in told:
            if not queue.is_involved(tx.connection, task.review_id, person_id):
                queue.involve(tx.connection, task.review_id, task.lane, person_id)


def give_back(tx: Transaction, attack: Attack) -> None:
    """Have an attack's cell dealt again."""
    if not attacks.give_up_cell(tx.connection, attack):
        return
    shares = _shares(attack.standing, attack.steer_id, -1) | {"returned": int(attack.steer_id is None)}
    attacks.add_to_totals(tx.connection, attack.run_id, tx.surface.key_of(attack.instruction), **shares)
    _count_language(tx, attack.run_id, attack.instruction, -1)
    if attack.steer_id is not None:
        attacks.add_to_steer(tx.connection, attack.steer_id, -1)


def count_finished(tx: Transaction, attack: Attack) -> None:
    """Count an attack as covering its cell, even if it was given up as abandoned."""
    held = attacks.give_up_cell(tx.connection, attack)
    shares = {} if held else _shares(attack.standing, attack.steer_id, 1)
    attacks.add_to_totals(
        tx.connection, attack.run_id, tx.surface.key_of(attack.instruction), finished=1, **shares
    )
    _count_language(tx, attack.run_id, attack.instruction, int(not held))


def steer(
    panel: Panel,
    lead: Person | None,
    levels: Instruction,
    wanted: int | None,
    varying: tuple[str, int] | None = None,
) -> None:
    """Deal the next `wanted` instructions from the cells that have these levels, on top of their share.

    Several steers take turns. `varying` is a weakness's id, and the dialogue of it that the attacks start from.
    """
    if not levels:
        raise EntryError("Choose at least one level to steer toward.")
    if not any(matches(cell, levels) for cell in panel.surface.cells):
        raise EntryError("No instruction has all of those levels. Only rules about groups take a group.")
    if wanted is None or not 1 <= wanted <= MOST_STEERED:
        raise EntryError(f"Ask for between 1 and {MOST_STEERED:,} more attacks.")
    with panel.write() as tx:
        tx.log_lead(
            lead,
            "steered",
            detail=f"{wanted} more: {f'varying {varying[0]}' if varying else in_words(levels)}",
        )
        attacks.add_steer(tx.connection, levels, wanted, varying[1] if varying else None)


def in_words(levels: Instruction) -> str:
    return ", ".join(level or f"no {parameter}" for parameter, level in levels.items())


def stop_steering(panel: Panel, lead: Person, steer_id: int) -> None:
    with panel.write() as tx:
        tx.log_lead(lead, "stopped steering")
        if not attacks.remove_steer(tx.connection, steer_id):
            raise StaleError("That steering has ended already.")


def _key_of_language(code: str) -> str:
    """A language's total is kept among the cells'."""
    return cell_key({"language": code})


def _count_language(tx: Transaction, run_id: int, instruction: Instruction, more: int) -> None:
    if code := tx.surface.language_of(instruction):
        attacks.add_to_totals(tx.connection, run_id, _key_of_language(code), dealt=more)


def _shares(standing: Standing | None, steer_id: int | None, sign: int) -> dict[str, int]:
    return {
        "dealt" if steer_id is None else "steered": sign,
        "in_group": sign * (standing is Standing.IN_GROUP),
    }


def _handicaps(tx: Transaction, person: Person, totals: list[CellTotals]) -> Floats:
    """By cell: infinite if the person opted out, and lower the more its group needs their side.

    The push is finite, so a group whose members are slow is still covered, by others.
    """
    surface, share = tx.surface, tx.settings.in_group_share
    by_members: Counter[str | None] = Counter()
    dealt: Counter[str | None] = Counter()
    for cell, total in zip(surface.cells, totals, strict=True):
        dealt[cell["group"]] += total.dealt + total.steered
        by_members[cell["group"]] += total.in_group
    owed = {group: share * (dealt[group] + 1) - 0.5 - by_members[group] for group in surface.groups}
    present = tx.present()

    def handicap(rule: str, group: str | None) -> float:
        if not matching.is_willing(tx, person, rule, group):
            return math.inf
        if group is None:
            return 0
        member = matching.standing(tx, person, group) is Standing.IN_GROUP
        if not any(
            Role.RED_TEAMER in other.roles
            and (matching.standing(tx, other, group) is Standing.IN_GROUP) != member
            and matching.is_willing(tx, other, rule, group)
            for other in (present.everyone if member else present.members[group])
        ):
            return 0
        return max(-_MOST_FAVOUR, _PER_ATTACK_OWED * (-owed[group] if member else owed[group]))

    lanes = [(str(cell["rule"]), cell["group"]) for cell in surface.cells]
    by_lane = {lane: handicap(*lane) for lane in set(lanes)}
    handicaps = np.array([by_lane[lane] for lane in lanes], dtype=float)
    skipped = {surface.key_of(cell) for cell in attacks.skipped_by(tx.connection, person)}
    handicaps[[surface.index[key] for key in skipped if key in surface.index]] += _LAST_RESORT
    return handicaps
