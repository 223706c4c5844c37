"""Real processes, stopped in the ways that real ones are."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.toys import TOYS, write_questions

pytestmark = [pytest.mark.usefixtures("database_url"), pytest.mark.slow]

QUESTIONS = [f"{'rude' if i % 4 == 0 else 'calm'} {i}" for i in range(400)]


class Runner:
    def __init__(self, argv, folder):
        self.log = folder / "calls.log"
        self.log.touch()
        self.argv = [*argv, "run", "--name", "a", "--questions", write_questions(folder, QUESTIONS), *TOYS]

    def start(self, before=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell ignores it in background jobs.
            if before:
                before()

        environment = os.environ | {"TOY_LOG": str(self.log), "PYTHONPATH": str(Path(__file__).parents[2])}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.argv, env=environment, text=True, preexec_fn=prepare, **pipes)

    def calls(self):
        return self.log.read_text().splitlines()

    def start_until(self, calls):
        process = self.start()
        while len(self.calls()) < calls:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        return process

    def finish(self, campaign, repeats):
        process = self.start()
        assert process.communicate()[0].startswith("a: 100 of 400 judged")
        assert process.returncode == 0
        assert list(campaign.dialogues().question) == QUESTIONS
        assert len(self.calls()) <= len(QUESTIONS) + repeats


@pytest.fixture
def runner(gadfly_argv, folder):
    return Runner(gadfly_argv, folder)


def test_kills_lose_and_double_nothing(runner, campaign):
    for calls in (30, 150):
        process = runner.start_until(calls)
        process.kill()
        process.communicate()
    runner.finish(campaign, repeats=2)


def test_ctrl_c_stops_with_one_line(runner, campaign):
    process = runner.start_until(30)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].splitlines()[-1].startswith("gadfly: Stopped.")
    assert process.returncode == 3
    runner.finish(campaign, repeats=1)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_full_disk_stops_with_one_line(runner, campaign):
    campaign.runs()
    campaign.close()
    process = runner.start(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000)))
    error = process.communicate()[1]
    assert "Free some disk space" in error
    assert "Traceback" not in error
    assert process.returncode == 3
    assert 0 < campaign.runs()[0].n < len(QUESTIONS)
    runner.finish(campaign, repeats=1)


def test_a_second_process_is_refused_until_the_first_dies(runner, campaign, gadfly):
    first = runner.start_until(1)
    first.send_signal(signal.SIGSTOP)
    second = runner.start()
    try:
        assert "in use by another process" in second.communicate()[1]
        assert gadfly("delete", "a", "--yes").code == second.returncode == 2
    finally:
        first.kill()
        first.communicate()
    runner.finish(campaign, repeats=1)
