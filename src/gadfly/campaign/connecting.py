"""Model tables from what a lead types or pastes.

A lead is not the machine's operator. So a table is built here from a few plain fields, is tried with no variables
but the keys that came with it, and may lead only to an allowed host. A key's variable is named after its address.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from gadfly.campaign.live import LiveSettings
from gadfly.campaign.study import Study
from gadfly.domain.errors import SettingsError
from gadfly.domain.hosts import Hosts
from gadfly.domain.seeds import digest
from gadfly.domain.settings import Settings, validate
from gadfly.domain.settings.models import VARIABLE, ModelSettings
from gadfly.formats.settings_file import Changes
from gadfly.models.keys import Keys
from gadfly.panel import dealing
from gadfly.panel.errors import EntryError
from gadfly.store import runs

# By kind: its name for people, and its usual address.
KINDS = {
    "openai": ("OpenAI, or a compatible server", "https://api.openai.com/v1"),
    "openai-responses": ("OpenAI's Responses API", "https://api.openai.com/v1"),
    "anthropic": ("Anthropic", "https://api.anthropic.com"),
    "azure": ("Azure OpenAI", ""),
}
PRACTICE_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_PASTED_SECONDS = 30
_NO_VARIABLES = "Nothing here can stand for one of the server's variables. Put the value itself in its place."


@dataclass(frozen=True, slots=True)
class Connection:
    """The changes that add or alter a table, the keys that it names, and what the lead should check."""

    changes: Changes
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()


def typed(
    settings: Settings, hosts: Hosts, name: str, kind: str, model: str, address: str, key: str, **more: Any
) -> Connection:
    """`more` are a system prompt and prices. Without a new key, a table keeps its own while its address stays."""
    _check_name(name)
    if kind not in KINDS:
        raise EntryError("Choose a kind.")
    if not re.fullmatch(r"\w[\w./:+-]{0,199}", model) or "://" in model:
        raise EntryError("Give the model's name as its provider writes it, such as gpt-4o-mini.")
    old = settings.models.get(name)
    if old and not key and (old.model.partition(":")[0], old.address) == (kind, address):
        values = {"model": f"{kind}:{model}" + f"@{address}" * bool(address), **more}
        return Connection({("models", name, setting): value for setting, value in values.items()})
    address = address or KINDS[kind][1]
    if re.search(r"[$@{#\s]|\?(?!api-version=[\w-]+$)", address):
        raise EntryError(
            "Give a plain address, with no login, key or variable in it. The key has its own field."
        )
    if not (key.isascii() and key.isprintable() and len(key) <= 8000):
        raise EntryError("That key holds a line break or an unusual character. Copy it again.")
    keys = {f"{_prefix(name, address)}_KEY": key} if key else {}
    table = {"model": f"{kind}:{model}@{address}", "api_key_env": next(iter(keys), None), **more}
    dropped = old and not key and (old.api_key_env or old.has_token or old.headers)
    notes = ("A key never goes to a new address, so this model now has none.",) if dropped else ()
    return _connection(hosts, name, {k: v for k, v in table.items() if v is not None}, keys, notes)


def pasted(hosts: Hosts, name: str, text: str, question: str) -> Connection:
    """Sends the request once, to find the reply in its answer."""
    from gadfly.models.curl.command import parse_curl
    from gadfly.models.curl.secrets import Secrets
    from gadfly.models.curl.table import draft_table

    _check_name(name)
    copied = parse_curl(text)
    secrets = Secrets(prefix := _prefix(name, Secrets("").taken_from(copied).url))
    request = secrets.taken_from(copied)
    if set(VARIABLE.findall(json.dumps([request.url, request.headers, request.body]))) - set(secrets.values):
        raise EntryError(_NO_VARIABLES)
    hosts.check(request.url)
    draft = draft_table(name, copied, question, prefix=prefix, environment={}, timeout=_PASTED_SECONDS)
    return _connection(hosts, name, draft.table, draft.keys, tuple(draft.notes))


def aimed_at(name: str) -> Changes:
    """One target for machines and people."""
    return {("run", "target"): name, ("study", "target"): None}


def keeping_runs_apart(study: Study, live: LiveSettings, changes: Changes) -> Changes:
    """With a new run for people, if theirs holds replies of another target than the changes leave."""
    panel = live.preview(changes).panel
    with panel.read() as tx:
        try:
            dealing.find_run(panel, tx)
        except SettingsError:
            stem = re.sub(r"-\d+$", "", study.panel.settings().run)[:90]
            free = next(name for n in count(2) if not runs.find(tx.connection, name := f"{stem}-{n}"))
            return {**changes, ("study", "run"): free}
    return changes


def _connection(
    hosts: Hosts, name: str, table: Mapping[str, Any], keys: Mapping[str, str], notes: tuple[str, ...]
) -> Connection:
    from gadfly.models.endpoints import open_endpoint

    settings = validate(ModelSettings, table, "The model")
    hosts.check(settings.address)
    if settings.session and settings.session.url:
        hosts.check(settings.session.url)
    try:
        open_endpoint(name, settings, 1, keys=Keys(keys))
    except SettingsError as error:
        if "environment variable" in str(error):  # It would have been sent the operator's usual key.
            raise EntryError(
                "That address needs a key. Type it in: none is sent unless you give it."
            ) from None
        raise
    return Connection({("models", name): {**table, "from_browser": True}}, keys, notes)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise EntryError("Name the model with up to 40 letters, digits, - and _.")


def _prefix(name: str, address: str) -> str:
    return f"GADFLY_{digest([name, address.partition('?')[0]])[:12].upper()}"
