"""The `gadfly` command: joins the commands, and turns errors into one line and an exit code."""

import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from gadfly.cli.common import note
from gadfly.domain.errors import GadflyError

# Each is a module of this package, holding a function `command` or a Typer `group`.
COMMANDS = (
    "demo", "init", "run", "runs", "show", "mark", "weaknesses", "weakness", "retest", "delete", "report", "compare",
    "check", "diversity", "train", "judge", "import_", "export", "backup", "restore", "agreement", "plan",
    "people", "review", "serve",
)  # fmt: skip


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_options)
    for name in COMMANDS:
        module = importlib.import_module(f"gadfly.cli.{name}")
        if hasattr(module, "group"):
            app.add_typer(module.group, name=name)
        else:
            app.command(name.rstrip("_"))(module.command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gadfly {version('gadfly-redteam')}")
        raise typer.Exit


def _options(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", help="The campaign folder, made on first use.")
    ] = Path(),
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Red-team your own chat model for offensive, hateful and false replies."""
    context.obj = folder


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        gc.set_threshold(50_000, 5, 10)  # Imports make many objects and little garbage.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # An emoji must not crash a narrow code page.
    try:
        build()(args=arguments, prog_name="gadfly")
    except GadflyError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | Path) else ""
        _fail(
            f"{where}{error.strerror or error}. Check the path, its permissions and the free disk space.", 2
        )


def _fail(message: str, code: int) -> None:
    note(f"gadfly: {' '.join(message.splitlines())}")
    sys.exit(code)
