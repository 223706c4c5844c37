"""Red teamers' attacks, the running totals of each cell, and the lead's steering."""

import json
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Instruction
from gadfly.domain.runs import Run
from gadfly.domain.study import Attack, ClosedAttack, Person, Standing, Steer
from gadfly.store import open_dialogues
from gadfly.store.schema import dialogues, runs
from gadfly.store.study.schema import attacks, cells, steers


@dataclass(frozen=True, slots=True)
class CellTotals:
    dealt: int = 0
    steered: int = 0
    in_group: int = 0
    returned: int = 0
    finished: int = 0


_TOTALS = [field.name for field in fields(CellTotals)]
_ATTACKS = sa.select(*(attacks.c[field.name] for field in fields(Attack)))


def add(
    connection: sa.Connection,
    run: Run,
    person: Person,
    instruction: Instruction,
    standing: Standing | None,
    steer_id: int | None,
    now: float,
) -> None:
    row = {
        "run_id": run.id,
        "person_id": person.id,
        "open_for": person.id,
        "state": "open",
        "instruction": dict(instruction),
        "standing": standing,
        "steer_id": steer_id,
        "under_way": open_dialogues.to_json(
            OpenDialogue(rule=str(instruction["rule"]), instruction=instruction)
        ),
        "draft": "",
        "attempt": 0,
        "seconds": 0,
        "touched_at": now,
    }
    connection.execute(attacks.insert(), row)


def open_for(connection: sa.Connection, person_id: int) -> Attack | None:
    """The one attack that a person has not closed."""
    row = connection.execute(_ATTACKS.where(attacks.c.open_for == person_id)).first()
    return _attack(row) if row else None


def closed(connection: sa.Connection, person: Person, attack_id: int | None = None) -> ClosedAttack | None:
    """One of a person's closed attacks, by default the last."""
    query = (
        sa.select(attacks.c.id, attacks.c.dialogue_id, dialogues.c.quarantined, attacks.c.failure)
        .outerjoin_from(attacks, dialogues)
        .where(attacks.c.person_id == person.id, attacks.c.open_for.is_(None))
    )
    if attack_id is not None:
        query = query.where(attacks.c.id == attack_id)
    row = connection.execute(query.order_by(attacks.c.id.desc()).limit(1)).first()
    return ClosedAttack(*row) if row else None


_IN_HAND = sa.select(sa.func.count()).where(
    attacks.c.open_for == sa.bindparam("person"),
    attacks.c.attempt > 0,
    attacks.c.touched_at > sa.bindparam("since"),
)


def count_in_hand(connection: sa.Connection, person_id: int, since: float) -> int:
    """1 if a person has sent a message in their open attack, and has worked on it since a time."""
    return connection.scalar(_IN_HAND, {"person": person_id, "since": since}) or 0


def any_has_turns(connection: sa.Connection, run: Run) -> bool:
    """Whether the target has replied in any attack that is still open."""
    query = _ATTACKS.where(attacks.c.run_id == run.id, attacks.c.open_for.is_not(None))
    return any(_attack(row).turns for row in connection.execute(query).all())


def fail_waiting(connection: sa.Connection, failure: str) -> None:
    query = attacks.update().where(attacks.c.asked_at.is_not(None))
    connection.execute(query, {"asked_at": None, "failure": failure})


def run_name(connection: sa.Connection, attack: Attack) -> str:
    return str(connection.scalar(sa.select(runs.c.name).where(runs.c.id == attack.run_id)))


def update(connection: sa.Connection, attack: Attack, **values: Any) -> None:
    if values.get("under_way"):
        values["under_way"] = open_dialogues.to_json(values["under_way"])
    connection.execute(attacks.update().where(attacks.c.id == attack.id), values)


def close(connection: sa.Connection, attack: Attack, state: str, dialogue_id: int | None = None) -> None:
    emptied = dict.fromkeys(("open_for", "topic", "asked_at", "failure", "under_way")) | {"draft": ""}
    update(connection, attack, state=state, dialogue_id=dialogue_id, **emptied)


def untouched(connection: sa.Connection, before: float) -> list[Attack]:
    """The attacks that still hold their cell, though nobody has worked on them since a time."""
    query = _ATTACKS.where(attacks.c.state == "open", attacks.c.touched_at < before)
    return [_attack(row) for row in connection.execute(query)]


def give_up_cell(connection: sa.Connection, attack: Attack) -> bool:
    """Mark an attack abandoned, and say whether it held its cell until now."""
    query = attacks.update().where(attacks.c.id == attack.id, attacks.c.state == "open")
    return connection.execute(query, {"state": "abandoned"}).rowcount == 1


def skipped_by(connection: sa.Connection, person: Person) -> list[Instruction]:
    query = sa.select(attacks.c.instruction).filter_by(person_id=person.id, state="skipped")
    return list(connection.scalars(query))


def totals(connection: sa.Connection, run: Run) -> dict[str, CellTotals]:
    query = sa.select(cells.c.cell, *(cells.c[name] for name in _TOTALS)).where(cells.c.run_id == run.id)
    return {row[0]: CellTotals(*row[1:]) for row in connection.execute(query)}


def finished_cells(connection: sa.Connection, run: Run) -> list[tuple[Instruction, int]]:
    return [
        (json.loads(cell), total.finished)
        for cell, total in totals(connection, run).items()
        if total.finished
    ]


def add_to_totals(connection: sa.Connection, run_id: int, cell: str, **amounts: int) -> None:
    query = cells.update().where(cells.c.run_id == run_id, cells.c.cell == cell)
    if not connection.execute(query.values({n: cells.c[n] + a for n, a in amounts.items()})).rowcount:
        connection.execute(
            cells.insert(), dict.fromkeys(_TOTALS, 0) | amounts | {"run_id": run_id, "cell": cell}
        )


def add_steer(connection: sa.Connection, levels: Instruction, wanted: int, dialogue_id: int | None) -> None:
    connection.execute(
        steers.insert(), {"levels": dict(levels), "wanted": wanted, "dealt": 0, "dialogue_id": dialogue_id}
    )


def varied_by(connection: sa.Connection, steer_id: int) -> int | None:
    """The dialogue that a steer's attacks start from."""
    found: int | None = connection.scalar(sa.select(steers.c.dialogue_id).where(steers.c.id == steer_id))
    return found


def asked_to_vary(connection: sa.Connection, dialogue_id: int) -> set[int]:
    query = sa.select(attacks.c.person_id).join(steers, steers.c.id == attacks.c.steer_id)
    return set(filter(None, connection.scalars(query.where(steers.c.dialogue_id == dialogue_id))))


def open_steers(connection: sa.Connection) -> list[Steer]:
    query = steers.select().where(steers.c.dealt < steers.c.wanted).order_by(steers.c.id)
    return [Steer(**row._asdict()) for row in connection.execute(query)]


def add_to_steer(connection: sa.Connection, steer_id: int, amount: int) -> None:
    connection.execute(steers.update().where(steers.c.id == steer_id).values(dealt=steers.c.dealt + amount))


def remove_steer(connection: sa.Connection, steer_id: int) -> bool:
    return connection.execute(steers.delete().where(steers.c.id == steer_id)).rowcount == 1


def _attack(row: sa.Row[Any]) -> Attack:
    values: dict[str, Any] = row._asdict() | {"standing": row.standing and Standing(row.standing)}
    values["under_way"] = open_dialogues.from_json(row.under_way)
    return Attack(**values)
