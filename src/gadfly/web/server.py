"""Running the web app under waitress."""

import ipaddress
import logging
from collections.abc import Sequence
from contextlib import suppress

from waitress import create_server, wasyncore

from gadfly.campaign.api import Campaign
from gadfly.campaign.uploads import LARGEST_UPLOAD
from gadfly.domain.errors import SettingsError
from gadfly.domain.settings import override
from gadfly.domain.study import Invitation
from gadfly.panel.chat import hand_back_waiting
from gadfly.web.app import LARGEST_BODY, create_app
from gadfly.web.context import AppState

# No thread waits for the target, so a few serve hundreds of people.
THREADS = 8
CONNECTIONS = 900


class Server:
    """Listens from the moment that it is made, and answers once `run` is called."""

    def __init__(
        self,
        campaign: Campaign,
        *,
        host: str | None = None,
        port: int | None = None,
        demo_accounts: Sequence[Invitation] = (),
        allowed_hosts: Sequence[str] = (),
    ) -> None:
        workspace = campaign.study.workspace
        settings = override(workspace.settings.study, host=host, port=port)
        workspace.database.take_turns()
        local = _is_loopback(settings.host)
        if not local and not (settings.url or "").startswith("https:"):
            workspace.notify(
                "Warning: other machines can reach this study, and without HTTPS its passwords and dialogues "
                "travel in clear. Put it behind an HTTPS proxy, and set study.url."
            )
        proxy = {
            "trusted_proxy": settings.proxy,
            "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-proto"},
        }
        # Waitress warns each time that a request waits for a thread, which is normal here.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        hosts = ("127.0.0.1", "localhost", "[::1]", settings.host)
        self._sockets: dict[int, object] = {}
        app = create_app(
            campaign,
            hosts=hosts if local and not settings.url else (),
            demo_accounts=demo_accounts,
            allowed_hosts=allowed_hosts,
        )
        state: AppState = app.extensions["gadfly"]
        self.allowed_hosts, self.jobs = state.hosts.patterns, state.jobs
        try:
            self._server = create_server(
                app,
                host="127.0.0.1" if settings.host == "localhost" else settings.host,
                port=settings.port,
                map=self._sockets,
                threads=THREADS,
                connection_limit=CONNECTIONS,
                asyncore_use_poll=True,
                max_request_body_size=LARGEST_UPLOAD + 2 * LARGEST_BODY,
                ident="gadfly",
                **(proxy if settings.proxy else {}),
            )
        except (OSError, ValueError) as error:
            raise SettingsError(
                f"Cannot listen on {settings.host}, port {settings.port}: {getattr(error, 'strerror', error)}. "
                "Choose another --port or --host."
            ) from None
        self.address = settings.address(getattr(self._server, "effective_port", None))
        campaign.study.panel.note_address(self.address)
        hand_back_waiting(campaign.study.panel)
        state.jobs.resume_interrupted()

    def run(self) -> None:
        """Answer requests until the process is interrupted, or `stop` is called."""
        self._server.run()
        self._server.task_dispatcher.shutdown()

    def stop(self) -> None:
        """Close every connection. Call it from another thread than `run`."""
        with suppress(OSError):  # A loop that is already awake may close the trigger before it is pulled.
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
