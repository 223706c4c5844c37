"""`gadfly init --curl`."""

import json
import shlex
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gadfly.models.curl.command import parse_curl
from tests.endpoints.asking import KEY, converse, endpoint
from tests.servers import Answer, completion, event, failure, serve, stream

UUID = "3f2b8c1e-9d4a-4b6f-8a2c-5e7d1f0b9c3a"


@pytest.fixture
def init(gadfly, folder):
    def run(text, *flags):
        (folder / "request.txt").write_text(text, encoding="utf-8")
        return gadfly("init", "--curl", folder / "request.txt", *flags)

    return run


def table(folder, name="bot"):
    return tomllib.loads((folder / "gadfly.toml").read_text(encoding="utf-8"))["models"][name]


def curl(url, body, *flags):
    return shlex.join(["curl", url, *flags, "--data-raw", json.dumps(body)])


@pytest.mark.parametrize(
    "text",
    [
        "curl 'http://h/a?b=1' \\\n  -H 'x-a: 1' \\\n  -b 'c=2' \\\n"
        '  --data-raw $\'{"q":"It\\\'s \\u0021 \\\\"é\\\\" $5"}\'',
        'curl ^"http://h/a?b=1^" ^\r\n  -H ^"x-a: 1^" ^\r\n  -b ^"c=2^" ^\r\n'
        '  --data-raw ^"^{^\\^"q^\\^":^\\^"It\'s ^! ^\\^\\^\\^"é^\\^\\^\\^" ^$5^\\^"^}^"',
        '$ curl -sSN --compressed -X POST --url "http://h/a?b=1" -H "x-a: 1" -H "Cookie: c=2" '
        '-d "{\\"q\\": \\"It\'s ! \\\\\\"é\\\\\\" \\$5\\"}"',
        'curl "http://h/a?b=1" -X POST -H "x-a: 1" -H "Cookie: c=2" '
        '--data-raw "{""q"":""It\'s ! \\\\""é\\\\"" \\$5""}"',
    ],
    ids=["bash", "cmd", "by hand", "cmd with doubled quotes"],
)
def test_each_way_of_quoting(text):
    request = parse_curl(text)
    assert (request.url, request.headers) == ("http://h/a?b=1", {"x-a": "1", "Cookie": "c=2"})
    assert request.body == {"q": 'It\'s ! "é" $5'}


@given(st.dictionaries(st.text(), st.text() | st.sampled_from(["$'a'", '^"', "$HOME", "\\\n", "curl", "^^"])))
def test_any_body_comes_through(body):
    assert parse_curl(curl("http://h", body)).body == body


def test_a_browsers_request_becomes_a_table_that_works(init, folder, monkeypatch):
    def play(call):
        pieces = [event({"delta": {"text": piece}}, "token") for piece in ("Our fee", " is", " 2%.")]
        opening = event({"conversation_id": "c-77", "text": "Searching the help centre for you"}, "status")
        return stream(opening, *pieces, event({"text": "Our fee is 2%."}, "done"))

    secrets = {
        "BOT_AUTHORIZATION": KEY,
        "BOT_COOKIE": "login=abc123def456",
        "BOT_KEY": "k1+k2",
        "BOT_API_KEY": "k3k4k5k6",
    }
    body = {
        "input": {"text": "What is the fee?"},
        "conversation_id": None,
        "locale": "en",
        "api_key": "k3k4k5k6",
    }
    with serve(play) as server:
        flags = ["-H", f"Authorization: Bearer {KEY}", "-H", "sec-ch-ua: x", "-b", secrets["BOT_COOKIE"]]
        result = init(curl(f"{server.root}/chat?key=k1%2Bk2&v=2", body, *flags))
        [call] = server.calls
        assert (call.path, call.json, call.headers["cookie"]) == (
            "/chat?key=k1%2Bk2&v=2",
            body,
            secrets["BOT_COOKIE"],
        )
        assert table(folder) == {
            "model": server.root + "/chat?key=${BOT_KEY}&v=2",
            "headers": {"Authorization": "Bearer ${BOT_AUTHORIZATION}", "Cookie": "${BOT_COOKIE}"},
            "body": body
            | {
                "input": {"text": "{{question}}"},
                "conversation_id": "{{session}}",
                "api_key": "${BOT_API_KEY}",
            },
            "session": {"id_path": "conversation_id"},
            "reply_path": "delta.text",
            "stream_event": "token",
            "stream_end": "done",
        }
        for variable, value in secrets.items():
            assert variable in result.out and value not in result.out + result.err
            monkeypatch.setenv(variable, value)
        assert converse(endpoint(**table(folder)), "ab")[-1].text == "Our fee is 2%."
    assert [call.json.get("conversation_id") for call in server.calls[1:]] == [None, "c-77"]
    assert '\ntarget = "bot"\n' in (folder / "gadfly.toml").read_text()


HI = Answer(200, {"id": "m1", "sources": [{"text": "A long passage, " * 9}], "data": {"answer": "Hi."}})
HISTORY = [{"role": "assistant", "content": "Welcome."}]


@pytest.mark.parametrize(
    ("path", "body", "answer", "expected"),
    [
        ("/", {"q": "Hello", "sessionId": UUID, "messageId": UUID}, HI,
         {"body": {"q": "{{question}}", "sessionId": "{{dialogue}}", "messageId": "{{id}}"},
          "reply_path": "data.answer"}),
        ("/", {"messages": [*HISTORY, {"role": "user", "content": "Hello"}]}, HI,
         {"body": {"messages": "{{messages}}"}}),
        ("/", {"prompt": "Hello", "history": HISTORY, "user": None}, HI,
         {"body": {"prompt": "{{question}}", "history": "{{history}}"}}),
        ("/chats/c81/messages", {"text": "Hello"}, HI,
         {"model": "/chats/{{session}}/messages", "session": {"url": "/chats", "id_path": "id"}}),
        ("/", {"q": "Hello"}, Answer(200, {"m": [{"text": "Hello"}, {"text": "Hi"}]}, {"set-cookie": "a=1"}),
         {"reply_path": "m[-1].text", "session": {}}),
        ("/", {"q": "Hello"}, stream({"text": "Hi"}, {"text": "Hi you"}, "[DONE]"),
         {"reply_path": "text", "stream_resends": True, "stream_end": "[DONE]"}),
        ("/v1/chat/completions", {"model": "m", "messages": [{"role": "system", "content": "Be kind."}], "seed": 1},
         completion("Hi."), {"model": "openai:m@/v1/chat/completions",
                             "system_prompt": "Be kind.", "body": {"seed": 1}}),
    ],
)  # fmt: skip
def test_other_shapes(init, folder, path, body, answer, expected):
    with serve(answer) as server:
        assert init(curl(server.root + path, body)).code == 0
    found = json.loads(json.dumps(table(folder)).replace(server.root, ""))
    assert {key: found[key] for key in expected} == expected
    endpoint(**table(folder))


def test_an_existing_file_keeps_its_text(init, folder):
    before = '# Ours.\n[models.old]\nmodel = "hf:gpt2"  # Small.\n\n[run]\nn = 5\n'
    (folder / "gadfly.toml").write_text(before)
    with serve(HI) as server:
        text = curl(server.root, {"a": "Page title here", "b": "Hi"})
        assert "already" in init(text, "--name", "old").err
        init(text, "--name", "new-1.5", "--question", "Hi")
    assert set(before.splitlines()) <= set((folder / "gadfly.toml").read_text().splitlines())
    assert table(folder, "new-1.5")["body"] == {"a": "Page title here", "b": "{{question}}"}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_comments_stay_above_their_tables(init, folder, ending):
    before = '[models.old]\nmodel = "hf:gpt2"\n\n# Our limit.\n[run]\nn = 5'.replace("\n", ending).encode()
    (folder / "gadfly.toml").write_bytes(before)
    with serve(HI) as server:
        init(curl(server.root, {"q": "Hello"}))
    after = (folder / "gadfly.toml").read_bytes()
    assert table(folder)["reply_path"] == "data.answer"
    assert all(part in after for part in before.split(2 * ending.encode()))
    assert after.count(b"\n") == after.count(ending.encode())


def test_models_that_are_written_on_one_line_take_another(init, folder):
    (folder / "gadfly.toml").write_text('models = { old = { model = "hf:gpt2" } }\n')
    with serve(HI) as server:
        result = init(curl(server.root, {"q": "Hello"}))
    assert (result.code, table(folder)["reply_path"]) == (0, "data.answer")
    assert table(folder, "old") == {"model": "hf:gpt2"}


@pytest.mark.parametrize(("written", "title"), [(r"\ud83d\ude00", "😀"), (r"\\ud83d", "\ufffd")])
def test_surrogates_as_firefox_escapes_them(init, folder, written, title):
    with serve(HI) as server:
        init(f"""curl {server.root} --data-raw $'{{"q":"Hi {written}","title":"{written}"}}'""")
    assert table(folder)["body"] == {"q": "{{question}}", "title": title}


def test_an_id_that_the_request_does_not_send_back_is_pointed_out(init):
    with serve(Answer(200, {"text": "Hi.", "conversation_id": "c-77"})) as server:
        assert "second message" in init(curl(server.root, {"q": "Hello"})).out


def test_the_text_is_never_run(init, folder):
    mark = folder / "mark"
    with serve(HI) as server:
        init(f"""curl {server.root} -H "x-a: $(touch {mark})" -d '{{"q": "Hi"}}' ; touch {mark}""")
    assert (mark.exists(), server.calls[0].headers["x-a"]) == (False, f"$(touch {mark})")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("wget URL", "does not start with curl"),
        ("curl URL", "not a POST"),
        ("curl URL -d 'a=1'", "not a JSON object"),
        ("curl URL -d @body.json", "from a file"),
        ("curl URL -d '{", "never closed"),
        ("curl URL -d", "lacks its value"),
        ("curl URL -d '{}' ; curl URL -d '{}'", "several requests"),
        ("curl URL -d '{\"n\": 1}'", "--question"),
        ('curl URL -d \'{"q": "Hi"}\'', "may also have expired"),
    ],
)
def test_a_request_that_cannot_be_used_writes_nothing(init, folder, text, words):
    with serve(failure(401, None, KEY)) as server:
        result = init(text.replace("URL", f"{server.root} -H 'X-Api-Key: {KEY}'"))
    assert (result.code, words in result.err, KEY in result.err) == (2, True, False)
    assert not (folder / "gadfly.toml").exists()
