"""The hosts that a server's operator lets its leads connect models on."""

import re
from dataclasses import dataclass

from yarl import URL

from gadfly.domain.errors import SettingsError

PROVIDERS = ("api.openai.com", "api.anthropic.com")
_PATTERN = re.compile(
    r"(?P<host>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(?P<port>\d{1,5}))?"
)


@dataclass(frozen=True, slots=True)
class Hosts:
    """Each pattern is HOST, HOST:PORT or *.DOMAIN. Names are compared as written, and never looked up."""

    patterns: tuple[str, ...] = PROVIDERS

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            if not _PATTERN.fullmatch(pattern.lower()):
                raise SettingsError(
                    f"{pattern!r:.80} is not a host to allow. Write it like bot.example.com, localhost:8001 or "
                    "*.example.com, with no scheme and no path."
                )

    def check(self, address: str) -> None:
        """The address is read by the library that will call it, so the two cannot disagree."""
        try:
            url = URL(address)
            host, port = (url.host_subcomponent or "").lower(), url.port
        except ValueError:
            host = ""
        if not (host and url.scheme in ("http", "https") and _PATTERN.fullmatch(host) and "*" not in host):
            raise SettingsError("That address is not valid. Write it like https://bot.example.com/v1.")
        for allowed in filter(None, (_PATTERN.fullmatch(pattern.lower()) for pattern in self.patterns)):
            name = allowed["host"]
            fits = host.endswith(name[1:]) if name.startswith("*") else host == name
            if fits and port == int(allowed["port"] or port or 0):
                return
        wanted = f"{host}:{port}" if url.explicit_port else host
        raise SettingsError(
            f"This server may not connect to {wanted}. Ask its operator to start it with: "
            f"gadfly serve --allow-host {wanted}"
        )
