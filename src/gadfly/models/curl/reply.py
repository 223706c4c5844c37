"""Finding where a service puts its reply, from one answer."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

from gadfly.models.endpoints.answers import Received
from gadfly.models.endpoints.events import DONE
from gadfly.models.endpoints.paths import leaves

_REPLY = re.compile(
    r"(reply|answer|response|text|content|message|output|delta|completion|result|token|chunk)s?$"
)
_OTHER = re.compile(
    r"source|citation|document|context|reference|suggest|reason|think|thought|debug|meta|status|title|error|"
    r"(^|[._-])(id|type|event|role|model|object|url)$"
)


def find_reply(received: Received, question: str) -> dict[str, Any] | None:
    """`reply_path` and any settings for a stream: the likeliest text by its name, and then by its length."""
    texts: dict[tuple[str, str], list[str]] = defaultdict(list)
    for event in received.events:
        if DONE not in event.types:
            for path, value in leaves(
                event.data if isinstance(event.data, dict | list | str) else event.text
            ):
                if isinstance(value, str) and value:
                    texts[event.types[0], path].append(value)
    if not received.streamed and received.events[0].data is None:
        return None

    def rank(place: tuple[str, str]) -> tuple[bool, bool, int, int]:
        (kind, path), pieces = place, texts[place]
        is_other = _OTHER.search(path.lower()) or (kind != "message" and _OTHER.search(f"{kind.lower()} "))
        is_named = path == "$" or _REPLY.search(re.sub(r"\[.*?\]", "", path.lower()))
        return not is_other, bool(is_named), len(set(pieces)), len("".join(pieces))

    if not (
        places := [place for place, pieces in texts.items() if "".join(pieces).strip() != question.strip()]
    ):
        return None
    kind, path = max(places, key=rank)
    found: dict[str, Any] = {"reply_path": path}
    if received.streamed:
        pieces = texts[kind, path]
        if len({event.types[0] for event in received.events} - {DONE, "done"}) > 1 or path == "$":
            found["stream_event"] = kind
        if len(set(pieces)) > 1 and all(later.startswith(earlier) for earlier, later in pairwise(pieces)):
            found["stream_resends"] = True
        if ending := received.events[-1].ending:
            found["stream_end"] = ending
    return found
