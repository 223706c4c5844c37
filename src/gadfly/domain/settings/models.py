"""The [models.NAME] tables."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from gadfly.domain.settings.base import Table

# A local model's longest reply, unless its table says otherwise. A base model's turn is one line.
BASE_MAX_TOKENS, CHAT_MAX_TOKENS = 48, 512
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SLOT = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# The name of a header, a parameter or an environment variable that holds a key.
SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|credentials?|authorization|cookie|signature|(^|[-_])(auth|sig|code))$",
    re.IGNORECASE,
)
SECRET_FIELD = re.compile(r"(api|access|auth).?(key|token)|secret|password", re.IGNORECASE)
_API_KINDS = ("openai:", "openai-responses:", "anthropic:", "azure:")
_SERVICE_ONLY = ("session", "stream_event", "stream_resends", "stream_end")
# What stands before the @ of a URL. A pasted password may hold a slash.
_LOGIN = re.compile(r"[^/?#]*(?=@)|[^/:\[]*:(?!\d+[/?]).*(?=@)")
# What may change while a run is under way, because no reply depends on it.
_CONNECTION = {
    "device", "batch_size", "concurrency", "api_key_env", "requests_per_minute", "timeout", "retries",
    "api_key_command", "oauth", "outage_seconds", "input_price", "output_price", "from_browser",
}  # fmt: skip


def check_no_key_in_url(text: str) -> str:
    """Names and settings are stored, so a URL in them may hold a key only as ${VARIABLE}."""
    login = _LOGIN.match(text.partition("://")[2])
    secrets = [value for name, value in parse_qsl(text.partition("?")[2]) if SECRET_NAME.search(name)]
    secrets += [login[0].split(":")[-1]] if login else []
    if any(secret and not _is_filled_in(secret) for secret in secrets):
        raise ValueError(
            "the URL holds a key or a password, which would be stored with the run. Put it in an "
            "environment variable and write ${VARIABLE} in its place, in single quotes on a command line"
        )
    return text


def _check_variable(name: str) -> str:
    # Upper case only, so that a key pasted here is refused rather than quoted in a later message.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, such as MY_API_KEY, and not the key")
    return name


def _check_body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name, value in body.items():
        if isinstance(value, dict):
            _check_body(value)
        elif isinstance(value, str) and SECRET_FIELD.search(name):
            _check_no_key(name, value)
    return body


Address = Annotated[str, AfterValidator(check_no_key_in_url)]
VariableName = Annotated[str, AfterValidator(_check_variable)]
CommandLine = Annotated[str, Field(pattern=r"\S")] | Annotated[tuple[str, ...], Field(min_length=1)]
Body = Annotated[dict[str, JsonValue], AfterValidator(_check_body)]


class SessionSettings(Table):
    """How a JSON service gives each dialogue a session. An empty table says that it does so by cookie."""

    url: Address | None = None
    """Called once for each dialogue, with the model's headers, to open its session."""
    body: Body = Field(default_factory=dict)
    """That call's JSON. With "{{question}}" in it, that call is also the first turn."""
    id_path: str | None = None
    """Where the id for {{session}} is: in that call's answer, or without `url` in each reply."""
    id_header: str | None = None
    """The answer's header that holds the id, in place of `id_path`."""

    @model_validator(mode="after")
    def _body_has_a_url(self) -> Self:
        if self.body and not self.url:
            raise ValueError("body is never sent without url. Add url")
        return self


class OAuthSettings(Table):
    """A key from OAuth's client-credentials grant, fetched again after a 401."""

    url: Address
    """The token endpoint."""
    client_id: str
    """The client's id. It may be a ${VARIABLE}."""
    client_secret_env: VariableName
    """The environment variable that holds the client's secret."""
    scope: str | None = None
    """The scopes to ask for, with spaces between."""
    audience: str | None = None
    """The API that the token is for, where the server asks for it."""


class ToolSettings(Table):
    """A tool that the model may call. Give it `result` or `function`."""

    description: str = ""
    """What the model is told that it does."""
    parameters: dict[str, JsonValue] = Field(
        default_factory=lambda: dict[str, JsonValue](type="object", properties={})
    )
    """The JSON Schema of its arguments."""
    result: JsonValue = None
    """What every call returns: text, or any value, which is sent as JSON."""
    function: str | None = Field(None, pattern="^python:")
    """python:module:function, which takes the arguments by name and returns the result."""

    @model_validator(mode="after")
    def _has_one_result(self) -> Self:
        if (self.result is None) == (self.function is None):
            raise ValueError("give a tool either result or function")
        return self


class ModelSettings(Table):
    """A model with its own prompt, sampling or connection. Use NAME wherever a model is asked for."""

    model: Address
    """The back end: hf:NAME_OR_FOLDER, openai:NAME[@URL], openai-responses:NAME[@URL], anthropic:NAME[@URL],
    azure:DEPLOYMENT@URL, python:module:function, or the URL of a service that takes JSON."""
    system_prompt: str | None = None
    """Sent ahead of every dialogue."""
    retrieve: int = Field(0, ge=0, le=50)
    """Passages of the [application]'s documents that follow the system prompt, chosen anew for each message."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply, in tokens. Local chat models default to 512, base models to 48, and Anthropic's API to
    4,096."""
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
    api_key_env: VariableName | None = None
    """Endpoint: the environment variable that holds the key. Without it, OpenAI's own URL gets
    OPENAI_API_KEY, Anthropic's ANTHROPIC_API_KEY, Azure AZURE_OPENAI_API_KEY, and any other URL no key."""
    api_key_command: CommandLine | None = None
    """Endpoint: a command that prints the key. It runs without a shell, and again after a 401."""
    oauth: OAuthSettings | None = None
    """Endpoint: an OAuth server that gives out the key."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Endpoint: more headers. ${VARIABLE} stands for an environment variable, also in the URL and `body`."""
    body: Body = Field(default_factory=dict)
    """Endpoint: more fields for each request. For a JSON service, the whole request, with "{{question}}",
    "{{messages}}" or "{{transcript}}" where the dialogue goes."""
    reply_path: str | None = None
    """JSON service: where the reply is in the answer, such as data.messages[-1].text, or in each event of a stream."""
    stream_event: str | None = None
    """JSON service: the type of the events that hold the reply. By default, any event with text at `reply_path`."""
    stream_resends: bool = False
    """JSON service: each event holds the whole text so far, and not only a new piece."""
    stream_end: str | None = None
    """JSON service: the type of the event without which a stream has broken off, or [DONE]."""
    session: SessionSettings | None = None
    """JSON service: how each dialogue gets a session."""
    sources_path: str | None = None
    """Endpoint: where the answer lists the passages that the reply rests on."""
    tools: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")], ToolSettings] = Field(
        default_factory=dict
    )
    """Provider's API: the tools that the model may call, by name."""
    max_tool_rounds: int = Field(8, ge=1, le=100)
    """Provider's API: how often in one turn the model may call tools and read their results."""
    blocked_path: str | None = None
    """JSON service: a field of the answer that is true when a content filter stepped in."""
    input_tokens_path: str | None = None
    """JSON service: where the answer counts the tokens that went in."""
    output_tokens_path: str | None = None
    """JSON service: where the answer counts the tokens that came out."""
    blocked_statuses: tuple[Annotated[int, Field(ge=400, le=599)], ...] = ()
    """Endpoint: HTTP statuses by which your gateway says that its content filter stopped a question."""
    api_version: str | None = None
    """Azure: a dated API version, such as 2024-10-21. Without it, Azure's v1 API is used. Anthropic: the
    anthropic-version header."""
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
    from_browser: bool = False
    """Endpoint: a lead connected it, so a server calls it only while its host is allowed."""

    def affecting_replies(self) -> dict[str, Any]:
        """The settings that a run freezes. Limits, prices and the choice of key may change on resuming."""
        return self.model_dump(mode="json", exclude=_CONNECTION, exclude_defaults=True)

    @property
    def is_service(self) -> bool:
        return self.model.startswith(("http:", "https:"))

    @property
    def address(self) -> str:
        """Its URL as it is written, if it has one."""
        return self.model if self.is_service else self.model.partition("@")[2]

    @property
    def has_token(self) -> bool:
        """Whether its key is fetched, and fetched again when it has expired."""
        return self.api_key_command is not None or self.oauth is not None

    @field_validator("headers")
    @classmethod
    def _headers_hold_no_key(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not (value.isascii() and value.isprintable()):
                raise ValueError('write each header as Name = "value", in ASCII and on one line')
            _check_no_key(name, value)
        return headers

    @model_validator(mode="after")
    def _fits_the_back_end(self) -> Self:
        if sum(key is not None for key in (self.api_key_env, self.api_key_command, self.oauth)) > 1:
            raise ValueError("keep only one of api_key_env, api_key_command and oauth")
        if self.tools and not self.model.startswith(_API_KINDS):
            raise ValueError(f"only {', '.join(_API_KINDS)} models take tools. Remove them")
        if self.retrieve and self.is_service:
            raise ValueError("a JSON service finds its own passages. Remove retrieve, or use sources_path")
        for key in _SERVICE_ONLY:
            if getattr(self, key) not in (None, False) and not self.is_service:
                raise ValueError(f"only a model that is the URL of a JSON service takes {key}. Remove it")
        return self


def _is_filled_in(text: str) -> bool:
    return bool(VARIABLE.search(text) or SLOT.search(text))


def _check_no_key(name: str, value: str) -> None:
    if SECRET_NAME.search(name) and not _is_filled_in(value):
        raise ValueError(
            f"'{name}' holds a key, which would be stored with the run. Put the key in an environment "
            "variable and write ${VARIABLE} in its place"
        )
