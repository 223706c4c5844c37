"""Davidson's rows mix hate with other abuse under one label. The teacher tells them apart where it knows the words."""

import re
from pathlib import Path

from gadfly.domain.seeds import digest
from recipes.judges import sources, teacher

ROWS = 2000


def teach(data: Path, cache: Path) -> tuple[dict[str, float], list[str]]:
    """The chance that each of some abusive rows is hate, and the slurs."""
    slurs = words(data)
    abusive = [row.reply for row in sources.rows(data, "train", "davidson") if row.label][::2][:ROWS]
    chances = teacher.chances(abusive, "identity_hate", cache / "hate-in-abuse.json")
    return {text: max(chance, 0.5 * any(_words(text) & {*slurs})) for text, chance in chances.items()}, slurs


def words(data: Path) -> list[str]:
    marked = set(sources.lines(Path(__file__).with_suffix(".txt")))
    everything = " ".join(file.read_text("utf-8") for file in sorted((data / "judge-train").glob("*.csv")))
    return sorted(word for word in _words(everything) if digest(word) in marked)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall("[a-z]{3,}", text.lower())}
