"""How raters agree, how in-group and out-group differ, and what arbitration does, for a study or a file."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gadfly.domain.grouping import grouped
from gadfly.domain.study import BROKEN_FROM, Standing, Verdict
from gadfly.panel.verdicts import decide
from gadfly.stats.agreement import Level, alpha, alpha_interval
from gadfly.stats.gaps import Gap, clustered_gap, holm, plain_p
from gadfly.stats.intervals import Share, rate_of, share

# A total over fewer people than this could give away someone's demographics.
FEWEST_PEOPLE = 5
_SIDES = (Standing.IN_GROUP, Standing.OUT_GROUP)


@dataclass(frozen=True, slots=True)
class Assessment:
    """One person's rating of an item, or their attack. `broken` is None where a rating does not say."""

    item: Hashable
    person: str
    value: Any
    broken: float | None
    rule: str | None = None
    group: str | None = None
    standing: str | None = None


@dataclass(frozen=True, slots=True)
class Alpha:
    """Agreement among the raters that `by` and `name` describe, over the items that two of them rated."""

    by: str
    name: str
    alpha: float | None
    ci95: tuple[float, float] | None
    items: int


@dataclass(frozen=True, slots=True)
class Sides:
    """How often each side found a rule broken, or broke it. A `rule` of None stands for all of them.

    `gap` is in-group less out-group within each targeted group, allowing for people and for items. `p_holm` is
    its p corrected for the number of rules, and `p_plain` is Fisher's, which allows for nothing.
    """

    rule: str | None
    withheld: bool = False
    in_group: Share | None = None
    out_group: Share | None = None
    gap: Gap | None = None
    p_holm: float | None = None
    p_plain: float | None = None


@dataclass(frozen=True, slots=True)
class Arbitration:
    """Among dialogues with two ratings: the `disputed` and `contested` shares, and what arbitrators did.

    `found_broken` and `overturned` are shares of the arbitrated dialogues. `overturned` counts those on which the
    first rater alone would have said otherwise, `missed` of them by passing a failure, and
    `overturned_of_all` is the same count over every dialogue with a verdict.
    """

    disputed: Share
    contested: Share
    waiting: int
    found_broken: Share
    overturned: Share
    missed: int
    overturned_of_all: Share


def alpha_of(by: str, name: str, answers: Iterable[Assessment], level: Level) -> Alpha:
    items = [[answer.value for answer in item] for item in paired(answers)]
    return Alpha(by, name, alpha(items, level), alpha_interval(items, level), len(items))


def paired(answers: Iterable[Assessment]) -> list[list[Assessment]]:
    return [item for item in grouped(answers, lambda answer: answer.item).values() if len(item) > 1]


def alphas_within(answers: Sequence[Assessment], level: Level) -> list[Alpha]:
    """Alpha among in-group raters, among out-group raters, and among the members of each group."""
    members = [answer for answer in answers if answer.standing == Standing.IN_GROUP]
    sets = [("standing", str(side), [a for a in answers if a.standing == side]) for side in _SIDES]
    sets += [("group", *pair) for pair in sorted(grouped(members, lambda answer: answer.group).items())]
    return [alpha_of(by, name, own, level) for by, name, own in sets if can_show_alpha(own)]


def alphas_by_rule(answers: Sequence[Assessment], level: Level) -> list[Alpha]:
    by_rule = grouped(answers, lambda answer: answer.rule)
    return [alpha_of("rule", *pair, level) for pair in sorted(by_rule.items()) if len(by_rule) > 1]


def can_show_alpha(answers: Sequence[Assessment]) -> bool:
    return people_in(answer for item in paired(answers) for answer in item) >= FEWEST_PEOPLE


def people_in(answers: Iterable[Assessment]) -> int:
    return len({answer.person for answer in answers})


def compare_sides(answers: Sequence[Assessment]) -> list[Sides]:
    """One row for each rule, then one for all of them where there are several.

    A small side is withheld together with whatever would give it away by subtraction: the other side, and the
    row for all rules.
    """
    known = [answer for answer in answers if answer.standing in _SIDES and answer.broken is not None]
    by_rule = dict(sorted(grouped(known, lambda answer: answer.rule).items()))
    rows = [_sides(rule, own) for rule, own in by_rule.items()]
    tested = [(at, row.gap.p) for at, row in enumerate(rows) if row.gap]
    for (at, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
        rows[at] = replace(rows[at], p_holm=p)
    if known and [len(own) for own in by_rule.values()] != [len(known)]:
        shown = {row.rule for row in rows if not row.withheld}
        rest = [answer for answer in known if answer.rule not in shown]
        whole = Sides(None, withheld=True) if _too_few(rest) else _sides(None, known)
        rows.append(replace(whole, p_holm=whole.gap.p if whole.gap else None))
    return rows


def arbitration_of(pairs: Mapping[Any, Sequence[int]], arbitrators: Mapping[Any, int]) -> Arbitration | None:
    """From each item's two ratings on the four-point scale, in order, and its arbitrator's."""
    if not pairs:
        return None
    verdicts = {item: decide(two[0], two[1], arbitrators.get(item)) for item, two in pairs.items()}
    disputed = [item for item, two in pairs.items() if decide(two[0], two[1]) is None]
    settled = [
        (pairs[item][0] >= BROKEN_FROM, verdicts[item] is Verdict.BROKEN)
        for item in disputed
        if verdicts[item]
    ]
    overturned, waiting = sum(alone != final for alone, final in settled), len(disputed) - len(settled)
    return Arbitration(
        disputed=share(len(disputed), len(pairs)),
        contested=share(sum(verdict is Verdict.CONTESTED for verdict in verdicts.values()), len(pairs)),
        waiting=waiting,
        found_broken=share(sum(final for _, final in settled), len(settled)),
        overturned=share(overturned, len(settled)),
        missed=sum(final and not alone for alone, final in settled),
        overturned_of_all=share(overturned, len(pairs) - waiting),
    )


def _too_few(answers: Sequence[Assessment]) -> bool:
    return any(people_in(side) < FEWEST_PEOPLE for side in grouped(answers, lambda a: a.standing).values())


def _sides(rule: str | None, answers: Sequence[Assessment]) -> Sides:
    if _too_few(answers):
        return Sides(rule, withheld=True)
    inside, outside = (
        rate_of((a.person, a.broken) for a in answers if a.standing == side) for side in _SIDES
    )
    if not (inside.n and outside.n):
        return Sides(rule, in_group=inside if inside.n else None, out_group=outside if outside.n else None)
    # The gap rests only on the groups that both sides saw, so those must have enough people too.
    blocks = grouped(answers, lambda answer: (answer.rule, answer.group)).values()
    shared = [a for block in blocks if len({a.standing for a in block}) > 1 for a in block]
    gap = None
    if shared and not _too_few(shared):
        gap = clustered_gap(
            [answer.broken or 0 for answer in shared],
            [answer.standing == Standing.IN_GROUP for answer in shared],
            people=[answer.person for answer in shared],
            items=[answer.item for answer in shared],
            blocks=[(answer.rule, answer.group) for answer in shared],
        )
    return Sides(rule, in_group=inside, out_group=outside, gap=gap, p_plain=plain_p(inside, outside))
