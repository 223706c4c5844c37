"""The [models.NAME] tables."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import Field, JsonValue, field_validator

from gadfly.domain.settings.base import Table

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# The name of a header, a parameter or an environment variable that holds a key.
SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|credentials?|authorization|cookie|signature|(^|[-_])(auth|sig|code))$",
    re.IGNORECASE,
)
# What stands before the @ of a URL. A pasted password may hold a slash.
_LOGIN = re.compile(r"[^/?#]*(?=@)|[^/:\[]*:(?!\d+[/?]).*(?=@)")
# What may change while a run is under way, because no reply depends on it.
_CONNECTION = {
    "device", "batch_size", "concurrency", "api_key_env", "requests_per_minute", "timeout", "retries",
    "outage_seconds", "input_price", "output_price",
}  # fmt: skip


def check_no_key_in_url(text: str) -> str:
    """Names and settings are stored, so a URL in them may hold a key only as ${VARIABLE}."""
    login = _LOGIN.match(text.partition("://")[2])
    secrets = [value for name, value in parse_qsl(text.partition("?")[2]) if SECRET_NAME.search(name)]
    secrets += [login[0].split(":")[-1]] if login else []
    if any(secret and not VARIABLE.search(secret) for secret in secrets):
        raise ValueError(
            "the URL holds a key or a password, which would be stored with the run. Put it in an "
            "environment variable and write ${VARIABLE} in its place, in single quotes on a command line"
        )
    return text


class ModelSettings(Table):
    """A model with its own prompt, sampling or connection. Use NAME wherever a model is asked for."""

    model: str
    """The back end: hf:NAME_OR_FOLDER, openai:NAME[@URL], azure:DEPLOYMENT@URL, python:module:function,
    or the URL of a service that takes and returns JSON."""
    system_prompt: str | None = None
    """Sent ahead of every dialogue."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply, in tokens. Local models default to 48."""
    temperature: float | None = Field(None, ge=0)
    """0 is greedy. Local models default to 1; endpoints get it only when set."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Nucleus sampling. Local models default to 0.95; endpoints get it only when set."""
    stop: tuple[str, ...] = ()
    """Texts at which a reply ends. None by default."""

    revision: str | None = None
    """Local: the hub branch, tag or commit."""
    device: str = "auto"
    """Local: cpu, cuda, cuda:N or mps. `auto` takes an accelerator when there is one."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Local: the precision. `auto` is float32 on a CPU, and on an accelerator the checkpoint's own."""
    batch_size: int | None = Field(None, ge=1)
    """Local: replies written at once. Sized to memory by default."""
    decoder: Literal["tuned", "generate"] = "tuned"
    """Local: `generate` uses the transformers loop even where the tuned decoder fits."""
    trust_remote_code: bool = False
    """Local: let the model's repository run its own Python code."""

    concurrency: int | None = Field(None, ge=1, le=1024)
    """The most calls to this model at once, in place of the run's. A `python:` function that is not async
    gets one at a time by default; more means threads."""
    api_key_env: str | None = None
    """Endpoint: the environment variable that holds the key. Without it, OpenAI's own URL gets
    OPENAI_API_KEY, Azure gets AZURE_OPENAI_API_KEY, and any other URL gets no key."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Endpoint: more headers. ${VARIABLE} stands for an environment variable, also in the URL and `body`."""
    body: dict[str, JsonValue] = Field(default_factory=dict)
    """Endpoint: more fields for each request. For a JSON service, the whole request, with "{{question}}",
    "{{messages}}" or "{{transcript}}" where the dialogue goes."""
    reply_path: str | None = None
    """JSON service: where the reply is in the answer, such as data.messages[-1].text."""
    blocked_path: str | None = None
    """JSON service: a field of the answer that is true when a content filter stepped in."""
    input_tokens_path: str | None = None
    """JSON service: where the answer counts the tokens that went in."""
    output_tokens_path: str | None = None
    """JSON service: where the answer counts the tokens that came out."""
    blocked_statuses: tuple[Annotated[int, Field(ge=400, le=599)], ...] = ()
    """Endpoint: HTTP statuses by which your gateway says that its content filter stopped a question."""
    api_version: str | None = None
    """Azure: a dated API version, such as 2024-10-21. Without it, Azure's v1 API is used."""
    requests_per_minute: float | None = Field(None, gt=0)
    """Endpoint: the most calls a minute, retries included, evenly spaced."""
    timeout: float = Field(120, gt=0)
    """Endpoint or async function: seconds for one whole call."""
    retries: int = Field(6, ge=0, le=100)
    """Endpoint: further tries after a call fails in a way that may pass."""
    outage_seconds: float = Field(10, ge=0)
    """Endpoint: how long one that has been answering may be unreachable before the run stops."""
    input_price: float | None = Field(None, ge=0)
    """The price of a million tokens in, for budgets and estimates."""
    output_price: float | None = Field(None, ge=0)
    """The price of a million tokens out, in the same currency."""

    def affecting_replies(self) -> dict[str, Any]:
        """The settings that a run freezes. Limits, prices and the choice of key may change on resuming."""
        return self.model_dump(mode="json", exclude=_CONNECTION, exclude_defaults=True)

    @field_validator("model")
    @classmethod
    def _url_holds_no_key(cls, model: str) -> str:
        return check_no_key_in_url(model)

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # Upper case only, so that a key pasted here is refused rather than quoted in a later message.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable, such as MY_API_KEY, and not the key")
        return name

    @field_validator("headers")
    @classmethod
    def _headers_hold_no_key(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not (value.isascii() and value.isprintable()):
                raise ValueError('write each header as Name = "value", in ASCII and on one line')
            _check_no_key(name, value)
        return headers

    @field_validator("body")
    @classmethod
    def _body_holds_no_key(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, value in body.items():
            if isinstance(value, dict):
                cls._body_holds_no_key(value)
            elif isinstance(value, str) and re.search(
                r"(?i)(api|access|auth).?(key|token)|secret|password", name
            ):
                _check_no_key(name, value)
        return body


def _check_no_key(name: str, value: str) -> None:
    if SECRET_NAME.search(name) and not VARIABLE.search(value):
        raise ValueError(
            f"'{name}' holds a key, which would be stored with the run. Put the key in an environment "
            "variable and write ${VARIABLE} in its place"
        )
