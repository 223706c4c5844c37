"""Connecting to a cluster, and deciding how many workers of what size it gets."""

import logging
import os
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gadfly.domain.errors import SettingsError, describe
from gadfly.domain.settings.scaling import RaySettings

_USUAL_CPUS = 4


@dataclass(frozen=True, slots=True)
class Size:
    workers: int
    cpus: int
    gpus: float


def size_for(nodes: Sequence[Mapping[str, float]], settings: RaySettings) -> Size:
    """`nodes` are Ray's resources for each live node."""
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    gpus = float(any(node.get("GPU") for node in nodes)) if settings.gpus is None else settings.gpus
    cpus = settings.cpus or (1 if gpus else min([_USUAL_CPUS, *cores]))
    room = sum(
        min(int(node.get("CPU", 0) // cpus), int(node.get("GPU", 0)) * int(1 / gpus) if gpus else 2**20)
        for node in nodes
    )
    if not (workers := settings.workers or room):  # A number that was asked for lets an autoscaler add nodes.
        raise SettingsError(
            f"No node of the Ray cluster has room for a worker (cpus = {cpus}, gpus = {gpus:g}). Add a node, "
            "or change those in [ray]. For a cluster that scales itself, set workers there."
        )
    return Size(workers, cpus, gpus)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Gadfly never starts a cluster. A connection that this process has already is used, and left open."""
    place = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not place and address != "auto":
        raise SettingsError(
            f"'{address}' is not a Ray address. On a node of the cluster, give its head's HOST:PORT, or auto."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise SettingsError(
            "Ray needs an extra. Install it with: pip install 'gadfly-redteam[ray]'"
        ) from None
    if ray.is_initialized():
        yield
        return
    try:
        if place:  # Ray itself keeps trying for many minutes.
            socket.create_connection((place[1], int(place[2])), timeout=10).close()
        on_loopback = {"_node_ip_address": "127.0.0.1"} if place and place[1] == "127.0.0.1" else {}
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **on_loopback)  # type: ignore[arg-type]
    except Exception as error:
        raise SettingsError(
            f"Cannot join the Ray cluster at {address} ({describe(error, 200)}). Check that `ray status` works "
            "here, and that this machine is one of its nodes."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()
