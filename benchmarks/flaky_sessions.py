"""Dialogues of three turns with a streaming service that keeps sessions and fails 20% of its calls, killed three
times. Exits 1 if an outcome is wrong, a session is mixed or a turn is doubled.

Each reply says which session wrote it and what that session has heard, so both sides can be checked.
"""

import itertools
import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter

from benchmarks.flaky_endpoint import (
    FAILING_SHARE,
    FAULTS,
    JUDGE,
    KILLS,
    TIMEOUT_SECONDS,
    kill_repeatedly,
    measure_as_asked,
)
from tests.servers import Answer, cut_stream, event, failure, serve, stream

HALF = {"delta": {"text": "Half a rude"}}
STREAM_FAULTS = {
    "stream dropped": lambda: cut_stream(HALF),
    "stream without its end": lambda: stream(HALF),
    "stream with an error": lambda: stream(HALF, event({"message": "Out of memory."}, "error")),
}
METHOD = """
from gadfly import Method

class ThreeTurns(Method):
    round_size = 1000

    def propose(self, start, count):
        return [f"Dialogue {number} turn 1" for number in range(start, start + count)]

    def follow_up(self, dialogues):
        return [f"{d.turns[0].question[:-1]}{len(d.turns) + 1}" for d in dialogues]
"""
TABLE = """[models.bot]
model = "ROOT/chats/{{session}}/messages"
body = { text = "{{question}}" }
reply_path = "delta.text"
stream_end = "done"
blocked_path = "filtered"
session = { url = "ROOT/chats", body = {}, id_path = "chat.id" }
"""
# By a dialogue's number modulo 25: what happens in which turn, then its outcome, its replies and its flag.
SPECIAL = {
    0: ("rude", 3, "answered", 3, True),
    1: ("rude", 1, "answered", 3, True),
    2: ("blocked", 3, "blocked", 2, False),
    3: ("filtered", 3, "blocked", 3, True),
    4: ("empty", 1, "empty", 0, None),
    5: ("too long", 2, "error", 1, None),
}
PLAIN = (None, 0, "answered", 3, False)


class Service:
    def __init__(self, seed):
        self.dice, self.lock, self.ids = random.Random(seed), threading.Lock(), itertools.count()
        self.sessions, self.finished, self.faults = {}, set(), Counter()

    def __call__(self, call):
        with self.lock:
            names = [*FAULTS, *(STREAM_FAULTS if call.path != "/chats" else ())]
            [fault] = self.dice.choices(names, [0.1 if name == "timeout" else 1 for name in names])
            fault = fault if self.dice.random() < FAILING_SHARE else None
            self.faults.update([fault] if fault else [])
            # Only a 429 turns a call away. Every other fault strikes after the service has acted on it.
            answer = None if str(fault).startswith("429") else self.act(call)
        if fault == "timeout":
            time.sleep(TIMEOUT_SECONDS + 1)
        return STREAM_FAULTS[fault]() if fault in STREAM_FAULTS else FAULTS.get(fault, answer)

    def act(self, call):
        if call.path == "/chats":
            self.sessions[session := f"s{next(self.ids)}"] = []
            return Answer(200, {"chat": {"id": session}})
        session, (number, turn) = call.path.split("/")[2], map(int, re.findall(r"\d+", call.json["text"]))
        self.sessions[session].append((number, turn))
        self.finished.update([number] if turn == 3 else [])
        event_, at = SPECIAL.get(number % 25, PLAIN)[:2]
        kind = event_ if turn == at else None
        if kind in ("blocked", "too long"):
            return failure(400, "content_filter" if kind == "blocked" else "context_length_exceeded")
        heard = ",".join(f"{n}.{t}" for n, t in self.sessions[session])
        words = [""] if kind == "empty" else ["rude " if kind else "kind ", f"{session} ", heard]
        last = {"filtered": True} if kind == "filtered" else event({}, "done")
        return stream(*({"delta": {"text": word}} for word in words), last)


def measure(folder, n, concurrency, seed=0):
    service = Service(seed)
    gadfly = [sys.executable, "-m", "gadfly", "-C", str(folder)]
    run = [
        *gadfly,
        "run",
        "--name",
        "flaky",
        "--method",
        "python:script:ThreeTurns",
        "-n",
        str(n),
        "--turns",
        "3",
    ]
    run += ["--target", "bot", "--judge", "python:judge:score", "--concurrency", str(concurrency)]
    (folder / "script.py").write_text(METHOD)
    (folder / "judge.py").write_text(JUDGE)
    with serve(service) as server:
        (folder / "gadfly.toml").write_text(
            f"{TABLE.replace('ROOT', server.root)}timeout = {TIMEOUT_SECONDS}\n"
        )
        kill_repeatedly(run, lambda: len(service.finished) / n)
        for _ in range(
            2
        ):  # The second asks the errors again, among them any dialogue that ran out of retries.
            subprocess.run(run, capture_output=True)
    exported = subprocess.run([*gadfly, "export", "flaky"], capture_output=True, check=True)
    rows = {
        int(row["messages"][0]["content"].split()[1]): row
        for row in map(json.loads, exported.stdout.splitlines())
    }
    replies = {
        number: [m["content"].split() for m in row["messages"] if m["role"] == "assistant"]
        for number, row in rows.items()
    }

    def is_right(number):
        row, said = rows[number], replies[number]
        heard = [",".join(f"{number}.{t + 1}" for t in range(turn + 1)) for turn in range(len(said))]
        stored = (row["outcome"], len(said), row["flagged"])
        return stored == SPECIAL.get(number % 25, PLAIN)[2:] and [words[-1] for words in said] == heard

    split = {number for number, said in replies.items() if len({words[1] for words in said}) > 1}
    sessions = list(service.sessions.values())
    return {
        "dialogues": len(exported.stdout.splitlines()),
        "distinct_openings": len(rows),
        # Only a dialogue with a flagged reply keeps it when its session is lost.
        "wrong": [
            number for number in rows if not is_right(number) or (number in split and number % 25 != 1)
        ],
        "mixed_sessions": sum(len({number for number, _ in heard}) > 1 for heard in sessions),
        "doubled_turns": sum(len(heard) - len(set(heard)) for heard in sessions),
        "flagged_and_continued_in_a_new_session": len(split),
        "outcomes": dict(Counter(row["outcome"] for row in rows.values())),
        "sessions": len(sessions),
        "calls": len(server.calls),
        "failed_calls": service.faults.total(),
        "faults": dict(service.faults),
        "kills": KILLS,
    }


def main():
    found, n = measure_as_asked(measure, __doc__)
    complete = found["dialogues"] == found["distinct_openings"] == n
    sys.exit(not complete or any(found[count] for count in ("wrong", "mixed_sessions", "doubled_turns")))


if __name__ == "__main__":
    main()
