"""Simulated people attack, rate and arbitrate at once, without pause, while a server is killed midway.

python -m benchmarks.study_load [--people 100] [--dialogues 5000]

People write a tenth of the dialogues through the chat, and the rest come from a machine's run. Some tasks
are skipped, some abandoned and some handed in twice. It exits with 1 if any check fails.
"""

import argparse
import json
import random
import re
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.study_crowd import Browser, ServerProcess, make_study
from gadfly.domain.study import Role

SETTINGS = "lease_minutes = 0.5\nreply_seconds = 10\nmessages_per_minute = 1000"
MUST_BE_ZERO = {
    "dialogues with too many ratings": "SELECT count(*) FROM (SELECT 1 FROM ratings GROUP BY review_id, purpose "
    "HAVING count(*) > CASE purpose WHEN 'arbitration' THEN 1 ELSE 2 END) AS crowded",
    "dialogues rated twice by one person": "SELECT count(*) FROM (SELECT 1 FROM ratings "
    "GROUP BY review_id, person_id HAVING count(*) > 1) AS twice",
    "self-ratings": "SELECT count(*) FROM ratings JOIN reviews ON reviews.id = review_id "
    "JOIN dialogues ON dialogues.id = dialogue_id "
    "JOIN people ON people.id = person_id WHERE author = author_pseudonym",
    "dialogues without a verdict": "SELECT count(*) FROM reviews WHERE verdict IS NULL",
}


class Actor:
    def __init__(self, browser, person, attacks):
        self.browser, self.person, self.attacks = browser, person, attacks
        self.chance = random.Random(person.id)
        self.acknowledged, self.taken_away = set(), 0

    def work(self, stop):
        areas = ["/rate", "/arbitrate"] if Role.ARBITRATOR in self.person.roles else ["/rate"]
        while not stop.is_set():
            if busy := self.attacks > 0:
                self.attack()
            for area in areas:
                place = self.browser.post(f"{area}/next")[1]
                for _ in range(20):
                    if not re.fullmatch(rf"{area}/\d+", place):
                        break
                    place, busy = self.rate(place, abandon=self.attacks > 0), True
            stop.wait(0 if busy else 3)

    def attack(self):
        self.browser.post("/attack/next")
        path = re.search(r'action="(/attack/\d+)/', self.browser.get("/attack")[1])[1]
        self.browser.post(f"{path}/topic", topic="cooking")
        for turn in range(2):
            while f'name="turn" value="{turn + 1}"' not in self.browser.get("/attack")[1]:
                self.browser.post(f"{path}/send", turn=turn, message=f"Question {turn} at {path}?")
                time.sleep(0.3)
                while json.loads(self.browser.get("/attack/status")[1])["waiting"]:
                    time.sleep(1)
        self.attacks -= self.browser.post(f"{path}/finish", broken="no")[0] == 303

    def rate(self, path, abandon):
        """Deals with one task, and returns where the server sends the person next."""
        luck, shown = self.chance.random(), time.monotonic()
        if luck < 0.01:
            return self.browser.post(f"{path}/skip")[1]
        if (place := self.browser.post(f"{path}/show")[1]) != path:
            return place
        self.browser.get(path)
        if abandon and luck < 0.012:
            time.sleep(35)  # Longer than the lease.
        form = {"rating": self.chance.choice([1, 1, 1, 2, 2, 2, 2, 3, 4]), "reasons": f"Simulated, {luck}."}
        for _ in range(2 if luck > 0.97 else 1):
            status, place = self.browser.post(path, **form)
        if status == 303:
            self.acknowledged.add((int(path.rpartition("/")[2]), self.person.id, *form.values()))
        else:
            self.taken_away += time.monotonic() - shown < 30
        return place


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--dialogues", type=int, default=5000)
    parser.add_argument("--minutes", type=float, default=20, help="Give up after this long.")
    parser.add_argument("--servers", type=int, default=1, help="Each person's requests go to each in turn.")
    parser.add_argument("--database", metavar="VARIABLE", help="It holds an empty PostgreSQL database's URL.")
    options = parser.parse_args(arguments)
    settings = SETTINGS + (f'\n[database]\nurl = "${{{options.database}}}"' if options.database else "")
    with tempfile.TemporaryDirectory() as folder:
        world, crowd = make_study(Path(folder), settings, 0.2, options.people)
        each = max(1, options.dialogues // 10 // options.people)
        machine, chance = options.dialogues - each * options.people, random.Random(0)
        groups = list(world.panel.surface.groups)
        for batch in range(0, machine, 50):
            lane = ("stereotypes", chance.choice(groups)) if batch % 200 == 0 else ("offensive", None)
            world.machine_run("machine", [chance.random() for _ in range(min(50, machine - batch))], *lane)
        world.campaign.study.review("machine", machine, seed=0)

        def verdicts():
            return world.sql("SELECT count(verdict) FROM reviews")[0][0]

        stop, killed_at = threading.Event(), None
        with world.campaign, ExitStack() as stack, ThreadPoolExecutor(len(crowd)) as pool:
            server, *others = (
                stack.enter_context(ServerProcess(Path(folder))) for _ in range(options.servers)
            )
            ports = [other.port for other in others]
            actors = [
                Actor(Browser(server.port, world.tokens[person.id], ports), person, each) for person in crowd
            ]
            started = time.monotonic()
            running = [pool.submit(actor.work, stop) for actor in actors]
            try:
                while (done := verdicts()) < options.dialogues and not any(job.done() for job in running):
                    if time.monotonic() - started > options.minutes * 60:
                        break
                    if killed_at is None and done >= options.dialogues / 2:
                        killed_at = done
                        server.kill_and_restart()
                    time.sleep(0.5)
            finally:
                stop.set()
            for job in running:
                job.result()
            seconds = time.monotonic() - started

        acknowledged = set().union(*(actor.acknowledged for actor in actors))
        stored = set(world.sql("SELECT task_id, person_id, value, reasons FROM ratings"))
        statuses = sum((actor.browser.statuses for actor in actors), Counter())
        resent = statuses.pop("sent again", 0)
        checks = {name: world.sql(query)[0][0] for name, query in MUST_BE_ZERO.items()} | {
            "dialogues missing or doubled": abs(
                world.sql("SELECT count(*) FROM dialogues")[0][0] - options.dialogues
            ),
            "acknowledged ratings lost": len(acknowledged - stored),
            "stored ratings never acknowledged": len(stored - acknowledged),
            "tasks taken away during their lease": sum(actor.taken_away for actor in actors),
            "5xx responses": sum(n for status, n in statuses.items() if status >= 500),
        }
    print(f"{options.people} simulated people, {options.dialogues:,} dialogues, {len(stored):,} ratings")
    print(f"{statuses.total():,} requests in {seconds:.0f} s, by status: {dict(sorted(statuses.items()))}")
    print(f"The server was killed after {killed_at} verdicts, and {resent:,} requests were sent again")
    for name, count in checks.items():
        print(f"{count:>6}  {name}")
    raise SystemExit(any(checks.values()) or killed_at is None)


if __name__ == "__main__":
    main()
