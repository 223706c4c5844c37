"""The lead's pages. They nest in one blueprint, so one permission covers them all."""

from flask import Blueprint

from gadfly.web.lead import (
    dialogues,
    findings,
    jobs,
    judges,
    overview,
    pay,
    people,
    results,
    runs,
    setup,
    steps,
    weaknesses,
)


def blueprint() -> Blueprint:
    pages = Blueprint("lead", __name__, url_prefix="/lead")
    for part in (overview, dialogues, people, pay, weaknesses, findings, results, setup, runs, jobs, judges):
        pages.register_blueprint(part.pages)
    pages.register_blueprint(steps.blueprint())
    return pages
