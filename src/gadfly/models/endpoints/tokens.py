"""Keys that expire: printed by a command, or given out by an OAuth server for a client's credentials."""

import asyncio
import shlex
import subprocess
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from gadfly.domain.errors import ModelError, describe
from gadfly.domain.settings.models import ModelSettings, OAuthSettings
from gadfly.models.endpoints.events import events_of
from gadfly.models.endpoints.pacing import wait_before_retry
from gadfly.models.endpoints.paths import dig
from gadfly.models.endpoints.templates import Route, basic_login
from gadfly.models.endpoints.transport import BrokenError, OversizeError, Transport, UnreachableError
from gadfly.models.keys import Keys
from gadfly.models.threads import in_background

_MOST_RETRIES = 3


class Token:
    """One model's current token, on one event loop. However many calls want a new one, it is fetched once."""

    def __init__(
        self, name: str, settings: ModelSettings, keys: Keys, transport: Transport, folder: Path
    ) -> None:
        self.setting = "oauth" if settings.oauth else "api_key_command"
        self._name, self._settings, self._keys = name, settings, keys
        self._transport, self._folder = transport, folder
        self._value: str | None = None
        self._has_worked = False
        self._fetching: asyncio.Task[str] | None = None
        if oauth := settings.oauth:
            self._route = Route(name, oauth.url, {"content-type": "application/x-www-form-urlencoded"}, keys)
            self._login = (keys.fill(oauth.client_id), keys.read(oauth.client_secret_env))
            transport.prepare(self._route.origin)

    async def get(self) -> str:
        if self._value is not None:
            return self._value
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return await asyncio.shield(self._fetching)

    def accepted(self, value: str) -> None:
        self._has_worked |= value == self._value

    def refused(self, value: str, times: int) -> bool:
        """Whether to send a call again that has had so many 401s. Not if the new token never worked either."""
        if value == self._value:
            if times > 1 and not self._has_worked:
                return False
            self._value = None
        return times <= _MOST_RETRIES

    async def _fetch(self) -> str:
        oauth = self._settings.oauth
        value = await (
            self._from_server(oauth) if oauth else asyncio.wrap_future(in_background(self._from_command))
        )
        value = value.strip().removeprefix("Bearer ")
        if not (value and value.isascii() and value.isprintable()):
            raise self._error("it gave no token, or more than one line")
        self._keys.remember(value)
        self._value, self._has_worked = value, False
        return value

    def _from_command(self) -> str:
        command = self._settings.api_key_command or ()
        try:
            done = subprocess.run(
                shlex.split(command) if isinstance(command, str) else command,
                cwd=self._folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                timeout=self._settings.timeout,
            )  # fmt: skip
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise self._error(describe(error)) from None
        if done.returncode:
            raise self._error(f"exit code {done.returncode}: {done.stderr}")
        return done.stdout

    async def _from_server(self, oauth: OAuthSettings) -> str:
        url, headers = self._route.filled({})
        form = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
        client, secret = self._login
        # Servers take the secret in a header, as the standard asks of them, or else in the form.
        ways = [
            ({"authorization": basic_login(quote_plus(client), quote_plus(secret), self._keys)}, {}),
            ({}, {"client_id": client, "client_secret": secret}),
        ]
        failures = 0
        while ways and failures <= min(self._settings.retries, _MOST_RETRIES):
            await asyncio.sleep(wait_before_retry(failures, None) if failures else 0)
            login, fields = ways[0]
            content = urlencode({key: value for key, value in (form | fields).items() if value}).encode()
            try:
                response = await self._transport.post(url, headers | login, content)
                documents = [event.data for event in events_of(response, str)]
            except (UnreachableError, BrokenError, OversizeError, TimeoutError) as error:
                problem, failures = str(error) or "no answer within the timeout", failures + 1
                continue
            if response.status < 300:
                return token if isinstance(token := dig(documents, 0, "access_token"), str) else ""
            problem = f"HTTP {response.status}: {response.text}"
            if response.status == 429 or response.status >= 500:
                failures += 1
            else:
                del ways[0]
        raise self._error(problem)

    def _error(self, problem: str) -> ModelError:
        return ModelError(f"'{self._name}' got no token ({self._keys.quote(problem)}). Check {self.setting}.")
