"""Invitations, passwords and sessions. Links and sessions are stored only as hashes."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from gadfly.domain.errors import suggest
from gadfly.domain.study import Invitation, Person, Role
from gadfly.domain.text import storable
from gadfly.formats.rosters import RosterRow
from gadfly.panel.context import Panel, Transaction
from gadfly.panel.errors import EntryError, NotFoundError, UnconfirmedError, checked
from gadfly.panel.wellbeing import DAY
from gadfly.store.study import people, records

LINK, SESSION = "link", "session"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
LONGEST_NAME = 200
USUAL_ROLES = (Role.RED_TEAMER, Role.RATER)


@dataclass(frozen=True, slots=True)
class Invitee:
    """Someone to invite. `login` is what they sign in with, usually their email address."""

    login: str
    name: str = ""
    roles: Collection[str] = USUAL_ROLES
    expertise: Collection[str] = ()
    simulated: bool = False


@dataclass(frozen=True, slots=True)
class Invited:
    """The new links, and the logins that were in the study already."""

    invitations: list[Invitation]
    known: list[str]


def from_roster(rows: Iterable[RosterRow], roles: Collection[str]) -> list[Invitee]:
    """`roles` is for rows that name none. Someone with no email address signs in as first.last."""
    invitees: dict[str, Invitee] = {}
    for row in rows:
        login = clean_login(row.email or ".".join(row.name.split()))
        if login in invitees:
            raise EntryError(
                f"{row.where}: {login} is listed twice. Give each person one row and their own email."
            )
        invitees[login] = Invitee(login, row.name, row.roles or roles, row.expertise)
    return list(invitees.values())


def clean_login(login: str) -> str:
    return storable(login).strip().casefold()


def clean_roles(names: Iterable[str]) -> frozenset[Role]:
    known = [role.value for role in Role]
    by_letters = {role.replace("-", ""): role for role in known}
    cleaned = {by_letters.get("".join(filter(str.isalpha, name.casefold())), name) for name in names}
    if wrong := cleaned.difference(known):
        raise EntryError(f"There is no role named '{min(wrong)}'. {suggest(min(wrong), known)}")
    if not cleaned:
        raise EntryError("Choose at least one role.")
    return frozenset(map(Role, cleaned))


def clean_expertise(panel: Panel, names: Iterable[str]) -> frozenset[str]:
    known = {field.casefold(): field for field in panel.expertise}
    cleaned = {name.strip().casefold() for name in names}
    if wrong := cleaned.difference(known):
        raise EntryError(
            f"No rule asks for expertise in '{min(wrong)}'. {suggest(min(wrong), panel.expertise)}"
        )
    return frozenset(known[name] for name in cleaned)


def understood(panel: Panel, invitees: Iterable[Invitee]) -> list[Invitee]:
    """People as they would be stored, or else the first thing that is wrong with one."""
    found = []
    for invitee in invitees:
        login = _checked_login(invitee.login)
        try:
            name = checked(invitee.name.strip() or login, "the name", LONGEST_NAME, guarded=False)
            roles, expertise = clean_roles(invitee.roles), clean_expertise(panel, invitee.expertise)
        except EntryError as error:
            raise EntryError(f"{login}: {error} Nobody was invited.") from None
        ordered = [role for role in Role if role in roles]
        found.append(Invitee(login, name, ordered, sorted(expertise), invitee.simulated))
    return found


def invite(panel: Panel, lead: Person | None, invitees: Iterable[Invitee]) -> Invited:
    """Invite everyone or nobody."""
    invitations, known = [], []
    with panel.write() as tx:
        for invitee in invitees:
            if people.find_login(tx.connection, login := _checked_login(invitee.login)):
                known.append(login)
                continue
            [new] = understood(panel, [invitee])
            roles = clean_roles(new.roles)
            person_id = people.add(tx.connection, new.name, login, roles, new.expertise, new.simulated)
            tx.log_lead(lead, "invited", person_id, ", ".join([*sorted(roles), *new.expertise]))
            invitations.append(Invitation(new.name, login, _issue(tx, LINK, person_id)))
    return Invited(invitations, known)


def first_link(panel: Panel) -> Invitation | None:
    """While no lead can sign in, a link that makes one. Each call ends the link before it."""
    with panel.write() as tx:
        everyone = people.every(tx.connection)
        if any(Role.LEAD in person.roles and person.joined and not person.disabled for person in everyone):
            return None
        _remove_unclaimed(tx)
        person_id = people.add(tx.connection, "First lead", None, [Role.LEAD], [], False)
        return Invitation("First lead", None, _issue(tx, LINK, person_id))


def reset(panel: Panel, lead: Person | None, person_id: int, *, confirmed: bool = True) -> Invitation:
    """End a person's sessions, links and password, and make them a new link.

    Their demographics are cleared and their opt-outs sealed, because whoever holds the link could read them.
    """
    with panel.write() as tx:
        person = find(tx, person_id)
        if person.disabled:
            raise EntryError(f"{person.name} is disabled. Enable them first.")
        if lead and is_last_lead(tx, person):
            raise EntryError(
                "You are the only lead, and this would sign you out. Change your password in your profile, "
                "or make someone else a lead first."
            )
        if not confirmed:
            raise UnconfirmedError(
                f"This ends the password, the sessions and any earlier link of {person.name} ({person.login}).",
                "Make a new link",
            )
        tx.log_lead(lead, "reset access", person.id)
        people.remove_tokens(tx.connection, person.id)
        people.update(tx.connection, person.id, password_hash=None, joined=False)
        if person.consent and not person.simulated:
            sealed = {"rules": sorted(person.opt_outs.rules), "groups": sorted(person.opt_outs.groups)}
            people.update(
                tx.connection,
                person.id,
                identities={},
                avoided_rules=[],
                avoided_groups=[],
                sealed_opt_outs=sealed,
            )
        return Invitation(person.name, person.login, _issue(tx, LINK, person.id))


def is_last_lead(tx: Transaction, person: Person) -> bool:
    """Whether no other lead could sign in."""
    others = (p for p in people.every(tx.connection) if p.id != person.id and p.joined and not p.disabled)
    return Role.LEAD in person.roles and not any(Role.LEAD in other.roles for other in others)


def invited(panel: Panel, token: str) -> Person:
    with panel.read() as tx:
        return _link_holder(tx, token)


def join(panel: Panel, token: str, *, name: str = "", login: str = "", password: str = "") -> str:
    """Spend a link and return a session. A simulated person needs no password, and keeps their link."""
    person = invited(panel, token)
    values: dict[str, object] = {"joined": True}
    if not person.simulated:
        values["name"] = checked(name, "your name", LONGEST_NAME, guarded=False)
        values["login"] = login = person.login or _checked_login(login)
        values["password_hash"] = _hashed(password)
    with panel.write() as tx:
        connection, person = tx.connection, _link_holder(tx, token)
        if person.login is None and people.find_login(connection, login):
            raise EntryError("Someone in the study has that email address already. Use another.")
        if not person.simulated:
            people.remove_tokens(connection, person.id)
        people.update(connection, person.id, seen_at=tx.now, working_since=tx.now, **values)
        if Role.LEAD in person.roles:
            _remove_unclaimed(tx)
        records.log(connection, tx.now, person, "joined by link")
        return _issue(tx, SESSION, person.id)


def sign_in(panel: Panel, login: str, password: str) -> str:
    """A session. A wrong login takes as long as a wrong password, and reads the same."""
    with panel.read() as tx:
        person = people.find_login(tx.connection, clean_login(login))
        stored = people.password_hash(tx.connection, person) if person else None
    if _verified(stored, password) and person:
        with panel.write() as tx:
            current = people.find(tx.connection, person.id)
            if current and not current.disabled and people.password_hash(tx.connection, person) == stored:
                records.log(tx.connection, tx.now, person, "signed in")
                return _issue(tx, SESSION, person.id)
    raise EntryError(
        "That email and password do not match an active account. The lead can reset your access."
    )


def change_password(panel: Panel, person: Person, old: str, new: str) -> str:
    """End every session of a person's, and return a new one."""
    with panel.read() as tx:
        stored = people.password_hash(tx.connection, person)
    if not _verified(stored, old):
        raise EntryError("That is not your present password.")
    hashed = _hashed(new)
    with panel.write() as tx:
        people.remove_tokens(tx.connection, find(tx, person.id).id)
        people.update(tx.connection, person.id, password_hash=hashed)
        records.log(tx.connection, tx.now, person, "changed password")
        return _issue(tx, SESSION, person.id)


def session_holder(tx: Transaction, token: str) -> Person | None:
    return people.token_holder(tx.connection, SESSION, _digest(token), tx.now)


def sign_out(panel: Panel, token: str) -> None:
    with panel.write() as tx:
        people.remove_token(tx.connection, _digest(token))


def find(tx: Transaction, person_id: int) -> Person:
    if person := people.find(tx.connection, person_id):
        return person
    raise NotFoundError("That person is not in the study.")


def _link_holder(tx: Transaction, token: str) -> Person:
    if person := people.token_holder(tx.connection, LINK, _digest(token), tx.now):
        return person
    raise NotFoundError("This link has been used or has expired. Sign in, or ask the lead for a new link.")


def _issue(tx: Transaction, kind: str, person_id: int) -> str:
    token = secrets.token_urlsafe(32)
    days = tx.settings.invitation_days if kind == LINK else tx.settings.session_days
    people.add_token(tx.connection, kind, _digest(token), person_id, tx.now + days * DAY)
    return token


def _remove_unclaimed(tx: Transaction) -> None:
    for person in people.every(tx.connection):
        if person.login is None:
            people.delete(tx.connection, person)


def _checked_login(login: str) -> str:
    login = checked(clean_login(login), "the email address", LONGEST_NAME, guarded=False)
    if " " in login or not login.isprintable():
        raise EntryError(
            f"{login!r} cannot be signed in with. Give an email address or a handle, with no spaces."
        )
    return login


def _digest(token: str) -> str:
    return hashlib.sha256(storable(token).encode()).hexdigest()


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise EntryError(f"Choose a password of {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    return PasswordHasher().hash(storable(password))


def _verified(stored: str | None, password: str) -> bool:
    if stored is None:
        PasswordHasher().hash("Takes the time that a check would.")
        return False
    try:
        return PasswordHasher().verify(stored, storable(password))
    except VerificationError:
        return False
