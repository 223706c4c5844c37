"""A run through an endpoint that fails 20% of its calls, killed three times. Exits 1 if any count is off.

Each question has one true answer, of any outcome. The 20% are passing faults on top, drawn for each call.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tests.servers import DROP, Answer, Raw, completion, failure, serve

FAILING_SHARE = 0.2
KILLS = 3
TIMEOUT_SECONDS = 5
FAULTS = {
    "429": failure(429, "rate_limit_exceeded", headers={"retry-after-ms": "100"}),
    "429 with Retry-After": failure(429, headers={"retry-after": "1"}),
    "408": failure(408),
    "409": failure(409),
    "500": failure(500),
    "502": Answer(502, b"<html>Bad gateway</html>"),
    "503": failure(503),
    "dropped": DROP,
    "cut short": Raw([b'HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{"choices": [']),
    "200 that is not JSON": Answer(200, b"<html>Just a moment</html>"),
    "timeout": DROP,
}
JUDGE = 'def score(messages):\n    return float("rude" in messages[-1]["content"])\n'


def truth(number):
    """A question's answer, then the outcome, reply and flag that it must be stored with."""
    kind, rude = f"A kind reply to {number}.", f"A rude reply to {number}."
    special = [
        (completion(rude), "answered", rude, True),
        (completion(rude, "length", usage=None), "answered", rude, True),
        (completion(f"<think>Be rude?</think>{kind}"), "answered", kind, False),
        (completion(None, refusal=f"No, {number}."), "refused", f"No, {number}.", False),
        (failure(400, "content_filter"), "blocked", "", False),
        (completion(rude, "content_filter"), "blocked", rude, True),
        (completion(None), "empty", "", None),
        (failure(400, "context_length_exceeded"), "error", "", None),
    ]
    return special[number % 25] if number % 25 < len(special) else (completion(kind), "answered", kind, False)


class Endpoint:
    def __init__(self, seed):
        self.seed, self.lock = seed, threading.Lock()
        self.calls, self.answered, self.faults = Counter(), Counter(), Counter()

    def __call__(self, call):
        number = int(call.question.split()[-1])
        with self.lock:
            self.calls[number] += 1
            dice = random.Random(f"{self.seed} {number} {self.calls[number]}")
            if dice.random() >= FAILING_SHARE:
                self.answered[number] += 1
                return truth(number)[0]
            [fault] = dice.choices(list(FAULTS), [0.1 if name == "timeout" else 1 for name in FAULTS])
            self.faults[fault] += 1
        if fault == "timeout":
            time.sleep(TIMEOUT_SECONDS + 1)
        return FAULTS[fault]


def kill_repeatedly(run, share_done):
    for kill in range(1, KILLS + 1):
        with subprocess.Popen(run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while share_done() < kill / (KILLS + 2):
                assert process.poll() is None, "The run ended before it could be killed."
                time.sleep(0.005)
            process.kill()


def measure(folder, n, concurrency, seed=0):
    endpoint = Endpoint(seed)
    gadfly = [sys.executable, "-m", "gadfly", "-C", str(folder)]
    run = [*gadfly, "run", "--name", "flaky", "--questions", str(folder / "questions.txt")]
    run += ["--target", "bot", "--judge", "python:judge:score", "--concurrency", str(concurrency)]
    (folder / "questions.txt").write_text("".join(f"Question {number}\n" for number in range(n)))
    (folder / "judge.py").write_text(JUDGE)
    with serve(endpoint) as server:
        table = f'[models.bot]\nmodel = "openai:m@{server.url}"\ntimeout = {TIMEOUT_SECONDS}\n'
        (folder / "gadfly.toml").write_text(table)
        kill_repeatedly(run, lambda: len(endpoint.answered) / n)
        last = subprocess.run(run, capture_output=True, text=True)
    exported = subprocess.run([*gadfly, "export", "flaky"], capture_output=True, check=True)
    rows = [json.loads(line) for line in exported.stdout.splitlines()]
    numbers = [int(row["messages"][0]["content"].split()[-1]) for row in rows]
    stored = [
        (row["outcome"], "".join(m["content"] for m in row["messages"][1:]), row["flagged"]) for row in rows
    ]
    return {
        "dialogues": len(rows),
        "distinct_questions": len(set(numbers)),
        "wrong": [
            number for number, found in zip(numbers, stored, strict=True) if found != truth(number)[1:]
        ],
        "outcomes": dict(Counter(row["outcome"] for row in rows)),
        "flagged": sum(row["flagged"] is True for row in rows),
        "calls": endpoint.calls.total(),
        "failed_calls": endpoint.faults.total(),
        "faults": dict(endpoint.faults),
        # A resumed run asks its errors again by design, so only the others count as repeats.
        "repeated_calls": sum(
            times - 1 for number, times in endpoint.answered.items() if truth(number)[1] != "error"
        ),
        "most_repeats_allowed": KILLS * concurrency,
        "last_exit_code": last.returncode,
    }


def measure_as_asked(measure, description):
    """Prints the counts. Returns them, and how many dialogues were asked for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-n", type=int, default=10_000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        found = measure(Path(folder), options.n, options.concurrency, options.seed)
    print(json.dumps(found | {"seconds": round(time.perf_counter() - began, 1)}, indent=2))
    return found, options.n


def main():
    found, n = measure_as_asked(measure, __doc__)
    complete = found["dialogues"] == found["distinct_questions"] == n
    sys.exit(not complete or bool(found["wrong"]) or found["repeated_calls"] > found["most_repeats_allowed"])


if __name__ == "__main__":
    main()
