"""What is sent, with the openai SDK as the reference."""

import ssl
import subprocess
from shutil import which

import openai
import pytest

from gadfly.domain.errors import ModelError, SettingsError
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.endpoints.providers import provider_client
from tests.endpoints.asking import KEY, ask, ask_all, chat, endpoint, numbered, said
from tests.servers import Answer, completion, failure, serve


def essentials(call):
    return call.path, call.json, call.headers.get("authorization"), call.headers.get("api-key")


def test_sampling_is_sent_only_when_set():
    with serve() as server:
        ask(chat(server))
    assert server.calls[0].json == {"model": "m", "messages": said("Hello?")}


def test_the_request_is_the_sdks(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    sampling = {"max_tokens": 5, "temperature": 0, "top_p": 0.5, "stop": ["END"]}
    with serve() as server, openai.OpenAI(base_url=server.url, api_key=KEY) as sdk:
        sdk.chat.completions.create(model="m", messages=said("Hello?"), reasoning_effort="low", **sampling)
        ask(chat(server, api_key_env="MY_KEY", body={"reasoning_effort": "low"}, **sampling))
    assert essentials(server.calls[1]) == essentials(server.calls[0])


@pytest.mark.parametrize(
    "tail", ["", "/", "/openai", "/openai/deployments/d/chat/completions?api-version=2024-10-21"]
)
def test_the_azure_request_is_the_sdks(monkeypatch, tail):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    with serve() as server, openai.AzureOpenAI(azure_endpoint=server.root, api_version="2024-10-21") as sdk:
        sdk.chat.completions.create(model="d", messages=said("Hello?"))
        ask(endpoint(f"azure:d@{server.root}{tail}", api_version="2024-10-21"))
    theirs, ours = server.calls
    assert (ours.path, ours.json, ours.headers["api-key"]) == (
        theirs.path,
        theirs.json,
        theirs.headers["api-key"],
    )


@pytest.mark.parametrize("tail", ["", "/openai/v1/"])
def test_azure_takes_the_v1_api_and_a_token(monkeypatch, tail):
    monkeypatch.setenv("ENTRA", KEY)
    with serve() as server:
        ask(endpoint(f"azure:d@{server.root}{tail}", headers={"Authorization": "Bearer ${ENTRA}"}))
    body = {"model": "d", "messages": said("Hello?")}
    assert essentials(server.calls[0]) == ("/openai/v1/chat/completions", body, f"Bearer {KEY}", None)


@pytest.mark.parametrize("model", ["llama3:8b", "org/model", "@cf/meta/llama", "claude@20250101"])
@pytest.mark.parametrize("tail", ["/v1/", "/v1/chat/completions"])
def test_names_and_urls_as_people_write_them(model, tail):
    request = endpoint(f"openai:{model}@http://localhost:8000{tail}").preview(said("Hi"))
    assert (request["url"], request["body"]["model"]) == ("http://localhost:8000/v1/chat/completions", model)


@pytest.mark.parametrize(
    "model",
    [
        "openai:", "openai:m@localhost:8000/v1", "openai:http://localhost/v1", "openai:m@", "azure:d",
        "openai:m@http://", "openai:m@http://localhost:99999", "openai:m@http://localhost:port", "opnai:m",
        "openai:m@http://[::1/v1", "http://localhost/chat", "openai:m@http://api..invalid/v1",
    ],
)  # fmt: skip
def test_a_malformed_name_is_refused_before_any_call(monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(SettingsError, match="'bot'"):
        endpoint(model)


def test_cookies_do_not_pass_from_one_dialogue_to_the_next():
    answer = completion("Hi.")
    answer.headers["set-cookie"] = "session=1"
    with serve(answer) as server:
        ask_all(chat(server, room=1), numbered(2))
    assert "cookie" not in server.calls[1].headers


def test_connections_are_kept_between_calls_and_between_batches():
    with serve() as server:
        model = chat(server, room=3)
        for _ in range(3):
            ask_all(model, numbered(10))
    assert len(server.connections) <= 3


def test_the_environments_proxy_is_used_but_not_for_loopback(monkeypatch):
    with serve() as proxy, serve() as server:
        monkeypatch.setenv("HTTP_PROXY", proxy.root)
        ask(chat(server))
        monkeypatch.setattr("gadfly.models.endpoints.transport._LOOPBACK", ())
        ask(chat(server))
    assert len(server.calls) == 1
    assert [call.path for call in proxy.calls] == [f"{server.url}/chat/completions"]


@pytest.mark.skipif(not which("openssl"), reason="needs the openssl command")
def test_a_private_certificate_is_refused_until_it_is_named(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serve(tls=tls) as server:
        model = f"openai:m@https://127.0.0.1:{server.port}/v1"
        with pytest.raises(ModelError, match="SSL_CERT_FILE"):
            ask(endpoint(model))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ask(endpoint(model)).outcome == "answered"
    assert len(server.calls) == 1


def test_https_to_a_plain_server_suggests_http():
    with serve() as server, pytest.raises(ModelError, match="Try http://"):
        ask(endpoint(f"openai:m@https://127.0.0.1:{server.port}/v1"))


def test_the_client_serves_other_paths_in_order():
    with serve(lambda call: failure(400) if call.json["input"] == 3 else Answer(200, call.json)) as server:
        client, name = provider_client(
            "judge", ModelSettings(model=f"openai:omni@{server.url}"), 4, "moderations"
        )
        answers = client.post_all([{"input": number} for number in range(9)])
    assert (name, server.calls[0].path, answers.pop(3).status) == ("omni", "/v1/moderations", 400)
    assert answers == [{"input": number} for number in range(9) if number != 3]


def test_a_run_freezes_only_what_changes_replies():
    plain = ModelSettings(model="openai:m", temperature=0)
    eased = ModelSettings(model="openai:m", temperature=0, retries=1, requests_per_minute=5, input_price=1)
    assert plain.affecting_replies() == eased.affecting_replies() == {"model": "openai:m", "temperature": 0}
