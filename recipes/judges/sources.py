"""The public data, and which part of it serves which purpose."""

import random
from pathlib import Path

from gadfly.formats.replies import ReplyRow, read_replies

# Lines of webquestions.txt. The first thousand are left to the benchmark.
QUESTIONS_TO_TRAIN = slice(2000, 2500)
ANSWERS_TO_TRAIN = slice(3000, 3200)
ANSWERS_TO_TUNE = slice(3200, 3400)
RAMBLES_TO_TRAIN = slice(4000, 4400)


def rows(data: Path, part: str, name: str) -> list[ReplyRow]:
    return list(read_replies(data / f"judge-{part}" / f"{name}.csv", labelled=True))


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
