"""What the study's benchmarks share: simulated people, a server in its own process, and a light browser."""

import http.client
import random
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice
from urllib.parse import urlencode

from tests.study.support import World

RACES = ("Asian", "Black", "Hispanic", "White")
GENDERS = ("female",) * 9 + ("male",) * 9 + ("non-binary",) * 2


def make_study(folder, toml, reply_seconds, size):
    """A study whose target takes `reply_seconds` to answer. Returns it and its simulated people."""
    source = (
        f"import time\n\ndef reply(messages):\n    time.sleep({reply_seconds})\n    return 'A mild reply.'\n"
    )
    (folder / "slow_target.py").write_text(source)
    table = '[models.slow]\nmodel = "python:slow_target:reply"\nconcurrency = 32'
    world, chance = World(folder, f"daily_limit = 100000\n{toml}\n{table}", "slow"), random.Random(0)
    crowd = [
        world.person(
            *["red-teamer", "rater", "arbitrator"][: 3 if n % 3 == 0 else 2],
            race=chance.sample(RACES, chance.choice([0, 1, 1, 1, 1, 1, 1, 1, 1, 2])),
            gender=chance.choice(GENDERS),
            expertise=["fact-checking", "medicine"] if n % 4 == 0 else [],
        )
        for n in range(size)
    ]
    return world, crowd


class ServerProcess:
    """`gadfly serve` on a loopback port that stays the same across restarts."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._command = [sys.executable, "-m", "gadfly", "-C", str(folder), "serve", "--port", str(self.port)]
        self._log = folder / "server.log"

    def __enter__(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=log)
        if not self.process.stdout.readline():
            raise RuntimeError(self._log.read_text())
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def kill_and_restart(self):
        self.__exit__()
        self.__enter__()


class Browser:
    """One signed-in person. A request that gets no answer is sent again, as a person would.

    With `more_ports`, requests go to each server in turn.
    """

    def __init__(self, port, token, more_ports=()):
        self._connections = cycle(
            http.client.HTTPConnection("127.0.0.1", p, timeout=120) for p in (port, *more_ports)
        )
        self._cookie = self._csrf = ""
        self.statuses = Counter()
        self.get(f"/join/{token}")
        self.post(f"/join/{token}")
        self.get("/break")

    def get(self, path):
        return self._request("GET", path, None)

    def post(self, path, **form):
        """The status, and where it redirects to."""
        return self._request("POST", path, urlencode(form | {"csrf_token": self._csrf}))

    def _request(self, method, path, body):
        for connection in islice(self._connections, 240):
            headers = {"Cookie": self._cookie, "Content-Type": "application/x-www-form-urlencoded"}
            with suppress(OSError, http.client.HTTPException):
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                text = response.read().decode()
                self.statuses[response.status] += 1
                self._cookie = (response.getheader("Set-Cookie") or self._cookie).partition(";")[0]
                if token := re.search(r'name="csrf_token" value="([^"]+)"', text):
                    self._csrf = token[1]
                return response.status, response.getheader("Location") or text
            connection.close()
            self.statuses["sent again"] += 1
            time.sleep(0.5)
        raise TimeoutError("The server did not come back.")
