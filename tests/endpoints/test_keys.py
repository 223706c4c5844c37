"""Which key goes where, and that none comes back."""

import base64
import json
import logging
import traceback
from urllib.parse import quote

import pytest

from gadfly.domain.errors import ModelError, SettingsError
from gadfly.models.keys import Keys
from tests.endpoints.asking import KEY, ask, chat, endpoint, said
from tests.servers import Answer, Raw, completion, failure, serve

MIDDLE = "mW7xB1"  # The same in the key's URL and JSON spellings.
AMBIENT = ["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "AZURE_OPENAI_API_KEY"]


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MINE", KEY)  # Nothing in this name says that it is a key.


@pytest.mark.parametrize("through_environment", [False, True])
def test_openais_variables_stay_away_from_other_hosts(monkeypatch, through_environment):
    for name in AMBIENT:
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"x-extra: {KEY}")
    with serve() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ask(endpoint("openai:m") if through_environment else chat(server))
        ask(chat(server, api_key_env="OPENAI_API_KEY"))
    unnamed, named = server.calls
    assert MIDDLE not in repr(unnamed)
    assert [header for header, value in named.headers.items() if KEY in value] == ["authorization"]


def test_openais_own_host_gets_its_variables(monkeypatch):
    with pytest.raises(SettingsError, match="OPENAI_API_KEY is not set"):
        endpoint("openai:gpt")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    request = endpoint("openai:gpt", max_tokens=5).preview(said("Hi"))
    assert request["url"] == "https://api.openai.com/v1/chat/completions"
    assert request["headers"]["authorization"] == "Bearer [hidden]"
    assert request["headers"]["openai-organization"] == "[hidden]"
    assert request["body"] == {"model": "gpt", "max_completion_tokens": 5, "messages": said("Hi")}


@pytest.mark.parametrize(
    "url",
    ["http://api.openai.com", "https://api.openai.com.example", "https://example.test/api.openai.com",
     "https://notapi.openai.com", "https://api.openai.com:8443"],
)  # fmt: skip
def test_a_lookalike_host_gets_no_key(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert "authorization" not in endpoint(f"openai:m@{url}/v1").preview(said("Hi"))["headers"]


def test_a_key_can_go_in_the_url_a_header_or_the_body():
    with serve() as server:
        url = f"http://me:${{MINE}}@127.0.0.1:{server.port}/${{MINE}}/v1?key=${{MINE}}"
        model = endpoint(f"openai:m@{url}", headers={"X-Key": "k ${MINE}"}, body={"api_key": "${MINE}"})
        ask(model, "${MINE}")
    [call] = server.calls
    assert call.path == "/{0}/v1/chat/completions?key={0}".format(quote(KEY, safe=""))
    assert call.headers["authorization"] == "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()
    assert (call.headers["x-key"], call.json["api_key"], call.question) == (f"k {KEY}", KEY, "${MINE}")
    assert MIDDLE not in json.dumps(model.preview(said("Hi")))


ECHOES = {
    "reply": lambda seen: completion(seen, reasoning=seen),
    "refusal": lambda seen: completion(None, refusal=seen),
    "400": lambda seen: failure(400, seen, seen),
    "401": lambda seen: failure(401, None, seen),
    "filter": lambda seen: failure(400, "content_filter", seen),
    "cut by the length limit": lambda seen: failure(500, None, "x" * 272 + KEY),
    "JSON in JSON": lambda seen: failure(400, None, json.dumps(seen).replace("/", "\\/")),
    "escaped in a page": lambda seen: Answer(500, b"<p>" + KEY.replace("/", "&#x2F;").encode()),
    "URL in lower case": lambda seen: failure(400, None, KEY.replace("/", "%2f").replace("+", "%2b")),
    "not JSON": lambda seen: Answer(200, seen.encode()),
    "other JSON": lambda seen: Answer(200, {KEY: seen}),
    "header": lambda seen: Answer(500, b"", {"x-seen": seen}),
    "redirect": lambda seen: Answer(302, b"", {"location": f"/login/{quote(KEY)}?next={quote(seen)}"}),
    "a header that is too long": lambda seen: Answer(500, b"", {"x-seen": "x" * 70 + seen * 2000}),
    "bad chunks": lambda seen: Raw(
        [f"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{seen}\r\n".encode()]
    ),
    "not HTTP": lambda seen: Raw([seen.encode() + b"\r\n\r\n"]),
}


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
def test_an_echoed_key_reaches_no_reply_error_or_log(echo, caplog):
    caplog.set_level(logging.DEBUG)
    with serve(lambda call: echo(f"{call.headers['authorization']} {call.path}")) as server:
        try:
            shown = repr(ask(endpoint(f"openai:m@{server.url}?key=${{MINE}}", api_key_env="MINE", retries=0)))
        except ModelError as error:
            shown = "".join(traceback.format_exception(error))
    assert KEY in server.calls[0].headers["authorization"]
    assert MIDDLE not in shown + caplog.text
    assert "4fQ9" not in shown + caplog.text


def test_an_abridged_key_is_masked_too():
    with (
        serve(failure(401, None, f"Incorrect key: {KEY[:8]}******{KEY[-4:]}. Sorry...")) as server,
        pytest.raises(ModelError, match=r"Incorrect key: \[hidden\]\. Sorry\). Check MINE"),
    ):
        ask(chat(server, api_key_env="MINE"))


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(status):
    with (
        serve() as elsewhere,
        serve(Answer(status, b"", {"location": elsewhere.url})) as server,
        pytest.raises(ModelError, match=f"redirects.*{elsewhere.url}"),
    ):
        ask(chat(server, api_key_env="MINE"))
    assert elsewhere.calls == []


@pytest.mark.parametrize(
    "settings",
    [
        {"model": f"openai:m@http://me:{quote(KEY, safe='')}@localhost/v1"},
        {"model": f"openai:m@http://me:{KEY}@localhost/v1"},
        {"model": f"openai:m@http://{MIDDLE}@localhost/v1"},
        {"model": f"openai:m@http://localhost/v1?x=1&api_key={KEY}"},
        {"model": "openai:m@http://localhost/path-mW7xB1-0123/v1"},
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": {"Ocp-Apim-Subscription-Key": KEY}},
        {"body": {"login": {"api_key": KEY}}},
        {"model": f"localhost:8000/v1?key={KEY}"},
        {"api_key_env": KEY},
        {"api_key": KEY},
    ],
)
def test_a_key_written_into_the_settings_is_refused_unquoted(monkeypatch, settings):
    monkeypatch.setenv("GATEWAY_TOKEN", "path-mW7xB1-0123")
    with pytest.raises(SettingsError, match=r"VARIABLE|GATEWAY_TOKEN|api_key_env") as raised:
        endpoint(**{"model": "openai:m@http://localhost/v1"} | settings)
    assert MIDDLE not in str(raised.value)


def test_a_key_is_trimmed_and_a_broken_one_is_refused_unquoted(monkeypatch):
    with serve() as server:
        monkeypatch.setenv("MINE", f" {KEY}\r\n")
        ask(chat(server, api_key_env="MINE"))
        monkeypatch.setenv("MINE", f"{KEY}\nmore")
        with pytest.raises(SettingsError, match="MINE holds a line break") as raised:
            chat(server, api_key_env="MINE")
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert MIDDLE not in str(raised.value)


@pytest.mark.parametrize("word", ["x", "EMPTY", "ollama", "anything"])
def test_a_stand_in_key_does_not_change_replies(word):
    keys = Keys({"LOCAL_KEY": word})
    keys.read("LOCAL_KEY")
    assert keys.hide(f"Ask {word} next") == f"Ask {word} next"
