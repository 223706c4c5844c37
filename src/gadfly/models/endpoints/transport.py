"""One HTTP exchange, with limits on its time and size.

Redirects and the shared cookie jar are off: they would carry the key to another host, and one dialogue's cookie
into the next. aiohttp's errors stay in here, since they quote the URL and pieces of the answer.
"""

import asyncio
import os
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
import truststore
from aiohttp.http import HttpProcessingError
from yarl import URL

from gadfly.domain.errors import SettingsError

MAX_BODY_BYTES = 8 * 2**20
_MAX_HEADER_BYTES = 2**16
_CONNECT_SECONDS = (1.5, 4.0)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class OversizeError(Exception):
    """An answer is beyond a limit. Asking again would not help."""


class UnreachableError(Exception):
    """Nothing was sent."""


class BrokenError(Exception):
    """The request may have arrived, but no whole answer did."""


@dataclass(frozen=True, slots=True, repr=False)
class HttpResponse:
    """What a server sent back, with nothing masked yet. A cookie that it withdrew is empty."""

    status: int
    headers: Mapping[str, str]
    cookies: Mapping[str, str]
    content_type: str
    text: str


class Transport:
    """Kept-alive connections, for use on one event loop. Less `patience` shortens the wait for a connection."""

    def __init__(self, timeout: float, patience: float) -> None:
        self._timeout = timeout
        self._connect_seconds = min(max(patience, _CONNECT_SECONDS[0]), _CONNECT_SECONDS[1])
        self._proxies: dict[URL, URL | None] = {}
        self._trust: ssl.SSLContext | None = None
        self._session: aiohttp.ClientSession | None = None

    def prepare(self, origin: URL) -> None:
        """Find the way to a host, ahead of any request to it."""
        try:
            proxy = self._proxies[origin] = _proxy_for(origin)
            if origin.scheme == "https" or (proxy and proxy.scheme == "https"):
                self._trust = self._trust or _authorities()
        except (ValueError, OSError) as error:
            raise SettingsError(
                f"The environment's proxy or certificates are unusable ({type(error).__name__}). "
                "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None

    async def post(
        self, url: URL, headers: Mapping[str, str], content: bytes, cookies: Mapping[str, str] | None = None
    ) -> HttpResponse:
        """Raises TimeoutError if the whole exchange takes longer than the timeout, however the bytes drip."""
        session = self._session = self._session or self._open()
        if cookies:  # Not through aiohttp, which would put quotes around a value that holds = or /.
            fixed = (pair.strip() for pair in headers.get("cookie", "").split(";"))
            pairs = [pair for pair in fixed if pair and pair.partition("=")[0] not in cookies]
            headers = {**headers, "cookie": "; ".join([*pairs, *map("=".join, cookies.items())])}
        proxy = self._proxies[url.origin()]
        try:
            async with (
                asyncio.timeout(self._timeout),
                session.post(
                    url, data=content, headers=headers, proxy=proxy, allow_redirects=False
                ) as response,
            ):
                given = {n: "" if c["max-age"] == "0" else c.coded_value for n, c in response.cookies.items()}
                text = await _read(response)
                return HttpResponse(response.status, response.headers, given, response.content_type, text)
        except aiohttp.ClientConnectorError as error:
            raise UnreachableError(str(getattr(error, "certificate_error", None) or error.os_error)) from None
        except aiohttp.ConnectionTimeoutError:
            raise UnreachableError(f"no connection within {self._connect_seconds:g} s") from None
        except aiohttp.ClientHttpProxyError as error:
            raise UnreachableError(f"the proxy answered HTTP {error.status}") from None
        except aiohttp.ClientResponseError:
            raise BrokenError("it is not HTTP") from None
        except TimeoutError:
            raise
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise BrokenError(getattr(error, "strerror", None) or type(error).__name__) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._trust or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=self._connect_seconds),
            max_field_size=_MAX_HEADER_BYTES,
        )


def _authorities() -> ssl.SSLContext:
    """Where OpenSSL has a bundle, truststore would load it again for each connection, at 22 ms of CPU."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if file or folder or (sys.platform not in ("win32", "darwin") and ssl.get_default_verify_paths().cafile):
        return ssl.create_default_context(cafile=file, capath=folder)
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy_for(url: URL) -> URL | None:
    """Not aiohttp's `trust_env`, which also sends the logins in ~/.netrc and ignores an https:// proxy."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or url.host in _LOOPBACK or urllib.request.proxy_bypass(url.raw_authority):
        return None
    found = URL(proxy if "://" in proxy else f"http://{proxy}")
    if found.scheme not in ("http", "https") or not found.host:
        raise ValueError("not an HTTP proxy")
    return found


async def _read(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if max(len(body), response.content_length or 0) > MAX_BODY_BYTES:
            raise OversizeError(f"The answer is larger than the limit of {MAX_BODY_BYTES // 2**20} MiB.")
    # JSON and event streams are UTF-8 by their standards, whatever charset a server's default adds.
    return body.decode("utf-8-sig", errors="replace")
