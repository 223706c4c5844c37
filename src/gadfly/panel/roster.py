"""People's consent and profiles, and what the lead can see and change about them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from gadfly.domain.errors import suggest
from gadfly.domain.study import Person, Role
from gadfly.panel import access, attacking, dealing, leases, matching
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError, StaleError, UnconfirmedError
from gadfly.panel.permissions import Anyone, consent_version, has_consented
from gadfly.panel.wellbeing import DAY
from gadfly.store.study import attacks, people, queue, records


@dataclass(frozen=True, slots=True)
class Member:
    """What the lead may know of a person: never their demographics, opt-outs or pseudonyms."""

    id: int
    name: str
    login: str | None
    roles: tuple[str, ...]
    expertise: tuple[str, ...]
    unconfirmed_expertise: tuple[str, ...]
    status: str
    simulated: bool
    attacks: int
    ratings: int
    arbitrations: int
    minutes: float


def members(panel: Panel, first: date | None = None, last: date | None = None) -> list[Member]:
    """Everyone, with the tasks that they finished and the time that they spent from one UTC day to another."""
    if first and last and first > last:
        raise EntryError(f"The period ends on {last}, before it begins on {first}. Swap the two days.")
    since = datetime.combine(first, time.min, UTC).timestamp() if first else 0
    until = datetime.combine(last, time.min, UTC).timestamp() + DAY if last else math.inf
    with panel.read() as tx:
        efforts = people.efforts(tx.connection, since, until)
        with_link = people.token_holders(tx.connection, access.LINK, tx.now)
        return [
            _member(tx, person, person.id in with_link, efforts.get(person.id))
            for person in people.every(tx.connection)
            if person.login is not None
        ]


def member(panel: Panel, person_id: int) -> Member:
    with panel.read() as tx:
        person = access.find(tx, person_id)
        effort = people.efforts(tx.connection, 0, math.inf, person.id).get(person.id)
        with_link = people.token_holders(tx.connection, access.LINK, tx.now)
        return _member(tx, person, person.id in with_link, effort)


def id_of(panel: Panel, login: str) -> int:
    with panel.read() as tx:
        if person := people.find_login(tx.connection, access.clean_login(login)):
            return person.id
        logins = [person.login for person in people.every(tx.connection) if person.login]
    raise NotFoundError(f"Nobody in the study signs in as '{login}'. {suggest(login, logins)}")


def consent(panel: Panel, person: Person, version: str) -> None:
    with panel.write() as tx:
        if version != consent_version(tx.settings):
            raise EntryError("The text changed while you were reading. Please read it again.")
        people.update(tx.connection, tx.acting(person, Anyone.SIGNED_IN).id, consent=version)
        records.log(tx.connection, tx.now, person, "consented", detail=f"text {version}")


def describe_self(
    panel: Panel,
    person: Person,
    *,
    identities: Mapping[str, Collection[str]],
    expertise: Collection[str] = (),
    avoided_rules: Collection[str] = (),
    avoided_groups: Collection[str] = (),
    daily_limit: int | None = None,
    languages: Collection[str] | None = None,
    drop_sealed: bool = False,
    confirmed: bool = True,
) -> None:
    """Replace a person's own answers. Work that they have just opted out of is taken back."""
    with panel.write() as tx:
        person, groups = tx.acting(person, Anyone.CONSENTING), tx.settings.instructions.groups
        if daily_limit is not None and not 1 <= daily_limit <= tx.settings.daily_limit:
            raise EntryError(f"Set a daily limit from 1 to {tx.settings.daily_limit:,}, or leave it empty.")
        if languages is not None and (offered := matching.readable(tx.surface)):
            if not (read := [code for code in offered if code in languages]):
                raise EntryError("Tick at least one language that you read.")
            people.update(tx.connection, person.id, languages=read)
        people.update(
            tx.connection,
            person.id,
            identities={
                part: [label for label in (*labels, matching.ANOTHER) if label in identities.get(part, ())]
                for part, labels in groups.items()
            },
            claimed_expertise=set(expertise).intersection(panel.expertise),
            avoided_rules=set(avoided_rules).intersection(tx.rules),
            # The form no longer offers a group that was removed, but dialogues about it may still wait.
            avoided_groups={*avoided_groups} & {*tx.surface.groups}
            | person.avoided_groups - {*tx.surface.groups},
            daily_limit=daily_limit,
            sealed_opt_outs=None if drop_sealed else person.sealed_opt_outs,
        )
        _withdraw_work(tx, person.id, confirmed=confirmed)


def assign(
    panel: Panel, lead: Person | None, person_id: int, roles: Collection[str], expertise: Collection[str]
) -> None:
    """Set a person's roles and confirmed expertise."""
    new_roles, new_expertise = access.clean_roles(roles), access.clean_expertise(panel, expertise)
    with panel.write() as tx:
        person = access.find(tx, person_id)
        detail = ", ".join(sorted(new_roles) + sorted(new_expertise))
        tx.log_lead(lead, "set roles and expertise", person.id, detail)
        if Role.LEAD not in new_roles:
            _keep_a_lead(tx, lead, person)
        people.update(tx.connection, person.id, roles=new_roles, expertise=new_expertise)
        _withdraw_work(tx, person.id)


def set_disabled(panel: Panel, lead: Person | None, person_id: int, disabled: bool) -> None:
    with panel.write() as tx:
        person = access.find(tx, person_id)
        state = "disabled" if disabled else "enabled"
        tx.log_lead(lead, state, person.id)
        if lead and person.disabled == disabled:  # The command line may repeat itself.
            raise StaleError(f"This person is {state} already.")
        people.update(tx.connection, person.id, disabled=disabled)
        if disabled:
            _keep_a_lead(tx, lead, person)
            people.remove_tokens(tx.connection, person.id)
            _withdraw_work(tx, person.id)


def erase(panel: Panel, actor: Person | None, person_id: int) -> None:
    """Delete a person's identity, demographics, unfinished work and time. Anyone may erase themselves."""
    with panel.write() as tx:
        connection, person = tx.connection, access.find(tx, person_id)
        if actor and actor.id == person.id:
            records.log(connection, tx.now, person, "left the study")
        else:
            tx.log_lead(actor, "erased", person.id)
        _keep_a_lead(tx, actor, person)
        people.update(connection, person.id, disabled=True)
        _withdraw_work(tx, person.id)
        people.delete(connection, person)
    panel.database.scrub()


def _withdraw_work(tx: Transaction, person_id: int, *, confirmed: bool = True) -> None:
    """Take back whatever a person holds but may no longer do."""
    person = access.find(tx, person_id)
    for task in queue.given_to(tx.connection, person.id):
        if not leases.may_hold(tx, person, task):
            leases.take_back(tx, task)
    if attack := attacks.open_for(tx.connection, person.id):
        cell = attack.instruction
        is_willing = matching.is_willing(tx, person, str(cell["rule"]), cell["group"])
        if not (is_willing and matching.reads(tx, person, [tx.surface.language_of(cell)])):
            if attack.attempt and not confirmed:
                raise UnconfirmedError(
                    f"Opting out discards {attacking.at_stake(attack)}. To keep it, hand it in first.",
                    "Discard it and opt out",
                )
            attacking.drop(tx, attack)
        elif person.disabled or Role.RED_TEAMER not in person.roles:
            dealing.give_back(tx, attack)


def _keep_a_lead(tx: Transaction, actor: Person | None, leaving: Person) -> None:
    """The browser may not lock itself out. The command line may, since `serve` then prints a new link."""
    if actor and access.is_last_lead(tx, leaving):
        raise EntryError("The study needs a lead. Make someone else a lead first.")


def _member(tx: Transaction, person: Person, has_link: bool, effort: people.Effort | None) -> Member:
    if person.disabled:
        status = "disabled"
    elif not person.joined:
        status = "invited" if has_link else "link expired"
    elif not has_consented(person, tx.settings):
        status = "no consent yet"
    else:
        away = tx.now - (person.seen_at or 0) > tx.settings.absent_hours * 3600
        status = "away" if away else "active"
    finished = effort.finished if effort else {}
    return Member(
        person.id,
        person.name,
        person.login,
        tuple(role.value for role in Role if role in person.roles),
        tuple(sorted(person.expertise)),
        tuple(sorted(person.claimed_expertise - person.expertise)),
        status,
        person.simulated,
        finished.get(Role.RED_TEAMER, 0),
        finished.get(Role.RATER, 0),
        finished.get(Role.ARBITRATOR, 0),
        round(effort.seconds / 60, 1) if effort else 0.0,
    )
