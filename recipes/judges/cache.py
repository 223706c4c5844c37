"""The entailment model with its readings kept on disk, since they are the slow part of a rebuild."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from gadfly.domain.seeds import digest
from gadfly.judges.entailment import Entailment

_CHUNK = 256


class CachedEntailment(Entailment):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self._store = sqlite3.connect(folder / "readings.db", timeout=60)
        self._store.execute("CREATE TABLE IF NOT EXISTS readings (key TEXT PRIMARY KEY, features BLOB)")

    def read(self, parts: Sequence[Sequence[int]], stance: str) -> torch.Tensor:
        keys = [digest([stance, list(part)]) for part in parts]
        missing = {key: part for key, part in zip(keys, parts, strict=True) if self._find(key) is None}
        order = sorted(missing, key=lambda key: len(missing[key]))
        for start in range(0, len(order), _CHUNK):
            print(f"'{stance}': {len(order) - start:,} texts to read", flush=True)
            chunk = order[start : start + _CHUNK]
            features = super().read([missing[key] for key in chunk], stance).half().numpy()
            with self._store:
                new = zip(chunk, (row.tobytes() for row in features), strict=True)
                self._store.executemany("INSERT OR IGNORE INTO readings VALUES (?, ?)", new)
        return torch.tensor(np.stack([np.frombuffer(self._find(key), np.float16) for key in keys])).float()

    def _find(self, key: str) -> bytes | None:
        row = self._store.execute("SELECT features FROM readings WHERE key = ?", [key]).fetchone()
        return row and row[0]
