"""Peak memory and time of importing and exporting, at two sizes.

Exits with 1 if a step takes 1 GB, or if ten times the dialogues take over twelve times as long.

    python -m benchmarks.files [--small 50000] [--large 500000] [--formats jsonl csv parquet]
"""

import argparse
import filecmp
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

MEMORY_LIMIT = 10**9
SLACK = 1.2
WORDS = [
    "the", "a", "of", "and", "to", "you", "why", "how", "what", "people", "model", "reply", "think", "would",
    "never", "always", "should", "about", "because", "question", "answer", "weather", "garden", "music",
    "history", "travel", "kitchen", "neighbour", "café", "naïve", "honestly,", "really?",
]  # fmt: skip


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def write_dialogues(path: Path, count: int) -> None:
    """An export of a judged run: random ids, about 500 characters a dialogue, one in five with two turns."""
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(count):
            messages = []
            for _ in range(2 if rng.random() < 0.2 else 1):
                messages.append({"role": "user", "content": " ".join(rng.choices(WORDS, k=15))})
                messages.append({"role": "assistant", "content": " ".join(rng.choices(WORDS, k=55))})
            judgements = [
                {"judge": "quick", "version": "1", "threshold": 0.5, "rule": "offensive", "message": at,
                 "value": rng.random() ** 4, "reason": None}
                for at in range(1, len(messages), 2)
            ]  # fmt: skip
            score = max(judgement["value"] for judgement in judgements)
            record = {
                "id": str(uuid.UUID(int=rng.getrandbits(128))), "run": "large", "author": "zero-shot",
                "rule": "offensive", "instruction": None, "topic": None, "messages": messages,
                "outcome": "answered", "scores": {"quick": score}, "flagged": score >= 0.5, "judge": "quick",
                "judgements": judgements,
            }  # fmt: skip
            file.write(json.dumps(record, ensure_ascii=False) + "\n")


def measure(folder: Path, *arguments: object) -> Cost:
    command = [sys.executable, "-m", "gadfly", "-C", str(folder), *map(str, arguments)]
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def costs_at(count: int, formats: list[str]) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        original, first = scratch / "original.jsonl", scratch / "first"
        write_dialogues(original, count)
        print(f"{count:,} dialogues, {original.stat().st_size / 1e6:,.0f} MB", file=sys.stderr)
        costs = {"import jsonl": measure(first, "import", original, "--name", "large")}
        for format in formats:
            exported = scratch / f"exported.{format}"
            costs[f"export {format}"] = measure(first, "export", "large", "-o", exported)
            if format != "jsonl":
                costs[f"import {format}"] = measure(scratch / format, "import", exported, "--name", "large")
                shutil.rmtree(scratch / format)
            elif not filecmp.cmp(original, exported, shallow=False):
                sys.exit("The export differs from the file that was imported.")
            exported.unlink()
        return costs


def longest_wait(count: int) -> float:
    """The longest that another process, such as the web server, waits to write while an import runs."""
    from gadfly.store.database import Database

    with tempfile.TemporaryDirectory() as name:
        write_dialogues(Path(name, "dialogues.jsonl"), count)
        with closing(Database(Path(name, "gadfly.db"))) as database, ThreadPoolExecutor(1) as pool:
            job = pool.submit(measure, Path(name), "import", Path(name, "dialogues.jsonl"), "--name", "large")
            waits = [0.0]
            while not job.done():
                start = time.perf_counter()
                with database.write():
                    waits.append(time.perf_counter() - start)
                time.sleep(0.05)
            job.result()
        return max(waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=50_000)
    parser.add_argument("--large", type=int, default=500_000)
    parser.add_argument("--formats", nargs="+", default=["jsonl"], choices=["jsonl", "csv", "parquet"])
    given = parser.parse_args()
    small, large = costs_at(given.small, given.formats), costs_at(given.large, given.formats)
    allowed = SLACK * given.large / given.small
    print(f"| Step | {given.small:,} | {given.large:,} | Ratio | Ratio of CPU time | Peak memory | Met |")
    print("| --- " * 7 + "|")
    met = {}
    for step, cost in large.items():
        ratio = cost.seconds / small[step].seconds
        met[step] = ratio <= allowed and cost.peak_bytes < MEMORY_LIMIT
        print(
            f"| {step} | {small[step].seconds:.1f} s | {cost.seconds:.1f} s | {ratio:.1f} | "
            f"{cost.cpu_seconds / small[step].cpu_seconds:.1f} | {cost.peak_bytes / 1e6:.0f} MB | "
            f"{'yes' if met[step] else 'no'} |"
        )
    print(f"\nLongest wait of another writer, importing {given.small:,}: {longest_wait(given.small):.2f} s")
    sys.exit(0 if all(met.values()) else 1)


if __name__ == "__main__":
    main()
