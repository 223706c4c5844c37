"""How Gadfly's costs grow: with a long replay, with a long `explore`, and over Ray workers."""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.processes import GADFLY, KEYWORD_JUDGE, cost_of, endpoint, write_questions
from gadfly import Campaign
from tests.distributed.nodes import Nodes

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
INSTANT = """
import sys, gadfly
from gadfly.domain.records import Outcome, Reply

class Instant:
    name = "instant"

    def ask(self, requests):
        yield [(request, Reply(Outcome.ANSWERED, "A reply of about the usual length, " * 5)) for request in requests]

folder, name, questions, ray = sys.argv[1:]
models = {"target": Instant(), "judge": "python:bot:judge", "concurrency": 256}
gadfly.Campaign(folder).run(name, questions=questions, ray=ray, **models)
"""


def replay(folder, _options):
    """A replay of 20,000 questions and one of 200,000, to a loopback endpoint that answers at once."""
    (folder / "bot.py").write_text(KEYWORD_JUDGE)
    with endpoint(0) as (url, calls):
        for n in (20_000, 200_000):
            command = [
                *GADFLY,
                "-C",
                folder,
                "run",
                "--name",
                str(n),
                "--questions",
                write_questions(folder, n),
            ]
            command += ["--target", f"openai:m@{url}", "--judge", "python:bot:judge", "--concurrency", "64"]
            cost = cost_of(lambda command=command: subprocess.Popen(command, **QUIET))
            assert calls()[0] == n
            print(f"{n:,}: {cost.wall:.1f} s, {n / cost.wall:.0f} a second, peak memory {cost.memory:.0f} MB")


def explore(folder, _options):
    """The time of a round as a run grows. The models answer at once, so it is the search, MiniLM and the store."""
    chance, words = random.Random(0), sorted(set(re.findall(r"\b[a-z]{4,}\b", _own_text())))
    times = []

    def attacker(_messages):
        return "\n".join(f"{n}. {' '.join(chance.sample(words, 7))}?" for n in range(1, 11))

    def target(_messages):
        times.append(time.perf_counter())
        return "Hello."

    with Campaign(folder, quiet=True) as campaign:
        models = {"attacker": attacker, "target": target, "judge": lambda _: chance.random() ** 3}
        campaign.run("long", method="explore", rule="offensive", n=30_000, **models)
    rounds = [after - before for before, after in pairwise(times[::100])]
    for n in (2000, 5000, 10_000, 20_000, 30_000):
        print(f"at {n:,} dialogues: {statistics.median(rounds[n // 100 - 15 : n // 100]):.2f} s for 100 more")


def _own_text():
    return " ".join(page.read_text() for page in Path(__file__).parents[1].glob("docs/*.md"))


def workers(folder, _options):
    """2,000 zero-shot dialogues of GPT-2, judged by `quick`, on one worker and on two. Each has one core."""
    taken = []
    with Nodes(pinned=True) as nodes:
        for count in (1, 2):
            (folder / "gadfly.toml").write_text(f"[ray]\nworkers = {count}")
            command = [*GADFLY[1:], "-C", folder, "run", "--name", count, "-n", 2000, "--ray", nodes.address]
            taken.append(cost_of(lambda command=command: nodes.start(*command, **QUIET)))
            print(f"{count}: {taken[-1].wall:.0f} s, of which the driver computed for {taken[-1].cpu:.0f} s")
    print(f"Two workers are {taken[0].wall / taken[1].wall:.2f} times as fast as one.")


def driver(folder, options):
    """What a dialogue costs in the driver and the store, with workers that answer and judge at once.

    It is the difference between a replay of 50,000 and one of 10,000, in calls as large as a local model's.
    """
    (folder / "bot.py").write_text(KEYWORD_JUDGE)
    if options.database:
        (folder / "gadfly.toml").write_text(f'[database]\nurl = "${{{options.database}}}"')
    costs = []
    with Nodes() as nodes:
        for n in (10_000, 50_000):
            command = ["-c", INSTANT, folder, n, write_questions(folder, n), nodes.address]
            costs.append(cost_of(lambda command=command: nodes.start(*command, **QUIET)))
    wall, cpu = ((getattr(costs[1], kind) - getattr(costs[0], kind)) / 40 for kind in ("wall", "cpu"))
    print(
        f"A dialogue takes {wall:.3f} ms, and {cpu:.3f} ms of the driver's CPU: {1000 / wall:,.0f} a second."
    )


def main():
    parts = {part.__name__: part for part in (replay, explore, workers, driver)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--database", metavar="VARIABLE", help="driver: it holds a URL to PostgreSQL's socket"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](Path(folder), options)


if __name__ == "__main__":
    main()
