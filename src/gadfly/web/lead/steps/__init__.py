"""The set-up, one module a step."""

from flask import Blueprint

from gadfly.web.lead.steps import application, cells, rules, target


def blueprint() -> Blueprint:
    pages = Blueprint("steps", __name__, url_prefix="/setup")
    for step in (application, target, rules, cells):
        pages.register_blueprint(step.pages)
    return pages
