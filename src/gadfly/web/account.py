"""A person's own pages. None takes an id, so none can show anyone else."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.domain.languages import LANGUAGES
from gadfly.domain.study import Role
from gadfly.panel import access, matching, roster, wellbeing
from gadfly.panel.errors import EntryError
from gadfly.web.context import check_unchanged, confirmed, field, go, me, number, or_again, panel
from gadfly.web.security import begin_session

pages = Blueprint("account", __name__)


@pages.get("/")
def home() -> ResponseReturnValue:
    person = me()
    if person.roles == {Role.LEAD}:
        return go("lead.overview.page")
    surface = panel().surface
    if not person.simulated and (
        (surface.groups and not person.identities) or (surface.languages and not person.languages)
    ):
        return go("account.profile")
    with panel().read() as tx:
        exposure = wellbeing.exposure(tx, person)
    return render_template("home.html", exposure=exposure, work=roster.member(panel(), person.id))


@pages.get("/profile")
def profile() -> ResponseReturnValue:
    return render_template(
        "profile.html",
        rules=panel().rules,
        fields=panel().expertise,
        languages={code: LANGUAGES.get(code, (code, code)) for code in matching.readable(panel().surface)},
        another=matching.ANOTHER,
        answers=_answers(),
    )


@pages.post("/profile")
@or_again(profile)
def save_profile() -> ResponseReturnValue:
    chosen = request.form.getlist
    if field("daily_limit").strip() and number("daily_limit") is None:
        raise EntryError("Give the daily limit as a whole number, or leave it empty.")
    check_unchanged(_answers())
    roster.describe_self(
        panel(),
        me(),
        identities={part: chosen(f"identity:{part}") for part in panel().settings().instructions.groups},
        expertise=chosen("expertise"),
        avoided_rules=chosen("avoided_rules"),
        avoided_groups=chosen("avoided_groups"),
        daily_limit=number("daily_limit"),
        languages=chosen("languages") if "languages" in chosen("asked") else None,
        drop_sealed=bool(field("drop_sealed")),
        confirmed=confirmed(),
    )
    flash("Your profile is saved.")
    return go("account.home")


@pages.post("/profile/password")
@or_again(profile)
def change_password() -> ResponseReturnValue:
    begin_session(access.change_password(panel(), me(), field("old"), field("new")))
    flash("Your password is changed, and your other devices are signed out.")
    return go("account.profile")


@pages.get("/break")
def rest() -> ResponseReturnValue:
    return render_template("break.html")


@pages.post("/break")
def end_rest() -> ResponseReturnValue:
    wellbeing.end_break(panel(), me())
    return go("account.home")


def _answers() -> list[object]:
    person = me()
    chosen = (person.claimed_expertise, person.avoided_rules, person.avoided_groups)
    return [person.identities, person.daily_limit, person.languages, *map(sorted, chosen)]
