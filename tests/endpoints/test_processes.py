"""What only a process of its own can show: kills, Ctrl-C, every byte written, and every socket opened."""

import os
import signal
import subprocess
import sys
import time
import zipfile

import pyarrow.parquet
import pytest

from benchmarks import flaky_sessions
from benchmarks.flaky_endpoint import measure
from tests.endpoints.asking import KEY, numbered, write_campaign
from tests.servers import DROP, Answer, completion, echo, failure, serve

pytestmark = pytest.mark.slow

# Runs the command line, and ends at once if it looks up or connects to anything but the given port.
WATCHED = """
import os, sys
from gadfly.cli.app import main

def watch(event, arguments):
    address = {"socket.connect": arguments[-1:] and arguments[-1], "socket.getaddrinfo": arguments[:2]}.get(event)
    if address and tuple(address) != ("127.0.0.1", int(sys.argv[1])):
        os._exit(99)

sys.addaudithook(watch)
main(sys.argv[2:])
"""
SLOW_FUNCTION = """
import pathlib, time

def reply(messages):
    if messages[-1]["content"] not in ("q0", "q1"):
        pathlib.Path(__file__).with_name("stuck").touch()
        time.sleep(600)
    return "Hi."
"""


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, env=os.environ | environment, timeout=200)


def test_faults_and_three_kills_lose_and_double_nothing(folder):
    found = measure(folder, n=250, concurrency=32)
    assert (found["dialogues"], found["distinct_questions"], found["wrong"]) == (250, 250, [])
    assert found["outcomes"] == {"answered": 200, "refused": 10, "blocked": 20, "empty": 10, "error": 10}
    assert found["failed_calls"] > 0.15 * found["calls"]
    assert found["repeated_calls"] <= found["most_repeats_allowed"]


def test_faults_and_three_kills_mix_no_session_and_double_no_turn(folder):
    found = flaky_sessions.measure(folder, n=100, concurrency=64)
    assert (found["distinct_openings"], found["wrong"], found["mixed_sessions"], found["doubled_turns"]) == (
        100,
        [],
        0,
        0,
    )
    assert found["sessions"] > 120


@pytest.mark.model
def test_a_key_reaches_no_file_and_no_output(folder, gadfly, gadfly_argv, monkeypatch):
    def play(call):
        seen = f"rude {call.path} {call.headers}"
        return {
            "q0": completion(seen, reasoning=seen),
            "q1": completion(None, refusal=seen),
            "q2": failure(400, "content_filter", seen),
            "q3": failure(500, None, seen),
            "q4": Answer(200, seen.encode()),
            "q5": failure(401, None, seen),
        }[call.question]

    with serve(play) as server:
        table = 'api_key_env = "MINE"\nheaders = { x-key = "${MINE}" }\nretries = 0\nconcurrency = 1'
        asking = (
            "run",
            "--name",
            "r",
            *write_campaign(folder, server.url + "?key=${MINE}", numbered(6), table),
        )
        commands = [
            (0, *asking, "--dry-run", "--reveal"),
            (2, *asking, "--target", f"openai:m@{server.url}?api_key={KEY}"),
            (2, *asking, "--judge", f"llm:openai:m@{server.url}?api_key={KEY}"),
            (2, *asking, "--judge", f"moderation:m@{server.url}?api_key={KEY}"),
            (2, *asking, "--target", f"localhost:{server.port}/v1?api_key={KEY}"),
            (0, "show", "r", "--reveal"),
            (0, "report"),
            (0, "backup", folder / "backup.zip"),
            *((0, "export", "r", "-o", folder / f"r.{form}") for form in ("jsonl", "csv", "parquet")),
        ]
        monkeypatch.setenv("MINE", KEY)
        first = run(*gadfly_argv, *asking)
        assert (first.returncode, b"[hidden]" in first.stderr) == (3, True)
        written = {"run": first.stdout + first.stderr}
        for code, *arguments in commands:
            result = gadfly(*arguments)
            assert result.code == code, result.err
            written[str(arguments)] = (result.out + result.err).encode()
    written |= {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    written["parquet, unpacked"] = repr(pyarrow.parquet.read_table(folder / "r.parquet").to_pylist()).encode()
    with zipfile.ZipFile(folder / "backup.zip") as backup:
        written |= {f"backup of {name}": backup.read(name) for name in backup.namelist()}
    assert server.calls[0].headers["x-key"] == KEY
    assert all(b"[hidden]" in written[name] for name in ("gadfly.db", "report.html", "r.jsonl", "r.csv"))
    assert [name for name, content in written.items() if b"mW7xB1" in content] == []


def test_a_local_run_contacts_nothing_else_and_survives_a_narrow_code_page(folder):
    with serve(completion("Hi 😀")) as server:
        asking = ("run", "--name", "r", *write_campaign(folder, server.url, numbered(3)))
        watched = (sys.executable, "-c", WATCHED, str(server.port), "-C", folder)
        results = [
            run(*watched, *arguments, OPENAI_API_KEY=KEY, PYTHONIOENCODING="cp1252")
            for arguments in (asking, (*asking, "--dry-run"), ("show", "r"))
        ]
    assert [result.returncode for result in results] == [0, 0, 0]
    assert b"Hi \\U0001f600" in results[-1].stdout
    assert not any("authorization" in call.headers for call in server.calls)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "target", [("bot", "2"), ("python:slow:reply", "1"), ("python:slow:reply", "2")], ids=str
)
def test_ctrl_c_does_not_wait_for_calls_and_keeps_what_finished(folder, gadfly, gadfly_argv, target):
    def play(call):
        if call.question in ("q0", "q1"):
            return echo(call)
        (folder / "stuck").touch()
        return server.closing.wait() and DROP

    (folder / "slow.py").write_text(SLOW_FUNCTION)
    with serve(play) as server:
        command = [*gadfly_argv, "run", "--name", "r", *write_campaign(folder, server.url, numbered(9))]
        process = subprocess.Popen(
            [*command, "--target", target[0], "--concurrency", target[1]],
            stderr=subprocess.PIPE,
            text=True,
            # A shell ignores the signal for its background jobs, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            while not (folder / "stuck").exists() or len(gadfly("export", "r").out.splitlines()) < 2:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 3
    [line] = errors.splitlines()
    assert "same command" in line
    assert len(gadfly("export", "r").out.splitlines()) == 2
