"""Moving a copied request's keys out of it, so that what is left can be stored."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from gadfly.domain.settings.models import SECRET_FIELD, SECRET_NAME, VARIABLE
from gadfly.models.curl.command import CopiedRequest

# What only a browser or one connection needs. Origin and Referer stay, since services check them.
_DROPPED = re.compile(
    r"sec-.*|accept-encoding|content-length|content-type|connection|host|te|dnt|pragma|priority|cache-control"
    r"|traceparent|tracestate|baggage|sentry-trace|if-.*|expect",
    re.IGNORECASE,
)
_SECRET_PART = re.compile(r"auth|[cx]srf|jwt|secret|token|api.?key|passw", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+=%-]{24,}")
_SCHEME = re.compile(r"(Bearer|Basic|Token) +", re.IGNORECASE)
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# The name of a field, a parameter or a header that says which dialogue a message belongs to.
DIALOGUE_ID = re.compile(
    r"(conv|conversation|session|chat|thread|dialog|dialogue)[-_]?(id|uuid)?$", re.IGNORECASE
)


@dataclass(slots=True)
class Secrets:
    """For each new environment variable: its value, and where in the request that stood."""

    prefix: str
    values: dict[str, str] = field(default_factory=dict, repr=False)
    places: dict[str, str] = field(default_factory=dict)

    def taken_from(self, request: CopiedRequest) -> CopiedRequest:
        """The request with ${VARIABLE} in place of each."""
        url, login = request.url.partition("#")[0], request.login
        if found := re.match(r"(\w+://)([^/?]*)@(.*)", url):
            url, login = found[1] + found[3], unquote(found[2])
        headers = {name: value for name, value in request.headers.items() if not _DROPPED.fullmatch(name)}
        headers = {name: self._header(name, value) for name, value in headers.items()}
        if login:
            encoded = base64.b64encode(login.encode()).decode()
            headers["Authorization"] = f"Basic {self._move('login', encoded, 'USER:PASSWORD in Base64')}"
        url = re.sub(r"(?<=[?&])([^=&]+)=([^&]+)", self._parameter, url)
        return CopiedRequest(url, headers, self._fields("", request.body))

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "referer":
            return re.sub(
                r"(//[^/?#]*).*", r"\1/", value
            )  # The page's path and query may hold a key or an id.
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        if not (scheme or _SECRET_PART.search(name) or _is_secret(name, value)):
            return value
        place = f"the {name} header" + (f", after '{scheme.strip()}'" if scheme else "")
        return scheme + self._move(name, value.removeprefix(scheme), place)

    def _parameter(self, found: re.Match[str]) -> str:
        name, value = map(unquote, found.groups())
        if not (_SECRET_PART.search(name) or _is_secret(name, value)):
            return found[0]
        return f"{found[1]}={self._move(name, value, f'the URL parameter {name}, without its % escapes')}"

    def _fields(self, name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._fields(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._fields(name, item) for item in value]
        if not (value and isinstance(value, str)) or "model" in name.lower():
            return value
        # Short values under such names are often no keys: country_code = "SE".
        is_secret = SECRET_FIELD.search(name) or (len(value) >= 8 and _is_secret(name, value))
        return self._move(name, value, f"the body's field {name}") if is_secret else value

    def _move(self, name: str, value: str, place: str) -> str:
        if VARIABLE.fullmatch(value):
            return value
        words = re.sub(r"[^A-Za-z0-9]+", "_", f"{self.prefix}_{re.sub('(?i)^x-', '', name)}")
        variable = re.sub(r"^(?=\d)", "_", words.upper())
        while self.values.setdefault(variable, value) != value:
            variable += "_2"
        self.places.setdefault(variable, place)
        return f"${{{variable}}}"


def _is_secret(name: str, value: str) -> bool:
    is_random = _RANDOM.fullmatch(value) and not UUID.fullmatch(value) and not DIALOGUE_ID.search(name)
    return bool(SECRET_NAME.search(name) or is_random)
