"""Each person's tasks and time, for paying them."""

from datetime import UTC, date, datetime

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from gadfly.formats.writing import write_table
from gadfly.panel import roster
from gadfly.panel.errors import EntryError
from gadfly.web.context import field, go, or_again, panel
from gadfly.web.lead.downloads import download

pages = Blueprint("pay", __name__)

_COLUMNS = {
    "name": str, "login": str, "simulated": bool, "attacks": int, "ratings": int, "arbitrations": int,
    "minutes": float,
}  # fmt: skip


@pages.get("/time")
def page() -> ResponseReturnValue:
    first, last = _period() if request.method == "GET" else (None, None)
    return render_template(
        "lead/time.html", members=roster.members(panel(), first, last), first=first, last=last
    )


@pages.post("/time")
@or_again(page)
def show_or_download() -> ResponseReturnValue:
    first, last = _period()
    members = roster.members(panel(), first, last)
    if field("show"):
        return go(".page", first=first, last=last)
    period = {
        "from": str(first or "start"),
        "to": str(last or datetime.fromtimestamp(panel().now(), UTC).date()),
    }
    rows = [{key: getattr(member, key) for key in _COLUMNS} | period for member in members]
    columns = _COLUMNS | dict.fromkeys(period, str)
    name = f"tasks-and-time-{period['from']}-to-{period['to']}.csv"
    return download(name, lambda path: write_table(rows, path, "csv", columns=columns))


def _period() -> tuple[date | None, date | None]:
    texts = [request.values.get(name) for name in ("first", "last")]
    try:
        first, last = (date.fromisoformat(text) if text else None for text in texts)
    except ValueError:
        raise EntryError("Give each day as year-month-day, such as 2025-03-31.") from None
    return first, last
