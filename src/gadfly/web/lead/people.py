"""Inviting people, and managing their access."""

import io
import json
from dataclasses import replace

from flask import Blueprint, flash, g, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.study import Role
from gadfly.formats.rosters import read_typed, unread_columns
from gadfly.formats.writing import write_table
from gadfly.panel import access, roster
from gadfly.panel.access import Invited, Invitee
from gadfly.panel.errors import EntryError, UnconfirmedError
from gadfly.web.context import ask_first, check_unchanged, confirmed, field, go, me, or_again, panel
from gadfly.web.lead import uploads

pages = Blueprint("people", __name__)


@pages.get("/people")
def page() -> ResponseReturnValue:
    members = roster.members(panel())
    return render_template(
        "lead/people.html", members=members, every_role=list(Role), fields=panel().expertise
    )


@pages.post("/people")
@or_again(page)
def invite() -> ResponseReturnValue:
    roles, expertise = request.form.getlist("roles"), request.form.getlist("expertise")
    if not (rows := list(read_typed(field("logins")))):
        raise EntryError("Fill in at least one email address.")
    invitees = [replace(one, expertise=expertise) for one in access.from_roster(rows, roles)]
    if confirmed() or all(row.name == row.email for row in rows):  # Bare addresses cannot be misread.
        return _links(access.invite(panel(), me(), invitees))
    return _preview(invitees)


@pages.post("/people/roster")
@or_again(page)
def upload_roster() -> ResponseReturnValue:
    if confirmed():
        return _links(access.invite(panel(), me(), uploads.previewed(field("previewed"))))
    rows = uploads.read(request.files.get("roster"))
    return _preview(access.from_roster(rows, access.USUAL_ROLES), unread_columns(rows))


@pages.get("/people/<int:person_id>")
def one(person_id: int) -> ResponseReturnValue:
    member = roster.member(panel(), person_id)
    return render_template("lead/person.html", member=member, every_role=list(Role), fields=panel().expertise)


@pages.post("/people/<int:person_id>")
@or_again(one)
def assign(person_id: int) -> ResponseReturnValue:
    member = roster.member(panel(), person_id)
    check_unchanged([member.roles, member.expertise])
    roster.assign(panel(), me(), person_id, request.form.getlist("roles"), request.form.getlist("expertise"))
    flash("The roles and expertise are saved.")
    return go("account.home") if person_id == me().id else go(".page")


@pages.post("/people/<int:person_id>/reset")
@or_again(one)
def reset(person_id: int) -> ResponseReturnValue:
    return _links(Invited([access.reset(panel(), me(), person_id, confirmed=confirmed())], []))


@pages.post("/people/<int:person_id>/access")
@or_again(one)
def set_disabled(person_id: int) -> ResponseReturnValue:
    disabled = field("access") != "enable"
    roster.set_disabled(panel(), me(), person_id, disabled)
    flash("This person is disabled." if disabled else "This person is enabled.")
    return go(".one", person_id=person_id)


@pages.post("/people/<int:person_id>/erase")
@or_again(one)
def erase(person_id: int) -> ResponseReturnValue:
    if not field("sure"):
        raise EntryError("Tick the box if you are sure that you want to erase this person.")
    roster.erase(panel(), me(), person_id)
    flash("The person is erased. Their dialogues and ratings stay, unlinked.")
    return go(".page")


def _preview(invitees: list[Invitee], unread: str | None = None) -> ResponseReturnValue:
    logins = {member.login for member in roster.members(panel())}
    new = access.understood(panel(), (one for one in invitees if one.login not in logins))
    known = [one.login for one in invitees if one.login in logins]
    if not new:
        return _links(Invited([], known))
    question = UnconfirmedError("Nobody is invited yet. This is what was understood.", "Invite them")
    rows = [(one.login, one.name, one.roles, one.expertise) for one in new]
    carried = {"previewed": json.dumps(rows)} if request.files else {}
    return ask_first(question, "lead/preview.html", new=new, known=known, unread=unread, carried=carried)


def _links(invited: Invited) -> ResponseReturnValue:
    address = g.settings.url or request.host_url
    rows = [{"name": i.name, "email": i.login, "link": i.link(address)} for i in invited.invitations]
    table = io.StringIO()
    write_table(rows, table, "csv")
    return render_template("lead/links.html", rows=rows, known=invited.known, table=table.getvalue())
