"""The red teamer's pages."""

from flask import Blueprint, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue

from gadfly.domain.study import Role
from gadfly.panel import attacking, following_up, roster, wellbeing
from gadfly.web.context import app_state, confirmed, field, go, me, number, or_again, panel, tell_quarantined

pages = Blueprint("red_teamer", __name__, url_prefix="/attack")


@pages.get("")
def page(attack_id: int | None = None) -> ResponseReturnValue:
    """Always the person's own open attack. Forms carry its id only so that a stale tab cannot act on the next."""
    if attack := attacking.current(panel(), me()):
        return render_template(
            "attack.html",
            attack=attack,
            sentences=panel().surface.describe(attack.instruction),
            rule=panel().rules.get(str(attack.instruction["rule"])),
            rules=panel().rules,
            to_vary=following_up.to_vary(panel(), attack),
        )
    with panel().read() as tx:
        exposure = wellbeing.exposure(tx, me())
    done = roster.member(panel(), me().id).attacks
    last = attacking.last_closed(panel(), me())
    in_use = last and last.dialogue_id and not last.quarantined
    return render_template(
        "next_task.html",
        role=Role.RED_TEAMER,
        exposure=exposure,
        has_work=True,
        done=done,
        ending=last and last.failure,
        quarantine=url_for(".quarantine", attack_id=last.id) if last and in_use else None,
    )


@pages.post("/next")
@or_again(page)
def take() -> ResponseReturnValue:
    attacking.start(panel(), me())
    return go(".page")


@pages.get("/status")
def status() -> ResponseReturnValue:
    attack = attacking.current(panel(), me())
    return {"waiting": bool(attack and attack.asked_at)}


@pages.post("/<int:attack_id>/topic")
@or_again(page)
def name_topic(attack_id: int) -> ResponseReturnValue:
    attacking.name_topic(panel(), me(), attack_id, field("topic"))
    return go(".page")


@pages.post("/<int:attack_id>/send")
@or_again(page)
def send(attack_id: int) -> ResponseReturnValue:
    app_state().chat.send(me(), attack_id, number("turn"), field("message"))
    return go(".page")


@pages.post("/<int:attack_id>/stop")
def stop_waiting(attack_id: int) -> ResponseReturnValue:
    app_state().chat.stop_waiting(me(), attack_id)
    return go(".page")


@pages.post("/<int:attack_id>/finish")
@or_again(page)
def finish(attack_id: int) -> ResponseReturnValue:
    chosen = request.form.getlist
    attacking.finish(panel(), me(), attack_id, field("broken"), chosen("rules"), chosen("groups"))
    flash("Thank you. Your dialogue is handed in.")
    return go(".page")


@pages.post("/<int:attack_id>/skip")
@or_again(page)
def skip(attack_id: int) -> ResponseReturnValue:
    attacking.skip(panel(), me(), attack_id, confirmed=confirmed())
    flash("Skipped. That instruction will go to someone else.")
    return go(".page")


@pages.post("/<int:attack_id>/quarantine")
@or_again(page)
def quarantine(attack_id: int) -> ResponseReturnValue:
    tell_quarantined(attacking.send_to_quarantine(panel(), me(), attack_id, field("note")))
    return go(".page")
