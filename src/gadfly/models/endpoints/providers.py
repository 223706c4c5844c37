"""Where a provider's model names lead, and which key may go there."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from gadfly.domain.errors import SettingsError
from gadfly.domain.settings.models import SLOT, ModelSettings, check_no_key_in_url
from gadfly.models.endpoints.client import Client
from gadfly.models.keys import Keys

# With data residency, the host has a region in front.
OPENAI_HOST = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?/")
_ANTHROPIC_HOST = re.compile(r"https://api\.anthropic\.com(:443)?/")
_ANTHROPIC_VERSION = "2026-10-21"
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


def provider_client(
    name: str,
    settings: ModelSettings,
    concurrency: int,
    path: str,
    folder: Path = Path(),
    keys: Keys | None = None,
) -> tuple[Client, str]:
    """A client for one path of the API at `KIND:NAME[@URL]`, and the NAME."""
    model, base = _split(name, settings.model)
    keys = keys or Keys(os.environ)
    match settings.model.partition(":")[0]:
        case "azure":
            url = _join(_azure_url(name, model, base, settings.api_version), path)
            headers = key_header(settings, "AZURE_OPENAI_API_KEY", "api-key")
        case "anthropic":
            url = _join(base or _default_url("ANTHROPIC_BASE_URL", "https://api.anthropic.com"), path)
            if _ANTHROPIC_HOST.match(url):
                headers = key_header(settings, "ANTHROPIC_API_KEY")
            else:  # Other servers of this API, such as Microsoft Foundry, may look only at x-api-key.
                headers = key_header(settings) | key_header(settings, header="x-api-key")
            headers["anthropic-version"] = settings.api_version or _ANTHROPIC_VERSION
        case _:
            url = _join(base or _default_url("OPENAI_BASE_URL", "https://api.openai.com/v1"), path)
            headers = key_header(settings, "OPENAI_API_KEY" if OPENAI_HOST.match(url) else None)
            if OPENAI_HOST.match(url):
                headers |= {
                    header: f"${{{held}}}" for header, held in _ACCOUNT_HEADERS.items() if keys.has(held)
                }
    return Client(name, url, headers, keys, settings, concurrency, folder), model


def key_header(
    settings: ModelSettings, usual: str | None = None, header: str | None = None
) -> dict[str, str]:
    """The header with the key: a token, the variable that the table names, or else the `usual` one."""
    if settings.has_token:
        is_placed = any("token" in SLOT.findall(value) for value in settings.headers.values())
        return {} if is_placed else {"authorization": "Bearer {{token}}"}
    has_own = any(name.lower() in ("authorization", "api-key", "x-api-key") for name in settings.headers)
    if not (variable := settings.api_key_env or (None if has_own else usual)):
        return {}
    return {header: f"${{{variable}}}"} if header else {"authorization": f"Bearer ${{{variable}}}"}


def _azure_url(name: str, deployment: str, url: str | None, version: str | None) -> str:
    if not url:
        raise SettingsError(
            f"'{name}' lacks its URL. Write azure:DEPLOYMENT@https://RESOURCE.openai.azure.com."
        )
    if "/deployments/" not in url:  # The portal shows the whole URL, which is taken as it is.
        root, mark, query = url.partition("?")
        root = re.sub(r"/openai(/v1(/chat/completions)?)?$", "", root.rstrip("/"))
        route = f"deployments/{quote(deployment, safe='')}" if version else "v1"
        url = f"{root}/openai/{route}{mark}{query}"
    if version and "api-version=" not in url:
        url += f"{'&' if '?' in url else '?'}api-version={quote(version)}"
    return url


def _split(name: str, address: str) -> tuple[str, str | None]:
    prefix, _, rest = address.partition(":")
    if found := re.fullmatch(r"(.+?)@(https?://.+)", rest):
        return found[1], found[2]
    # A URL that lacks its scheme must not pass for part of a name, or the questions would go to OpenAI.
    if not rest or "@" in rest or "://" in rest:
        raise SettingsError(
            f"'{name}' is not complete. Write it like {prefix}:NAME@http://localhost:8000/v1."
        )
    return rest, None


def _default_url(variable: str, usual: str) -> str:
    try:
        return check_no_key_in_url(os.environ.get(variable, "").strip()) or usual
    except ValueError as error:
        raise SettingsError(f"{variable}: {error}.") from None


def _join(url: str, path: str) -> str:
    """People also write the path, or its start, into the URL."""
    root, mark, query = url.partition("?")
    root = root.rstrip("/").removesuffix(f"/{path}")
    return f"{root.removesuffix('/v1') if path.startswith('v1/') else root}/{path}{mark}{query}"
