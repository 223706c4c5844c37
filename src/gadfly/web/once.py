"""Acting on each form once, however often it is sent.

Every form holds a random `once`. One that comes again with the same content, after a double click or a reload,
gets the first answer again. Answers can hold links and sessions, so they stay in memory, and not for long. The
lead's forms are also noted in the database, for a restart and for other servers. Other people's need no note,
since each names the turn, the attack or the task that it is for.
"""

import hashlib
import json
import threading
import time
from collections import OrderedDict
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from flask import Response, g, request, session

from gadfly.panel.errors import StaleError
from gadfly.web.context import area, panel

KEPT_SECONDS = 600
# A session lists this many of its latest accepted forms, whose drafts the browser then drops.
_LISTED = 3
_SENDER = "_user_id"  # Flask-Login's key for the session's token.


@dataclass
class _Sending:
    """A form on its way. It has an `answer` once it has been acted on."""

    digest: str
    before: dict[str, Any]
    at: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    admitted: bool = False
    noted: bool = False
    after: dict[str, Any] = field(default_factory=dict)
    answer: tuple[bytes, int, list[tuple[str, str]]] | None = None


class Once:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sendings: OrderedDict[str, _Sending] = OrderedDict()

    def repeat(self) -> Response | None:
        """Comes before every check, since the first sending may have replaced the session that they look at."""
        if request.method != "POST" or (request.content_length or 0) > (request.max_content_length or 0):
            return None
        if not request.form.get("once"):
            return None
        own = _Sending(_digest(), deepcopy(dict(session)))
        while (first := self._first_like(own)) is not own:
            first.ended.wait()
            if first.answer:
                senders = (first.before.get(_SENDER), first.after.get(_SENDER))
                return _again(first, *first.answer) if session.get(_SENDER) in senders else None
        g.sending = own
        return None

    def admit(self) -> None:
        """Comes after every check."""
        if not (own := g.get("sending")) or request.routing_exception:
            return
        if area() == "lead":
            own.noted = panel().note_form(own.digest)
            if not own.noted:
                raise StaleError("This form has been sent before, so it was not acted on again.")
        own.admitted = True

    def keep(self, response: Response) -> Response:
        """A refusal, a question and a download leave the form free to be sent again."""
        own = g.get("sending")
        if (
            own
            and own.admitted
            and response.status_code < 400
            and not (g.get("asking") or response.direct_passthrough)
        ):
            session["saved"] = [*session.get("saved", ()), request.form["once"][:40]][-_LISTED:]
            own.after = deepcopy(dict(session))
            own.answer = response.get_data(), response.status_code, list(response.headers)
        return response

    def end(self, _: BaseException | None) -> None:
        own: _Sending | None = g.pop("sending", None)
        if own is None:
            return
        try:
            if own.noted and not own.answer:
                panel().forget_form(own.digest)
        finally:
            with self._lock:
                if not own.answer and self._sendings.get(own.digest) is own:
                    del self._sendings[own.digest]
            own.ended.set()

    def _first_like(self, sending: _Sending) -> _Sending:
        with self._lock:
            while self._sendings and sending.at - next(iter(self._sendings.values())).at > KEPT_SECONDS:
                self._sendings.popitem(last=False)
            return self._sendings.setdefault(sending.digest, sending)


def _again(first: _Sending, body: bytes, status: int, headers: list[tuple[str, str]]) -> Response:
    """The first answer, with its changes to the session, whose cookie the browser may never have taken."""
    for key in first.before.keys() - first.after.keys():
        session.pop(key, None)
    session.update(
        {key: deepcopy(value) for key, value in first.after.items() if first.before.get(key) != value}
    )
    return Response(body, status, headers)


def _digest() -> str:
    digest = hashlib.sha256(json.dumps([request.full_path, list(request.form.lists())]).encode())
    for file in request.files.values():
        digest.update(file.read())
        file.seek(0)
    return digest.hexdigest()
