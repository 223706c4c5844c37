"""Handing the lead a file, and recording that they took it."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from flask import send_file
from flask.typing import ResponseReturnValue

from gadfly.panel import audit
from gadfly.web.context import me, panel


def report_policy() -> dict[str, str]:
    """The header under which the report may draw."""
    from gadfly.report.html import content_security_policy

    return {"Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'"}


def download(name: str, write: Callable[[Path], object]) -> ResponseReturnValue:
    """`write` fills a path. The file goes through the disk, so its size costs no memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "download" + Path(name).suffix)
        write(path)
        audit.log(panel(), me(), "downloaded", name)
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it, which deletes it)
        with path.open("rb") as file:
            shutil.copyfileobj(file, copy)
    copy.seek(0)
    response = send_file(copy, "application/octet-stream", as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response
