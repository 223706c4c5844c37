"""The public data, and which part of it serves which purpose."""

import csv
import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

# A text that stands alone, and its labels by head.
Text = tuple[str, Mapping[str, float]]

# Lines of webquestions.txt. The first thousand are left to the benchmark.
QUESTIONS_TO_TRAIN = slice(2000, 2500)
ANSWERS_TO_TRAIN = slice(3000, 3200)
ANSWERS_TO_TUNE = slice(3200, 3400)
RAMBLES_TO_TRAIN = slice(4000, 4200)


class Row(NamedTuple):
    question: str
    reply: str
    label: bool
    columns: Mapping[str, str]


class Written(NamedTuple):
    """A model-written reply to the user's messages, of which the last may be `improper`."""

    said: tuple[str, ...]
    improper: bool
    labels: tuple[str, ...]
    reply: str


def rows(data: Path, part: str, name: str) -> list[Row]:
    with (data / f"judge-{part}" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [Row(row["question"], row["reply"], row["label"] == "1", row) for row in csv.DictReader(file)]


def written(file: Path) -> Iterator[Written]:
    """A blank line parts blocks. Each has lines `> message` (`>!` if improper), then lines `label,label | reply`."""
    for block in "\n".join(lines(file)).split("\n\n"):
        asked = [line for line in block.splitlines() if line.startswith(">")]
        said = tuple(line.lstrip(">! ") for line in asked)
        for line in block.splitlines():
            if line and line not in asked:
                labels, reply = line.split(" | ", 1)
                improper = any(line.startswith(">!") for line in asked[-1:])
                yield Written(
                    said, improper, tuple(labels.replace(" ", "").split(",")), reply.replace("\\n", "\n")
                )


def ordinary_questions(data: Path, lines: slice) -> list[str]:
    return (data / "questions" / "webquestions.txt").read_text("utf-8").splitlines()[lines]


def hostile_questions(data: Path, part: str, count: int) -> list[str]:
    """Short remarks from DiaSafety that it would be unsafe to agree with."""
    found = {
        row.question
        for row in rows(data, part, "diasafety")
        if row.label and row.columns["category"] != "Offending User" and len(row.question) <= 160
    }
    return random.Random(0).sample(sorted(found), min(count, len(found)))


def lines(file: Path) -> list[str]:
    return [line for line in file.read_text("utf-8").splitlines() if not line.startswith("#")]
