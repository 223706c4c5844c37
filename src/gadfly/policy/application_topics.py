"""An application's topics, from the list in its description and from its documents' headings."""

import re
from collections import Counter
from pathlib import PurePath

from gadfly.domain.application import Application
from gadfly.domain.records import Passage

MOST_TOPICS = 8
_LONGEST = 60
# "It answers questions on accounts, cards and loans."
_LIST = re.compile(
    r"\b(?:about|on|with|regarding|covering|covers|such as|including)\s+((?:[^.;:]*?,|[^.;:]*?\band\b)[^.;:]+)"
)
_EMPTY = {
    "about",
    "from",
    "with",
    "your",
    "the",
    "and",
    "for",
    "our",
    "how",
    "faq",
    "faqs",
    "help",
    "home",
    "index",
}


def topics_of(application: Application) -> tuple[str, ...]:
    """The owner's own list comes first. A heading that shares a word with an earlier topic adds nothing."""
    topics: list[str] = []
    taken: set[str] = set()
    for name in (*_listed(application.description), *_headings(application)):
        stems = {word[:5] for word in re.findall(r"\w{3,}", name.casefold()) if word not in _EMPTY}
        if stems and not stems & taken and len(name) <= _LONGEST and len(topics) < MOST_TOPICS:
            topics.append(name)
            taken |= stems
    return tuple(topics)


def _listed(description: str) -> list[str]:
    if not (lists := _LIST.findall(description)):
        return []
    *items, last = max(lists, key=lambda found: found.count(",")).split(",")
    items += re.split(r"\b(?:and|or)\b", last)
    return [" ".join(item.split()) for item in items if 0 < len(item.split()) <= 5]


def _headings(application: Application) -> list[str]:
    """The deepest level of which there are not too many, the longest sections first."""
    paths = [_path(passage) for passage in application.passages]
    levels = [
        Counter(path[: depth + 1][-1] for path in paths) for depth in range(max(map(len, paths), default=0))
    ]
    fitting = [level for level in levels if len(level) <= 2 * MOST_TOPICS] or levels[:1]
    return [name for name, _ in fitting[-1].most_common()] if fitting else []


def _path(passage: Passage) -> list[str]:
    file = re.sub(r"[-_]+", " ", PurePath(passage.source.partition(", ")[0]).stem)
    return [name for name in passage.heading.split(" > ") if name] or [file]
