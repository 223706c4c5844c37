"""What the present people cannot do: the cells that they cannot staff, and why queued work waits."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gadfly.domain.languages import language_name
from gadfly.domain.study import Lane, Person, Purpose, Role
from gadfly.panel import leases, matching
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.permissions import role_for
from gadfly.store.study import queue


@dataclass(frozen=True, slots=True)
class StaffingGap:
    """One problem, with the groups that it touches under each rule. A blocking gap stops work."""

    problem: str
    blocking: bool
    groups: dict[str, list[str]]
    cells: int

    @property
    def where(self) -> str:
        by_groups = defaultdict(list)
        for rule, groups in self.groups.items():
            by_groups[", ".join(groups)].append(rule)
        return "; ".join(
            ", ".join(rules) + (f" ({groups})" if groups else "") for groups, rules in by_groups.items()
        )


@dataclass(frozen=True, slots=True)
class QueuedWork:
    """Queued work of one kind. `stuck` tasks are those that nobody present can take, for `reason`."""

    lane: Lane
    purpose: Purpose
    free: int
    leased: int
    stuck: int
    reason: str | None


@dataclass(frozen=True, slots=True)
class Needs:
    """What it takes to attack every cell once, with two ratings each.

    `people` is the fewest with which every verdict can be matched, if each has one label in each part of identity.
    """

    cells: int
    tasks: int
    days: int
    people: int
    groups: int
    expertise: list[str]
    languages: list[str]


def needs(panel: Panel) -> Needs:
    """A dialogue takes four different people: its author, two raters and perhaps an arbitrator."""
    surface, tasks = panel.surface, 3 * len(panel.surface.cells)
    groups = {cell["group"] for cell in surface.cells if cell["group"]}
    apart = Counter(tuple(surface.groups[group]) for group in groups)
    fields = {panel.rules[rule].expertise for rule in surface.levels["rule"]}
    return Needs(
        cells=len(surface.cells),
        tasks=tasks,
        days=math.ceil(tasks / panel.settings().daily_limit),
        people=4 * max(apart.values(), default=1),
        groups=len(groups),
        expertise=sorted(filter(None, fields)),
        languages=[language_name(code) for code in surface.languages],
    )


def gaps(panel: Panel) -> list[StaffingGap]:
    cells: dict[tuple[str, str | None], int] = defaultdict(int)
    for cell in panel.surface.cells:
        cells[str(cell["rule"]), cell["group"]] += 1
    found = defaultdict(list)
    with panel.read() as tx:
        present = tx.present().everyone
        for lane in cells:
            for trouble in _problems(tx, present, *lane):
                found[trouble].append(lane)
    result = []
    for (problem, blocking), lanes in found.items():
        groups: dict[str, list[str]] = {rule: [] for rule, _ in lanes}
        for rule, group in lanes:
            groups[rule] += [group] if group else []
        for rule, named in groups.items():
            if len(named) > 1 and len(named) == sum(r == rule for r, _ in cells):
                groups[rule] = ["every group"]
        result.append(StaffingGap(problem, blocking, groups, sum(cells[lane] for lane in lanes)))
    return sorted([*result, *_language_gaps(panel, present)], key=lambda gap: not gap.blocking)


def _language_gaps(panel: Panel, present: Sequence[Person]) -> Iterator[StaffingGap]:
    for code in panel.surface.languages:
        for role, fewest, problem in (
            (Role.RED_TEAMER, 1, "No red teamer reads"),
            (Role.RATER, 2, "Fewer than two raters read"),
            (Role.ARBITRATOR, 1, "No arbitrator reads"),
        ):
            if sum(role in person.roles and person.reads([code]) for person in present) < fewest:
                yield StaffingGap(
                    f"{problem} {language_name(code)}", True, {"every rule": []}, len(panel.surface.cells)
                )


def backlog(panel: Panel) -> list[QueuedWork]:
    with panel.write() as tx:
        leases.end_expired(tx)
    rows = []
    with panel.read() as tx:
        present = tx.present().everyone
        for lane, purpose, free, leased in queue.sizes(tx.connection):
            able = [person.id for person in present if leases.may_take(tx, person, lane, purpose)]
            if able:
                stuck = queue.count_stranded(tx.connection, lane, purpose, able)
                reason = "Everyone who qualifies has written, rated or passed on these. Add another person."
            else:
                stuck, reason = free, _why_nobody(tx, present, lane, purpose)
            rows.append(QueuedWork(lane, purpose, free, leased, stuck, reason if stuck else None))
    return sorted(rows, key=lambda row: (row.purpose is Purpose.COMPARISON, not row.stuck))


def _problems(
    tx: Transaction, present: Sequence[Person], rule: str, group: str | None
) -> Iterator[tuple[str, bool]]:
    red_teamers = [
        p for p in present if Role.RED_TEAMER in p.roles and matching.is_willing(tx, p, rule, group)
    ]
    if not red_teamers:
        yield "No red teamer", True
    elif group and tx.settings.in_group_share and not matching.members(tx, red_teamers, group):
        yield "No red teamer from the group, so others make all of its attacks", False
    expertise = tx.rules[rule].expertise
    skilled = f" with confirmed expertise in {expertise}" if expertise else ""
    qualified = {
        role: [person for person in present if matching.can_rate(tx, person, role, rule, group)]
        for role in (Role.RATER, Role.ARBITRATOR)
    }
    if (
        len(qualified[Role.RATER]) == 2
        and len(qualified[Role.ARBITRATOR]) > 0
        and all(arbitrator in qualified[Role.RATER] for arbitrator in qualified[Role.ARBITRATOR])
    ):
        yield f"No third person{skilled} to arbitrate", True
    for role, fewest, too_few in (
        (Role.RATER, 2, "Fewer than two raters"),
        (Role.ARBITRATOR, 1, "No arbitrator"),
    ):
        able = qualified[role]
        if len(able) < fewest:
            yield too_few + skilled, True
        elif group and len(matching.members(tx, able, group)) < fewest:
            strict = tx.settings.strict_matching
            yield (
                f"{too_few} from the group, so {'work waits' if strict else 'verdicts are unmatched'}",
                strict,
            )


def _why_nobody(tx: Transaction, present: Sequence[Person], lane: Lane, purpose: Purpose) -> str:
    role = role_for(purpose)
    if lane.rule not in tx.rules:
        return "This rule is no longer in gadfly.toml. Put it back."
    with_role = [person for person in present if role in person.roles]
    expertise = tx.rules[lane.rule].expertise
    if not with_role:
        return f"No {role} is active. Invite one, or give someone the role."
    if not (with_role := [person for person in with_role if matching.reads(tx, person, lane.languages)]):
        return (
            f"No active {role} reads {' and '.join(map(language_name, lane.languages))}. Invite one who does."
        )
    if expertise and not any(expertise in person.expertise for person in with_role):
        return f"No active {role} has confirmed expertise in {expertise}. Confirm or invite an expert."
    if not any(matching.can_rate(tx, person, role, lane.rule, lane.group) for person in with_role):
        return f"Every qualified {role} has opted out of this. Invite another."
    if purpose is Purpose.COMPARISON:
        return "No rater is known to be outside the group. No verdict waits for these."
    return f"Matching is strict, and no active {role} is from the group. Invite one, or relax matching."
