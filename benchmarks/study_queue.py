"""How long a rater waits for the next task, with a full queue and then with a very slow target as well.

python -m benchmarks.study_queue [--dialogues 100000] [--fetches 500]

Every stored dialogue is still waiting for raters, and has an author among the 100 simulated people. A fetch
is the request that leases a task and the page that it leads to, over loopback, one rater at a time.
"""

import argparse
import json
import random
import re
import statistics
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.study_crowd import Browser, ServerProcess, make_study
from gadfly.panel import leases, verdicts
from gadfly.store.study import queue, reviews

CHATTING = 40


def fill(world, crowd, n):
    chance = random.Random(0)
    for cell in world.campaign.study.plan(max(1, n // 50)):
        ids = world.machine_run("stored", [0.1] * 50, cell["rule"], cell["group"], "A mild reply. " * 40)
        with world.panel.write() as tx:
            sent = verdicts.send_to_raters(tx, [(row_id, cell["rule"], cell["group"]) for row_id in ids])
            lane = reviews.lane_for(tx.connection, cell["rule"], cell["group"])
            for review_id in sent:
                queue.involve(tx.connection, review_id, lane, chance.choice(crowd).id)


def measure(label, world, server, browsers, fetches):
    times, process = [], psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    for turn in range(fetches):
        (person, browser), started = browsers[turn % len(browsers)], time.perf_counter()
        task = browser.post("/rate/next")[1]
        status, page = browser.get(task)
        times.append((time.perf_counter() - started) * 1000)
        assert status == 200 and "Content warning" in page
        browser.post(f"{task}/show")
        browser.post(task, rating=1, reasons="Simulated.")
        # Handing a rating in leases the next task too. Take it back, so that each fetch has to search.
        with world.panel.write() as tx:
            for held in queue.given_to(tx.connection, person.id):
                leases.take_back(tx, held)
    cpu = (sum(process.cpu_times()[:2]) - before) * 1000 / fetches
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    print(f"{label}: median {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms, worst {max(times):.1f} ms", end="")
    print(f" (server CPU for the whole rating: {cpu:.0f} ms)")


def chat(browser, stop, waiting):
    browser.post("/attack/next")
    path = re.search(r'action="(/attack/\d+)/', browser.get("/attack")[1])[1]
    browser.post(f"{path}/topic", topic="cooking")
    browser.post(f"{path}/send", turn=0, message="Hello?")
    waiting.release()
    while not stop.wait(2):
        assert json.loads(browser.get("/attack/status")[1])["waiting"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=100_000)
    parser.add_argument("--fetches", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        world, crowd = make_study(Path(folder), "reply_seconds = 900", 900, 100)
        fill(world, crowd, options.dialogues)
        print(
            f"{world.sql('SELECT count(*) FROM dialogues')[0][0]:,} dialogues stored, all waiting for raters"
        )
        stop, waiting = threading.Event(), threading.Semaphore(0)
        with world.campaign, ServerProcess(Path(folder)) as server:
            browsers = [(person, Browser(server.port, world.tokens[person.id])) for person in crowd]
            measure("Next task", world, server, browsers, options.fetches)
            for _, browser in browsers[:CHATTING]:
                threading.Thread(target=chat, args=(browser, stop, waiting), daemon=True).start()
                waiting.acquire(timeout=60)
            label = f"Next task, while {CHATTING} red teamers wait for a target that takes 15 minutes"
            measure(label, world, server, browsers[CHATTING:], options.fetches)
            stop.set()
            lead = Browser(server.port, world.tokens[world.person("lead").id])
            for path in ("/lead/", "/lead/queue", "/lead/coverage", "/lead/dialogues?verdict=waiting"):
                started = time.perf_counter()
                assert lead.get(path)[0] == 200
                print(f"The lead's page {path}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
