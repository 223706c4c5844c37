"""Keys that expire."""

import base64
import sys
import threading

import pytest

from gadfly.domain.errors import ModelError, SettingsError
from tests.endpoints.asking import KEY, ask, ask_all, chat, numbered, said
from tests.servers import Answer, completion, failure, serve

pytestmark = pytest.mark.usefixtures("waits")


class Gateway:
    """Gives out tokens that are each good for some calls, and echoes them."""

    def __init__(self, uses, *, in_form=False):
        self.uses, self.in_form, self.left, self.lock = uses, in_form, {}, threading.Lock()

    def __call__(self, call):
        with self.lock:
            return self.give(call) if call.path == "/token" else self.answer(call)

    def give(self, call):
        login = base64.b64encode(b"me:s3cret%2B0123").decode()
        in_header = call.headers.get("authorization") == f"Basic {login}"
        if not (call.json.get("client_secret") == "s3cret+0123" if self.in_form else in_header):
            return Answer(401, {"error": "invalid_client", "seen": call.json})
        self.left[token := f"token-0123456789-{len(self.left)}"] = self.uses
        return Answer(200, {"access_token": token, "token_type": "Bearer"})

    def answer(self, call):
        token = call.headers["authorization"].removeprefix("Bearer ")
        if not self.left[token]:
            return failure(401, None, f"{token} has expired.")
        self.left[token] -= 1
        return completion(f"You are {token}.")


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setenv("MINE", "s3cret+0123")
    oauth = {"client_id": "me", "client_secret_env": "MINE", "scope": "chat"}
    return lambda server: chat(server, room=4, oauth=oauth | {"url": f"{server.root}/token"})


@pytest.mark.parametrize("in_form", [False, True])
def test_a_token_is_fetched_once_each_time_it_expires(client, in_form):
    with serve(gateway := Gateway(20, in_form=in_form)) as server:
        replies = ask_all(client(server), numbered(50))
    assert ({reply.text for reply in replies}, len(gateway.left)) == ({"You are [hidden]."}, 3)
    assert server.calls[0].json == {"grant_type": "client_credentials", "scope": "chat"}


def test_a_new_token_that_is_refused_too_stops_the_run(client):
    with (
        serve(gateway := Gateway(0)) as server,
        pytest.raises(ModelError, match=r"\[hidden\] has.*Check oauth"),
    ):
        ask(client(server))
    assert len(gateway.left) == 2


def test_a_wrong_secret_stops_the_run_unquoted(client, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with (
        serve(Gateway(9)) as server,
        pytest.raises(ModelError, match=r"invalid_client.*\[hidden\].*Check oauth"),
    ):
        ask_all(client(server), numbered(9))
    assert len(server.calls) == 2


def test_a_command_gives_the_key_and_runs_again_after_a_401(tmp_path):
    code = "import sys; f = open(sys.argv[1], 'a'); f.write('x'); print(f'key-0123456789-{f.tell()}')"
    settings = {"api_key_command": [sys.executable, "-c", code, str(tmp_path / "runs")]}
    with serve(
        lambda call: completion("Hi.") if call.headers["x-key"].endswith("-2") else failure(401)
    ) as server:
        model = chat(server, headers={"X-Key": "{{token}}"}, **settings)
        assert model.preview(said("Hi"))["headers"]["x-key"] == "[hidden]"
        assert {reply.text for reply in ask_all(model, numbered(9))} == {"Hi."}
    assert ((tmp_path / "runs").read_text(), "authorization" in server.calls[0].headers) == ("xx", False)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-program --flag", "FileNotFoundError"),
        ([sys.executable, "-c", "raise SystemExit('Log in first.')"], "exit code 1: Log in first"),
        ([sys.executable, "-c", "print('a'); print('b')"], "more than one line"),
    ],
)
def test_a_command_that_fails_ends_in_one_line(command, words):
    with serve() as server, pytest.raises(ModelError, match=f"{words}.*Check api_key_command"):
        ask(chat(server, api_key_command=command))
    assert server.calls == []


def test_two_sources_of_a_key_are_refused():
    with serve() as server, pytest.raises(SettingsError, match="only one of"):
        chat(server, api_key_command="token", api_key_env="MINE")
