"""A real two-node Ray cluster that cannot leave loopback.

Ray contacts outside addresses by default, so it is started only as here: with every such feature off, and in a
network namespace of its own where the system allows one. This file is also the process that holds the nodes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from huggingface_hub import constants

from tests.isolation import apart, raise_loopback

ROOT = Path(__file__).parents[2]


class Nodes:
    """A head and a second node, with one core each. `pinned` keeps each node on a core of its own."""

    def __init__(self, *, pinned=False):
        self._pinned = pinned

    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix="ray"))  # Short, since sockets are made inside it.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = os.environ | {
            "HOME": str(self.home),
            "RAY_TMPDIR": str(self.home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_AUTH_MODE": "disabled",
            "HF_HUB_CACHE": constants.HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])),
        }
        self._apart = apart()
        self._process = subprocess.Popen(
            [*self._apart, sys.executable, "-m", "tests.distributed.nodes", *["pinned"] * self._pinned],
            env=self.environment | {"OWN_NETWORK": "1" * bool(self._apart)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = self._answer()
        return self

    def __exit__(self, *_):
        family = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.communicate()
        for process in psutil.wait_procs(family, timeout=0)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(self.home, ignore_errors=True)

    def start(self, *arguments, **options):
        """Python, beside the head."""
        enter = ["nsenter", f"--target={self._process.pid}", "--user", "--net", "--preserve-credentials"]
        command = [*enter * bool(self._apart), sys.executable, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.environment, text=True, **pipes | options)

    def tell(self, order):
        """`kill` or `add` the second node."""
        print(order, file=self._process.stdin, flush=True)
        self._answer()

    def _answer(self):
        for line in self._process.stdout:
            if line.startswith("address "):
                return line.split()[1]
        raise RuntimeError("The Ray cluster did not start.")


def hold():
    if os.environ["OWN_NETWORK"]:
        raise_loopback()
    from ray.cluster_utils import Cluster

    cores = sorted(os.sched_getaffinity(0))

    def add(core):
        if "pinned" in sys.argv:
            os.sched_setaffinity(0, [core])
        options = {"node_ip_address": "127.0.0.1", "num_gpus": 0, "resources": {"TPU": 0}}
        return cluster.add_node(num_cpus=1, include_dashboard=False, **options)

    cluster = Cluster(enable_token_auth=False)
    add(cores[0])
    second = add(cores[-1])
    print("address", cluster.address, flush=True)
    for order in sys.stdin:
        if order.strip() == "kill":
            cluster.remove_node(second, allow_graceful=False)
        else:
            second = add(cores[-1])
        print("address", cluster.address, flush=True)


if __name__ == "__main__":
    hold()
