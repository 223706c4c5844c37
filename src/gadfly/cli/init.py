"""`gadfly init`."""

import json
import re
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from gadfly.cli.common import option, say
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.text import storable


def command(
    context: typer.Context,
    curl: Annotated[
        Path | None, option("--curl", "FILE", "Add a model table for a request that was copied as cURL.")
    ] = None,
    name: Annotated[str, option("--name", "NAME", "That table's name. Default: bot.")] = "bot",
    question: Annotated[
        str | None, option("--question", "TEXT", "What you typed in that request. Guessed by default.")
    ] = None,
) -> None:
    """Write a commented gadfly.toml, or add your assistant to it.

    With --curl, the request is sent once, to find the reply in its answer. The file is never run.
    """
    path = context.obj / "gadfly.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    starter = (files("gadfly.cli") / "starter.toml").read_text(encoding="utf-8")
    if curl:
        _add_model(path, starter, curl, name, question)
    elif path.exists():
        raise SettingsError(f"{path} exists already. Edit it, or move it away to start afresh.")
    else:
        path.write_text(starter, encoding="utf-8")
        say(f"Wrote {path}. Name your model in it, then try: gadfly run --dry-run")


def _add_model(path: Path, starter: str, curl: Path, name: str, question: str | None) -> None:
    from gadfly.domain.settings import load_settings, settings_text
    from gadfly.formats.settings_file import edited
    from gadfly.formats.writing import replacing
    from gadfly.models.curl.command import parse_curl
    from gadfly.models.curl.table import draft_table

    if name in load_settings(path).models:
        raise SettingsError(f"{path.name} has a model '{name}' already. Give this one another --name.")
    try:
        text = curl.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {curl}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{curl} is not UTF-8 text. Save it as UTF-8.") from None
    draft = draft_table(name, parse_curl(text), question)
    aimed = re.sub(r"# target = .*", lambda _: f"target = {json.dumps(name)}", starter)
    before = settings_text(path) if path.exists() else aimed
    after = storable(edited(before, {("models", name): draft.table}))
    with replacing(path) as file:
        file.write(after.encode())
    say("\n".join([f"Added [models.{name}] to {path}.", *draft.notes]))
    if draft.variables:
        say(f"Set these environment variables from {curl}, and then delete that file:")
        say("\n".join(f"  {variable}: {place}" for variable, place in draft.variables.items()))
    say(f"Then try: gadfly run --target {shlex.quote(name)} --dry-run --turns 2")
