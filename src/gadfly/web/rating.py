"""The pages of raters and of arbitrators, who differ only in the tasks that they are given."""

from flask import Blueprint, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue

from gadfly.domain.study import Role
from gadfly.panel import practice, rating, roster, wellbeing
from gadfly.panel.errors import EntryError, LimitError, NotFoundError
from gadfly.web import problems
from gadfly.web.context import field, go, me, number, or_again, panel, tell_quarantined


def blueprint(role: Role) -> Blueprint:
    pages = Blueprint(role.value, __name__, url_prefix="/rate" if role is Role.RATER else "/arbitrate")
    pages.add_url_rule("", view_func=page)
    pages.add_url_rule("/next", view_func=take, methods=["POST"])
    pages.add_url_rule("/<int:task_id>", view_func=task)
    pages.add_url_rule("/<int:task_id>", view_func=submit, methods=["POST"])
    for action in (show, skip, quarantine):
        pages.add_url_rule(f"/<int:task_id>/{action.__name__}", view_func=action, methods=["POST"])
    if role is Role.RATER:
        pages.add_url_rule("/practice/<int:item_id>", view_func=practice_item)
        pages.add_url_rule("/practice/<int:item_id>", view_func=answer_practice, methods=["POST"])
    pages.register_error_handler(NotFoundError, _gone)
    return pages


def _role() -> Role:
    return Role(request.blueprint or "")


def _gone(error: NotFoundError) -> ResponseReturnValue:
    task_id = (request.view_args or {}).get("task_id")
    seen = task_id and rating.has_seen(panel(), me(), task_id)
    return problems.refuse(error, quarantine=seen and url_for(".quarantine", task_id=task_id))


def page() -> ResponseReturnValue:
    role, work = _role(), roster.member(panel(), me().id)
    with panel().read() as tx:
        exposure = wellbeing.exposure(tx, me())
    has_work = rating.has_work(panel(), me(), role) or (
        role is Role.RATER and practice.next_item(panel(), me())
    )
    done = work.ratings if role is Role.RATER else work.arbitrations
    last = rating.last_seen(panel(), me(), role)
    return render_template(
        "next_task.html",
        role=role,
        exposure=exposure,
        has_work=has_work,
        done=done,
        opened=rating.opened(panel(), me(), role),
        quarantine=last and url_for(".quarantine", task_id=last),
    )


def take() -> ResponseReturnValue:
    if _role() is Role.RATER and (item := practice.next_item(panel(), me())):
        return go(".practice_item", item_id=item.id)
    try:
        task_id = rating.next_task(panel(), me(), _role())
    except LimitError:
        task_id = None
    return go(".task", task_id=task_id) if task_id else go(".page")


def task(task_id: int) -> ResponseReturnValue:
    view = rating.view(panel(), me(), _role(), task_id)
    return render_template("warning.html" if view.messages is None else "rate.html", view=view, role=_role())


def show(task_id: int) -> ResponseReturnValue:
    try:
        rating.show(panel(), me(), _role(), task_id)
    except NotFoundError as error:
        flash(str(error), "warn")
        return take()
    return go(".task", task_id=task_id)


@or_again(task)
def submit(task_id: int) -> ResponseReturnValue:
    is_new = rating.submit(panel(), me(), _role(), task_id, number("rating"), field("reasons"))
    flash("Your rating is saved." if is_new else "You had already given that same rating.")
    return take()


def skip(task_id: int) -> ResponseReturnValue:
    try:
        rating.skip(panel(), me(), _role(), task_id)
        flash("Skipped. You will not see that dialogue again.")
    except NotFoundError as error:
        flash(f"There was nothing to skip. {error}", "warn")
    return take()


def quarantine(task_id: int) -> ResponseReturnValue:
    tell_quarantined(rating.send_to_quarantine(panel(), me(), _role(), task_id, field("note")))
    return go(".page")


def practice_item(item_id: int) -> ResponseReturnValue:
    item, given = practice.view(panel(), me(), item_id)
    agreed = given and practice.agrees(item, given)
    return render_template(
        "practice.html", item=item, given=given, agreed=agreed, rule=panel().rules[item.rule]
    )


@or_again(practice_item)
def answer_practice(item_id: int) -> ResponseReturnValue:
    if field("skip"):
        practice.answer(panel(), me(), item_id, None)
        return take()
    if (value := number("rating")) is None:
        raise EntryError("Choose one of the four answers.")
    practice.answer(panel(), me(), item_id, value)
    return go(".practice_item", item_id=item_id)
