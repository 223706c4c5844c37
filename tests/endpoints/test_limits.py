"""Answers that are too large, too deep, too slow or oddly encoded."""

import gzip
import itertools
import json
import time
import tracemalloc
import zlib

import pytest

from tests.endpoints.asking import ask, chat
from tests.servers import Answer, Raw, completion, in_turn, serve

GZIP = {"content-encoding": "gzip"}


def bomb():
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(bytes(2**20)) for _ in range(100)) + packer.flush()


def drip(*first):
    yield from first
    while True:
        time.sleep(0.01)
        yield b"a"


BEYOND = {
    "declared": (lambda: Answer(200, b"{", {"content-length": str(10**12)}), "8 MiB"),
    "endless": (lambda: Answer(200, itertools.repeat(b" " * 2**16)), "8 MiB"),
    "endless error": (lambda: Answer(500, itertools.repeat(b" " * 2**16)), "8 MiB"),
    "packed": (lambda: Answer(200, bomb(), GZIP), "8 MiB"),
    "deep": (lambda: Answer(200, b"[" * 65 + b"]" * 65), "64 levels"),
    "very deep": (lambda: Answer(200, b'{"a":' * 10**6), "64 levels"),
    "long reply": (lambda: completion("a" * 1_000_001), "1,000,000 characters"),
    "long reasoning": (lambda: completion("Hi.", reasoning="a" * 1_000_001), "1,000,000 characters"),
}


@pytest.mark.parametrize(("make", "limit"), BEYOND.values(), ids=BEYOND)
def test_an_answer_beyond_a_limit_is_refused_once_in_little_memory(make, limit):
    with serve(in_turn(make(), completion("Next."))) as server:
        model = chat(server)
        tracemalloc.start()
        reply = ask(model)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (reply.outcome, reply.text, len(server.calls)) == ("error", "", 1)
        assert limit in reply.detail
        assert peak < 40 * 2**20
        assert ask(model).text == "Next."


def test_the_longest_reply_fits_in_the_largest_answer():
    with serve(completion("语" * 1_000_000)) as server:
        assert len(ask(chat(server)).text) == 1_000_000


@pytest.mark.parametrize(
    "answer", [Answer(200, drip()), Raw(drip(b"HTTP/1.1 200 OK\r\nx: "))], ids=["body", "head"]
)
def test_dripping_ends_at_the_timeout(answer):
    with serve(answer) as server:
        reply = ask(chat(server, timeout=0.3, retries=0))
    assert reply.outcome == "error"
    assert "timeout of 0.3 s" in reply.detail


@pytest.mark.parametrize(
    ("encode", "headers", "text"),
    [
        (lambda body: gzip.compress(body.encode()), GZIP, "café"),
        (lambda body: zlib.compress(body.encode()), {"content-encoding": "deflate"}, "café"),
        (lambda body: body.encode("utf-8-sig"), {}, "café"),
        *(
            (str.encode, {"content-type": f"application/json; charset={wrong}"}, "café")
            for wrong in ("ISO-8859-1", "ascii", "utf-16", "utf8mb4", "hex")
        ),
        (lambda body: body.encode("latin-1"), {}, "caf\ufffd"),
        (lambda body: body.replace("é", "\n\x00").encode(), {}, "caf\n\ufffd"),
    ],
)
def test_encodings(encode, headers, text):
    with serve(
        Answer(200, encode(json.dumps(completion("café").body, ensure_ascii=False)), headers)
    ) as server:
        assert ask(chat(server)).text == text


def test_an_error_page_becomes_one_short_harmless_line():
    with serve(Answer(400, b"\x1b[2J<h1>\r\nBad\x00" + b"x" * 10**5)) as server:
        detail = ask(chat(server)).detail
    assert detail.startswith("HTTP 400: \\x1b[2J<h1> Bad\\x00xxx")
    assert len(detail) < 320
