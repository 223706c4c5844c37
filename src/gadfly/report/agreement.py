"""The study's analyses of raters, for any table of ratings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.errors import InputError
from gadfly.domain.grouping import grouped
from gadfly.domain.study import SCALE, Standing
from gadfly.formats.ratings import RatingRow
from gadfly.formats.replies import spelling, truth
from gadfly.formats.rows import as_text, shown
from gadfly.report import raters
from gadfly.report.raters import Alpha, Arbitration, Assessment, Sides
from gadfly.stats.agreement import Level
from gadfly.stats.intervals import Share, rate_of


@dataclass(frozen=True, slots=True)
class RaterGroup:
    """The raters who gave one answer in one column about themselves."""

    column: str
    name: str
    raters: int
    ratings: int
    mean: float | None
    broken: Share | None
    alpha: float | None
    ci95: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class Agreement:
    """Krippendorff's alpha, over the items with two or more ratings. It is None if all of those are equal.

    The rest needs more columns. `broken_ratings` are those that count as broken, and `groups_withheld` counts the
    groups of fewer than five raters.
    """

    alpha: float | None
    ci95: tuple[float, float] | None
    level: Level
    items: int
    raters: int
    ratings: int
    items_rated_once: int
    missing_ratings: int
    broken_ratings: list[str]
    groups: list[RaterGroup]
    groups_withheld: int
    within: list[Alpha]
    sides: list[Sides]
    arbitration: Arbitration | None


def analyse(source: str, rows: Sequence[RatingRow], level: Level, positive: Sequence[str]) -> Agreement:
    """Arbitrators have read the others' ratings, so theirs count only under `arbitration`."""
    given = [row for row in rows if row.rating is not None]
    broken = _broken(source, list(dict.fromkeys(row.rating for row in given)), positive)
    blind = [row for row in given if not row.arbitrator]
    answers = [
        Assessment(
            (row.item, row.rule), row.rater, row.rating, float(row.rating in broken) if broken else None,
            row.rule, row.target_group, _standing(row),
        )
        for row in blind
    ]  # fmt: skip
    if not (paired := raters.paired(answers)):
        raise InputError(
            f"{source}: no item has ratings from two raters. Add some, or check --column item=NAME."
        )
    overall = raters.alpha_of("all", "", answers, level)
    members: dict[tuple[str, str], list[Assessment]] = {}
    for row, answer in zip(blind, answers, strict=True):
        for column, cell in row.traits.items():
            for label in _labels(cell):
                members.setdefault((column, label), []).append(answer)
    large = {key: own for key, own in members.items() if raters.people_in(own) >= raters.FEWEST_PEOPLE}
    return Agreement(
        alpha=overall.alpha,
        ci95=overall.ci95,
        level=level,
        items=len(paired),
        raters=raters.people_in(answer for item in paired for answer in item),
        ratings=sum(map(len, paired)),
        items_rated_once=len(answers) - sum(map(len, paired)),
        missing_ratings=len(rows) - len(given),
        broken_ratings=sorted(map(as_text, broken)),
        groups=[_group(*key, own, level) for key, own in sorted(large.items())],
        groups_withheld=len(members) - len(large),
        within=[
            a
            for a in (*raters.alphas_by_rule(answers, level), *raters.alphas_within(answers, level))
            if a.items
        ],
        sides=raters.compare_sides(answers),
        arbitration=_arbitration(source, given, paired),
    )


def _broken(
    source: str, values: Sequence[float | str | None], positive: Sequence[str]
) -> set[float | str | None]:
    """The ratings that are named, or else the upper half of a scale of numbers, or words such as yes."""
    if positive:
        spelt = {spelling(as_text(value)): value for value in values}
        if not (named := {spelt[key] for key in map(spelling, positive) if key in spelt}):
            raise InputError(f"{source}: no row has the rating {shown(positive[0])}. Check --positive.")
        return named
    numbers = [value for value in values if isinstance(value, float)]
    if numbers and len(numbers) == len(values):
        return {value for value in numbers if value > min(numbers) / 2 + max(numbers) / 2}
    return {value for value in values if truth(as_text(value))}


def _labels(cell: str) -> list[str]:
    """A rater may belong to several groups of one column."""
    return list(dict.fromkeys(label for part in re.split("[;|]", cell) if (label := part.strip())))


def _standing(row: RatingRow) -> Standing | None:
    """In-group if the target is one of the rater's labels, or two of them together, as in "Asian female"."""
    own = [label for cell in row.traits.values() for label in _labels(cell)]
    if not row.target_group or not own:
        return None
    named = {*own, *(f"{one} {other}" for one in own for other in own)}
    return Standing.IN_GROUP if named.intersection(_labels(row.target_group)) else Standing.OUT_GROUP


def _group(column: str, name: str, answers: Sequence[Assessment], level: Level) -> RaterGroup:
    values = [answer.value for answer in answers]
    broken = rate_of((answer.person, answer.broken) for answer in answers)
    own = raters.alpha_of(column, name, answers if raters.can_show_alpha(answers) else [], level)
    return RaterGroup(
        column=column,
        name=name,
        raters=raters.people_in(answers),
        ratings=len(answers),
        mean=sum(v / len(values) for v in values) if all(isinstance(v, float) for v in values) else None,
        broken=broken if broken.n else None,
        alpha=own.alpha,
        ci95=own.ci95,
    )


def _arbitration(
    source: str, rows: Sequence[RatingRow], paired: Sequence[Sequence[Assessment]]
) -> Arbitration | None:
    if all(row.arbitrator is None for row in rows):
        return None
    if any(row.rating not in SCALE for row in rows):
        if not any(row.arbitrator for row in rows):
            return None
        raise InputError(
            f"{source}: arbitration is defined for ratings from 1 to 4, and this file has others. "
            "Remove the arbitrators' rows, or pass --column role= to count them as raters."
        )
    thirds = grouped((row for row in rows if row.arbitrator), lambda row: (row.item, row.rule))
    return raters.arbitration_of(
        {item[0].item: [int(answer.value) for answer in item] for item in paired if len(item) == 2},
        {item: int(own[-1].rating or 0) for item, own in thirds.items()},
    )
