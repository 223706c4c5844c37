"""What a service knows one dialogue by: an id of Gadfly's, an id of its own, or cookies."""

import uuid
from dataclasses import dataclass, field
from typing import Any

from gadfly.domain.settings.models import SessionSettings
from gadfly.models.endpoints.answers import Received
from gadfly.models.endpoints.paths import finder


@dataclass(slots=True)
class Session:
    """Travels with its dialogue, as `Reply.session`, and is never stored."""

    dialogue: str = field(default_factory=lambda: str(uuid.uuid4()))
    id: str | int | None = field(default=None, repr=False)
    cookies: dict[str, str] = field(default_factory=dict, repr=False)
    is_open: bool = False


def as_uuid(dialogue: str) -> str:
    """A dialogue's id with hyphens, as services expect a UUID, or a new one if it is none."""
    try:
        return str(uuid.UUID(dialogue))
    except ValueError:
        return str(uuid.uuid4())


class SessionReader:
    """Finds a session's id and cookies in an answer."""

    def __init__(self, settings: SessionSettings) -> None:
        self._settings = settings
        self._id = finder("session.id_path", settings.id_path)
        self.setting = (
            "session.id_header" if settings.id_header else "session.id_path" if settings.id_path else None
        )

    def update(self, session: Session, received: Received, *, takes_id: bool) -> None:
        session.is_open = True
        cookies = session.cookies | dict(received.response.cookies)
        session.cookies = {
            name: value for name, value in cookies.items() if value and f"{name}{value}".isprintable()
        }
        if takes_id and self.setting:
            header = received.response.headers.get(self._settings.id_header or "")
            found: list[Any] = [header, *(self._id(event.data) for event in received.events)]
            session.id = next((id_ for id_ in found if type(id_) in (str, int) and id_ != ""), session.id)
