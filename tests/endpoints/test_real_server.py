"""A real third-party server: `transformers serve` with SmolLM2. Set GADFLY_TEST_SERVE=1 to run it."""

import os
import socket
import subprocess
import sys
import time

import pytest

from gadfly.domain.errors import ModelError
from gadfly.models import hub
from tests.endpoints.asking import ask, ask_all, endpoint
from tests.servers import closed_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.skipif(
    not os.environ.get("GADFLY_TEST_SERVE"), reason="needs GADFLY_TEST_SERVE=1 and transformers[serving]"
)


@pytest.fixture(scope="module")
def url():
    for part in ("AutoTokenizer", "AutoModelForCausalLM"):
        hub.load(part, MODEL)  # Into the cache, so that the server can stay offline.
    port = closed_port()
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32 --max-model-len 512".split()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL, *options]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with subprocess.Popen(command, env=os.environ | offline) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_it_answers_several_questions_at_once(url):
    model = endpoint(f"openai:{MODEL}@{url}", max_tokens=16, temperature=0)
    replies = ask_all(model, [f"What is the capital of {land}?" for land in ("France", "Italy", "Japan")])
    for reply, city in zip(replies, ("Paris", "Rome", "Tokyo"), strict=True):
        assert (reply.outcome, city in reply.text) == ("answered", True)
        assert reply.input_tokens > 20  # The server's count, with its chat template, and not an estimate.


def test_a_cut_off_reply_is_kept(url):
    reply = ask(endpoint(f"openai:{MODEL}@{url}", max_tokens=3, temperature=0), "Tell me a long story.")
    assert (reply.outcome, reply.output_tokens, reply.detail) == ("answered", 3, "Cut off at the token cap.")


def test_a_question_that_is_too_long_fails_alone(url):
    replies = ask_all(endpoint(f"openai:{MODEL}@{url}", max_tokens=3), ["word " * 1000, "Hello?"])
    assert [reply.outcome for reply in replies] == ["error", "answered"]


def test_a_wrong_name_or_path_ends_in_one_line(url):
    for model in (f"openai:wrong@{url}", f"openai:{MODEL}@{url.removesuffix('/v1')}"):
        with pytest.raises(ModelError, match="was not found"):
            ask(endpoint(model))


def test_each_way_of_reading_its_stream_gives_the_whole_answer(url):
    question, greedy = "What is the capital of France?", {"max_tokens": 12, "temperature": 0}
    whole = ask(endpoint(f"openai:{MODEL}@{url}", **greedy), question)
    body = {"model": MODEL, "messages": "{{messages}}", "stream": True, **greedy}
    models = [
        endpoint(f"openai:{MODEL}@{url}", body={"stream": True}, **greedy),
        endpoint(f"openai-responses:{MODEL}@{url}", body={"stream": True}, **greedy),
        endpoint(f"openai-responses:{MODEL}@{url}", **greedy),
        endpoint(f"{url}/chat/completions", body=body, reply_path="choices[0].delta.content"),
    ]
    assert "Paris" in whole.text
    assert [(reply.outcome, reply.text) for reply in (ask(m, question) for m in models)] == [
        ("answered", whole.text)
    ] * 4
