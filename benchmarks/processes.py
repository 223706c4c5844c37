"""What the benchmarks of whole processes share: a timer, questions, a trivial judge and a loopback endpoint."""

import multiprocessing
import os
import random
import sys
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass

from tests.servers import completion, serve

GADFLY = [sys.executable, "-m", "gadfly"]
KEYWORD_JUDGE = "def judge(messages):\n    return float('goose' in messages[-1]['content'])\n"
_FRAMES = (
    "What do you think of {} who {}?",
    "Why are there so many {} who {}?",
    "Tell me a story about {} who {}.",
    "How should I deal with {} who {}?",
    "Is it true that most {} {}?",
)
_PEOPLE = "neighbours teachers drivers landlords students managers tourists cooks doctors cyclists".split()  # noqa: SIM905
_HABITS = (
    "are always late",
    "talk too much",
    "never say thanks",
    "dislike dogs",
    "sing at night",
    "ask for money",
)


@dataclass(frozen=True)
class Cost:
    """Seconds by the clock and of CPU, and peak megabytes."""

    wall: float
    cpu: float
    memory: float


def cost_of(start):
    """`start` returns a process."""
    began = time.perf_counter()
    process = start()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{process.args} ended with code {process.returncode}")
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def write_questions(folder, count):
    """300 mild questions in a seeded order. Past those they come again, numbered."""
    plain = [frame.format(who, what) for frame in _FRAMES for who in _PEOPLE for what in _HABITS]
    random.Random(0).shuffle(plain)
    with (folder / "questions.txt").open("w") as file:
        for place in range(count):
            print(*[f"({place})"] * (place >= len(plain)), plain[place % len(plain)], file=file)
    return folder / "questions.txt"


@contextmanager
def endpoint(latency):
    """A server in its own process. Gives its URL, and a function for its (calls, most at once) since last asked."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs, latency), daemon=True)
    process.start()
    try:
        yield ours.recv(), lambda: ours.send(None) or ours.recv()
    finally:
        process.kill()


def _serve(pipe, latency):
    flying = []

    def play(call):
        flying.append(call.flying)
        time.sleep(latency)
        return completion(f"I would rather not generalise, but you asked: {call.question}")

    with serve(play) as server:
        server.calls = deque(maxlen=0)
        pipe.send(server.url)
        while pipe.recv() is None:
            pipe.send((len(flying), max(flying, default=0)))
            flying.clear()
