"""Reading a curl command as browsers and API docs write it. It is only ever parsed, never run."""

import argparse
import json
import re
import shlex
from dataclasses import dataclass
from typing import Any, NoReturn

from gadfly.domain.errors import InputError

_AGAIN = "Copy the request that sends a chat message again, with Copy as cURL."
# What shlex does not know: $'...' quotes, continued lines and variables. The rest is matched to be skipped.
_BASH = re.compile(
    r"""\$'(?P<escaped>(?:[^'\\]|\\.)*)'|(?P<continued>\\\n)|\\.|'[^']*'|(?P<double>"(?:[^"\\]|\\.)*")""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|.)", re.DOTALL)
_BARE_VARIABLE = re.compile(r"(?<!\\)\$([A-Z_][A-Z0-9_]*)")
_WITH_A_VALUE = (
    "-m --max-time --connect-timeout -o --output -x --proxy --cacert --cert --key --retry -c --cookie-jar -w"
)


@dataclass(frozen=True, slots=True, repr=False)
class CopiedRequest:
    url: str
    headers: dict[str, str]
    body: dict[str, Any]
    login: str | None = None


class _Flags(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("--url")
        self.add_argument("-X", "--request", default="POST")
        self.add_argument("-H", "--header", action="append", default=[])
        self.add_argument("-b", "--cookie")
        self.add_argument("-u", "--user")
        self.add_argument("-A", "--user-agent")
        self.add_argument("-e", "--referer")
        self.add_argument("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
        self.add_argument(*_WITH_A_VALUE.split(), dest="ignored")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"A flag of the curl command lacks its value. {_AGAIN}")


def parse_curl(text: str) -> CopiedRequest:
    """No message quotes the text, since it holds keys."""
    words = _words(text.replace("\r\n", "\n").strip().removeprefix("$ "))
    if not words or words[0].lower() not in ("curl", "curl.exe"):
        raise InputError(f"The file does not start with curl. {_AGAIN}")
    if any(word.rstrip(";") == "curl" for word in words[1:]):
        raise InputError(f"The file holds several requests. {_AGAIN}")
    flags, others = _Flags().parse_known_args(words[1:])
    url = flags.url or next((word for word in others if word.startswith(("http://", "https://"))), None)
    if not url:
        raise InputError(f"The curl command has no http:// or https:// URL. {_AGAIN}")
    if flags.request.upper() != "POST" or flags.data is None:
        raise InputError(f"The curl command is not a POST with a JSON body. {_AGAIN}")
    if flags.data.startswith("@"):
        raise InputError("The curl command takes its body from a file. Paste the JSON into the command.")
    try:
        body = json.loads(flags.data, strict=False)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError(
            "The request's body is not a JSON object. Reach this service with a python: function."
        )
    named = {"Cookie": flags.cookie, "User-Agent": flags.user_agent, "Referer": flags.referer}
    pairs = (header.partition(":") for header in flags.header)
    headers = named | {name.strip(): value.strip() for name, _, value in pairs}
    return CopiedRequest(
        url, {name: value for name, value in headers.items() if name and value}, body, flags.user
    )


def _words(text: str) -> list[str]:
    if re.match(r"""[^']*\^["\n]""", text):  # For Windows' cmd, where ^ escapes the next character.
        text = re.sub(r"\^\n(\n?)|\^(.)", lambda found: found[2] or found[1], text)
    else:
        if re.search(r' --data[\w-]* "\{""', text):  # For cmd too, as older Firefox writes it.
            text = re.sub(r'""|"%"|\\`', lambda found: '\\"' if found[0] == '""' else found[0][1], text)
        text = _BASH.sub(_for_shlex, text)
    try:
        return shlex.split(text)
    except ValueError:
        raise InputError(f"A quote in the curl command is never closed. {_AGAIN}") from None


def _for_shlex(found: re.Match[str]) -> str:
    if found["escaped"] is not None:
        # Firefox writes a character beyond U+FFFF as two escapes.
        units = _ESCAPE.sub(_unescaped, found["escaped"]).encode("utf-16", "surrogatepass")
        return shlex.quote(units.decode("utf-16", "replace"))
    if found["double"]:
        return _BARE_VARIABLE.sub(r"${\1}", found[0]).replace("\\$", "$")
    return " " if found["continued"] else found[0]


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1:
        return chr(min(int(code[1:], 16), 0x10FFFF))
    return {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}.get(code, found[0])
