"""The [database] and [ray] tables."""

import re

from pydantic import Field, field_validator

from gadfly.domain.settings.base import Table
from gadfly.domain.settings.models import VARIABLE

_PASSWORD = re.compile(r"://[^:/]*:([^@]*)@|[?&](?:ssl)?password=([^&]*)")


class DatabaseSettings(Table):
    """Where the campaign's dialogues and people are stored."""

    url: str | None = Field(None, min_length=1)
    """A PostgreSQL database, in place of gadfly.db: postgresql://USER:${PASSWORD}@HOST/DATABASE, or
    ${VARIABLE} for the whole URL. An empty database takes over the data of gadfly.db."""

    @field_validator("url")
    @classmethod
    def _url_holds_no_password(cls, url: str | None) -> str | None:
        passwords = ("".join(found) for found in _PASSWORD.findall(url or ""))
        if any(password and not VARIABLE.fullmatch(password) for password in passwords):
            raise ValueError(
                "the URL holds a password, which would go into backups. Put it in an environment variable, "
                "and write ${VARIABLE} in its place"
            )
        return url


class RaySettings(Table):
    """The Ray cluster that runs use for their local models and judges."""

    address: str | None = None
    """The cluster's HOST:PORT, or auto for the one that this machine belongs to. --ray overrides it."""
    workers: int | None = Field(None, ge=1, le=4096)
    """Actors, each with one copy of every model. By default, as many as the cluster has room for."""
    cpus: int | None = Field(None, ge=1)
    """Cores for each worker. By default 1 beside a GPU, and otherwise 4, or the smallest node's if it has fewer."""
    gpus: float | None = Field(None, ge=0, le=1)
    """A worker's share of a GPU. By default 1 if the cluster has any."""
    outage_seconds: float = Field(120, gt=0)
    """How long a run waits without a single worker before it stops."""
