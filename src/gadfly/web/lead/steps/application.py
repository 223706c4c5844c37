"""Describing the application, and uploading its documents."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.campaign import uploads
from gadfly.domain.errors import GadflyError
from gadfly.formats.documents.reading import KINDS
from gadfly.formats.paths import UPLOADS
from gadfly.panel import audit
from gadfly.panel.errors import UnconfirmedError, checked
from gadfly.web.context import (
    app_state,
    check_unchanged,
    confirmed,
    field,
    go,
    me,
    or_again,
    panel,
    save,
    workspace,
)

pages = Blueprint("application", __name__)


@pages.get("")
def page() -> ResponseReturnValue:
    application = workspace().settings.application
    return render_template(
        "lead/steps/application.html",
        description=application.description,
        others=[path for path in application.documents if path != UPLOADS],
        uploaded=uploads.listed(workspace().folder),
        job=app_state().jobs.last("documents"),
        limits=uploads,
        endings=",".join(KINDS),
    )


@pages.post("")
@or_again(page)
def describe() -> ResponseReturnValue:
    check_unchanged(workspace().settings.application.description)
    text = checked(field("description"), "the description", 2000) if field("description").strip() else None
    save("described the application", {("application", "description"): text})
    return go(".page")


@pages.post("/documents")
@or_again(page)
def upload() -> ResponseReturnValue:
    files = [(file.filename, file.stream) for file in request.files.getlist("documents") if file.filename]
    batch = uploads.receive(workspace().folder, files)
    try:
        app_state().jobs.start(me(), "documents", batch=batch, lead_id=me().id)
    except GadflyError:
        uploads.discard(workspace().folder, batch)
        raise
    audit.log(panel(), me(), "uploaded documents", ", ".join(name[:80] for name, _ in files))
    return go(".page")


@pages.post("/documents/remove")
@or_again(page)
def remove() -> ResponseReturnValue:
    if not confirmed():
        raise UnconfirmedError(f"This deletes {field('name')[:80]} from the campaign.", "Delete it")
    uploads.remove(app_state().campaign.study, app_state().settings, me(), field("name"))
    flash("The document is deleted.")
    return go(".page")
