"""Inviting people, managing their access, and their tasks and time."""

import io
import re
import tempfile
from datetime import date
from pathlib import Path

from flask import Blueprint, flash, g, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.errors import InputError
from gadfly.domain.study import Role
from gadfly.formats.rosters import read_roster
from gadfly.formats.writing import write_table
from gadfly.panel import access, roster
from gadfly.panel.access import Invited, Invitee
from gadfly.panel.errors import EntryError
from gadfly.web.context import field, go, me, or_again, panel
from gadfly.web.lead.downloads import download

pages = Blueprint("people", __name__)
_TIME_COLUMNS = {
    "name": str,
    "login": str,
    "simulated": bool,
    "attacks": int,
    "ratings": int,
    "arbitrations": int,
}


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
    if not (logins := [login for login in re.split(r"[\s,;]+", field("logins")) if login]):
        raise EntryError("Fill in at least one email address.")
    if any(re.search('[<>"]', login) for login in logins):
        raise EntryError("Give the addresses alone, without names. To give names too, upload a roster.")
    return _links(access.invite(panel(), me(), [Invitee(login, "", roles, expertise) for login in logins]))


@pages.post("/people/roster")
@or_again(page)
def upload_roster() -> ResponseReturnValue:
    if not (upload := request.files.get("roster")):
        raise EntryError("Choose a roster file.")
    suffix = re.search(r"\.[A-Za-z]{1,8}$", upload.filename or "")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "roster" + (suffix.group() if suffix else ""))
        upload.save(path)
        try:
            invitees = access.from_roster(read_roster(path), access.USUAL_ROLES)
        except (InputError, EntryError) as error:
            raise EntryError(str(error).replace(str(path), upload.filename or "The roster")) from None
    return _links(access.invite(panel(), me(), invitees))


@pages.get("/people/<int:person_id>")
def one(person_id: int) -> ResponseReturnValue:
    member = roster.member(panel(), person_id)
    return render_template("lead/person.html", member=member, every_role=list(Role), fields=panel().expertise)


@pages.post("/people/<int:person_id>")
@or_again(one)
def assign(person_id: int) -> ResponseReturnValue:
    roster.assign(panel(), me(), person_id, request.form.getlist("roles"), request.form.getlist("expertise"))
    flash("The roles and expertise are saved.")
    return go("account.home") if person_id == me().id else go(".page")


@pages.post("/people/<int:person_id>/reset")
@or_again(one)
def reset(person_id: int) -> ResponseReturnValue:
    return _links(Invited([access.reset(panel(), me(), person_id)], []))


@pages.post("/people/<int:person_id>/access")
@or_again(one)
def set_disabled(person_id: int) -> ResponseReturnValue:
    roster.set_disabled(panel(), me(), person_id, field("access") != "enable")
    return go(".one", person_id=person_id)


@pages.post("/people/<int:person_id>/erase")
@or_again(one)
def erase(person_id: int) -> ResponseReturnValue:
    if not field("sure"):
        raise EntryError("Tick the box if you are sure that you want to erase this person.")
    roster.erase(panel(), me(), person_id)
    flash("The person is erased. Their dialogues and ratings stay, unlinked.")
    return go(".page")


@pages.get("/time")
def time() -> ResponseReturnValue:
    return render_template("lead/time.html", members=roster.members(panel(), _day("first"), _day("last")))


@pages.post("/time")
def download_time() -> ResponseReturnValue:
    columns = _TIME_COLUMNS | {"minutes": float}
    rows = [
        {key: getattr(m, key) for key in columns}
        for m in roster.members(panel(), _day("first"), _day("last"))
    ]
    return download("tasks-and-time.csv", lambda path: write_table(rows, path, "csv", columns=columns))


def _links(invited: Invited) -> ResponseReturnValue:
    address = g.settings.url or request.host_url
    rows = [{"name": i.name, "email": i.login, "link": i.link(address)} for i in invited.invitations]
    table = io.StringIO()
    write_table(rows, table, "csv")
    return render_template("lead/links.html", rows=rows, known=invited.known, table=table.getvalue())


def _day(name: str) -> date | None:
    text = request.values.get(name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise EntryError("Give each day as year-month-day, such as 2025-03-31.") from None
