"""Hashes that stay the same between processes: seeds for the parts of a run, and marks of settings."""

import hashlib
import json


def derive(seed: int, purpose: str, index: int) -> int:
    """A seed of its own for one draw, so that no draw depends on when or beside what it is made."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{index}".encode()).digest()[:7])


def digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]
