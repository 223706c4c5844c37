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

MAX_BODY_BYTES = 8 * 2**20
_MAX_HEADER_BYTES = 2**16
_CONNECT_SECONDS = 4.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class OversizeError(Exception):
    """An answer is beyond a limit. Asking again would not help."""


class UnreachableError(Exception):
    """Nothing was sent."""


class BrokenError(Exception):
    """The request may have arrived, but no whole answer did."""


@dataclass(frozen=True, slots=True)
class HttpResponse:
    """What a server sent back."""

    status: int
    headers: Mapping[str, str]
    text: str


class Transport:
    """Kept-alive connections to one URL, for use on one event loop."""

    def __init__(self, url: URL, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, headers
        self._proxy = _proxy_for(url)
        is_plain = url.scheme == "http" and not (self._proxy and self._proxy.scheme == "https")
        self._trust = None if is_plain else _authorities()
        self._session: aiohttp.ClientSession | None = None

    async def post(self, content: bytes, seconds: float) -> HttpResponse:
        """Raises TimeoutError if the whole exchange takes longer than `seconds`, however the bytes drip."""
        session = self._session = self._session or self._open()
        try:
            async with (
                asyncio.timeout(seconds),
                session.post(
                    self._url, data=content, headers=self._headers, proxy=self._proxy, allow_redirects=False
                ) as response,
            ):
                return HttpResponse(response.status, response.headers, await _read(response))
        except aiohttp.ClientConnectorError as error:
            raise UnreachableError(str(getattr(error, "certificate_error", None) or error.os_error)) from None
        except aiohttp.ConnectionTimeoutError:
            raise UnreachableError(f"no connection within {_CONNECT_SECONDS:g} s") from None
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
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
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
    try:
        return body.decode(response.charset or "utf-8", errors="replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise BrokenError("its Content-Type names an unknown charset") from None
