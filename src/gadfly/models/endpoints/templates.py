"""Filling the {{slots}} of a request, each escaped for its place, so that no value can change its shape."""

import base64
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

from yarl import URL

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.settings.models import SLOT, VARIABLE
from gadfly.models.keys import MASK, Keys

# None stands for a value that is not known yet, such as the session's id ahead of the first reply.
Slots = Mapping[str, Any]

_LIST_SLOTS = {"messages", "history"}
_URL_MARKS = "%/:?#[]@!$&'()*+,;="
_PRINTABLE = "".join(map(chr, range(32, 127)))
_HEADERS = {
    "accept": "application/json, */*;q=0.5", "accept-encoding": "gzip", "content-type": "application/json",
    "user-agent": "gadfly",
}  # fmt: skip


class Route:
    """Where requests go: a URL and headers, which may hold ${VARIABLE} and slots."""

    def __init__(self, name: str, url: str, headers: Mapping[str, str], keys: Keys) -> None:
        self.url = url
        self.headers = _HEADERS | {key.lower(): value for key, value in headers.items()}
        self._headers = {key: keys.fill(value).strip() for key, value in self.headers.items()}
        self._url = keys.fill(url, in_url=True)
        if SLOT.search(re.split("[/?#]", url.partition("://")[2])[0]):
            raise SettingsError(
                f"The URL of '{name}' has a slot in its host. Slots go in the path or the query."
            )
        try:
            parsed = URL(self._url)
            usable = (
                parsed.scheme in ("http", "https") and (parsed.raw_host or "").encode("idna") and parsed.port
            )
        except ValueError:
            usable = False
        if not usable:
            raise SettingsError(f"The URL of '{name}' is not valid. Write it like http://localhost:8000/v1.")
        self.origin = parsed.origin()
        if parsed.user or parsed.password:
            self._headers["authorization"] = basic_login(parsed.user or "", parsed.password or "", keys)

    def filled(self, slots: Slots) -> tuple[URL, dict[str, str]]:
        # The path and the query go as they are written, since a signature may cover them.
        written = URL(quote(_in_url(self._url, slots), safe=_URL_MARKS), encoded=True)
        return URL(f"{self.origin}{written.raw_path_qs}", encoded=True), _in_headers(self._headers, slots)

    def preview(self, slots: Slots) -> dict[str, Any]:
        """With a mask where each variable goes."""
        headers = _in_headers(map_texts(self.headers, masked), {**slots, "token": MASK})
        return {"url": _in_url(masked(self.url), slots), "headers": headers}


def basic_login(user: str, password: str, keys: Keys) -> str:
    login = base64.b64encode(f"{user}:{password}".encode()).decode()
    keys.remember(login)
    return f"Basic {login}"


def masked(text: str) -> str:
    return VARIABLE.sub(MASK, text)


def in_body(template: Any, slots: Slots) -> Any:
    """A slot that stands alone keeps its JSON type, and a field that holds only an unknown one is left out."""
    if isinstance(template, dict):
        return {key: in_body(item, slots) for key, item in template.items() if not _is_unknown(item, slots)}
    if isinstance(template, list):
        return [in_body(item, slots) for item in template]
    if not isinstance(template, str):
        return template
    if whole := SLOT.fullmatch(template):
        return slots.get(whole[1], template)
    return SLOT.sub(lambda slot: _text(slots.get(slot[1], slot[0])), template)


def slots_in(where: str, template: Any, known: Collection[str], *, takes_lists: bool = False) -> set[str]:
    """The slots that a template uses. Raises SettingsError for one that cannot stand there."""
    texts: list[str] = []
    map_texts(template, texts.append)
    for text in texts:
        for slot in SLOT.findall(text):
            if slot not in known:
                raise SettingsError(f"{where} has the unknown slot '{slot}'. {suggest(slot, known)}")
            if slot in _LIST_SLOTS and not (takes_lists and SLOT.fullmatch(text)):
                raise SettingsError(
                    f"{where} misplaces '{slot}', which is a list. Put it alone in a field of body."
                )
    return {slot for text in texts for slot in SLOT.findall(text)}


def map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a JSON value with everything but its lists and objects changed."""
    if isinstance(value, dict):
        return {key: map_values(item, change) for key, item in value.items()}
    return [map_values(item, change) for item in value] if isinstance(value, list) else change(value)


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    return map_values(value, lambda item: change(item) if isinstance(item, str) else item)


def _in_url(url: str, slots: Slots) -> str:
    return SLOT.sub(lambda slot: quote(_text(slots.get(slot[1], slot[0])), safe="", errors="replace"), url)


def _in_headers(headers: Mapping[str, str], slots: Slots) -> dict[str, str]:
    def escaped(slot: re.Match[str]) -> str:
        # What a server gave out goes back as it came. In other text, % is escaped so that it can be decoded.
        safe = _PRINTABLE if slot[1] in ("session", "token") else _PRINTABLE.replace("%", "")
        return quote(_text(slots[slot[1]]), safe=safe, errors="replace")

    known = {key: value for key, value in headers.items() if None not in map(slots.get, SLOT.findall(value))}
    return {key: SLOT.sub(escaped, value) for key, value in known.items()}


def _is_unknown(item: Any, slots: Slots) -> bool:
    whole = isinstance(item, str) and SLOT.fullmatch(item)
    return bool(whole and slots.get(whole[1], "") is None)


def _text(value: Any) -> str:
    return "" if value is None else str(value)
