"""The lead's list of dialogues: filtered, searched, sorted and counted."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gadfly.domain.records import Instruction
from gadfly.domain.study import Purpose, Triage
from gadfly.domain.text import short_name, storable
from gadfly.store.runs import HIDDEN
from gadfly.store.schema import FLAGGED, decisions, dialogues, runs
from gadfly.store.study.schema import UNDER_ITS_RULE, involvements, reviews, tasks, triage

SORTS = {
    "newest": "Newest first",
    "oldest": "Oldest first",
    "highest": "Highest score",
    "lowest": "Lowest score",
}


@dataclass(frozen=True, slots=True)
class Filter:
    """Which dialogues to list. `verdict` is a verdict, `waiting` or `flagged`.

    `search` is a short name, or words that must all be in the topic or the messages.
    """

    run: str | None = None
    rule: str | None = None
    verdict: str | None = None
    status: str | None = None
    disputed: bool = False
    before: int | None = None
    search: str = ""
    sort: str | None = None


@dataclass(frozen=True, slots=True)
class Reader:
    """Who reads the list, and the (lane id, purpose) of the tasks that they could be given."""

    person_id: int
    work: Collection[tuple[int, Purpose]]


@dataclass(frozen=True, slots=True)
class DialogueSummary:
    """A dialogue without its text. `blind` means that the reader may yet rate it, and so must not see others' views."""

    id: int
    run: str
    position: int
    run_kind: str
    rule: str
    instruction: Instruction | None
    quarantined: bool
    flagged: bool | None
    score: float | None
    review_id: int | None
    verdict: str | None
    matched: bool | None
    status: str
    blind: bool

    @property
    def name(self) -> str:
        return short_name(self.run, self.position)


_STATUS = sa.func.coalesce(triage.c.status, Triage.OPEN.value)
_SCORE = (
    sa.select(sa.func.max(decisions.c.score))
    .where(decisions.c.dialogue_id == dialogues.c.id)
    .correlate(dialogues)
    .scalar_subquery()
)
_IDS = (
    sa.select(dialogues.c.id)
    .join_from(dialogues, runs)
    .outerjoin(reviews, UNDER_ITS_RULE)
    .outerjoin(triage, triage.c.dialogue_id == dialogues.c.id)
    .where(~runs.c.name.startswith(HIDDEN))  # An import that has not finished.
)


def summaries(connection: sa.Connection, reader: Reader, ids: list[int]) -> list[DialogueSummary]:
    """Of those that exist, in the order given."""
    query = _IDS.where(dialogues.c.id.in_(ids)).add_columns(
        runs.c.name,
        dialogues.c.position,
        runs.c.kind,
        *dialogues.c["rule", "instruction", "quarantined"],
        FLAGGED,
        _SCORE,
        reviews.c.id,
        *reviews.c["verdict", "matched"],
        _STATUS,
        _blind(reader),
    )
    return sorted((DialogueSummary(*row) for row in connection.execute(query)), key=lambda s: ids.index(s.id))


def matching(connection: sa.Connection, reader: Reader, wanted: Filter) -> list[int]:
    """The ids of the unquarantined dialogues that fit, in order.

    Neither a filter nor the order tells anything about a dialogue to which the reader is blind.
    """
    query, blind = _IDS.where(~dialogues.c.quarantined), _blind(reader)
    for column, value in (
        (runs.c.name, wanted.run),
        (dialogues.c.rule, wanted.rule),
        (_STATUS, wanted.status),
    ):
        if value:
            query = query.where(column == storable(value))
    if wanted.verdict == "waiting":
        query = query.where(blind | (reviews.c.dialogue_id.is_not(None) & reviews.c.verdict.is_(None)))
    elif wanted.verdict == "flagged":
        query = query.where(FLAGGED.is_(True), ~blind)
    elif wanted.verdict:
        query = query.where(reviews.c.verdict == storable(wanted.verdict), ~blind)
    if wanted.disputed:
        query = query.where(reviews.c.disputed, ~blind)
    if wanted.before:
        query = query.where(dialogues.c.id < wanted.before)
    if wanted.sort in ("highest", "lowest"):
        score = sa.case((~blind, _SCORE))
        query = query.order_by((score.desc() if wanted.sort == "highest" else score.asc()).nulls_last())
    query = query.order_by(dialogues.c.id if wanted.sort == "oldest" else dialogues.c.id.desc())
    return _searched(connection, query, storable(wanted.search).strip())


def blind_ids(connection: sa.Connection, reader: Reader) -> set[int]:
    return set(connection.scalars(sa.select(dialogues.c.id).where(_blind(reader))))


def _searched(connection: sa.Connection, query: sa.Select[Any], search: str) -> list[int]:
    """Words are looked for here, since the messages are stored as escaped JSON and SQLite folds only ASCII."""
    if named := re.fullmatch(r"(.*?)\s*#([0-9]{1,9})", search):
        one = query.where(dialogues.c.position == int(named[2]) - 1)
        if found := list(connection.scalars(one.where(runs.c.name == named[1]) if named[1] else one)):
            return found
    if not (words := search.casefold().split()):
        return list(connection.scalars(query))
    found = []
    for row in connection.execute(
        query.add_columns(*dialogues.c["topic", "messages"]).execution_options(yield_per=1000)
    ):
        text = " ".join([row.topic or "", *(message["content"] for message in row.messages)]).casefold()
        if all(word in text for word in words):
            found.append(row.id)
    return found


def _blind(reader: Reader) -> sa.ColumnElement[bool]:
    own = reviews.alias()
    could_take = sa.or_(
        sa.false(),
        *(
            (tasks.c.purpose == purpose) & tasks.c.lane_id.in_(lanes)
            for purpose in Purpose
            if (lanes := [lane for lane, kind in reader.work if kind is purpose])
        ),
    )
    involved = sa.exists().where(
        involvements.c.review_id == own.c.id, involvements.c.person_id == reader.person_id
    )
    return (
        sa.exists()
        .where(own.c.dialogue_id == dialogues.c.id, tasks.c.review_id == own.c.id)
        .where((tasks.c.person_id == reader.person_id) | (could_take & ~involved.correlate(own)))
        .correlate(dialogues)
    )
