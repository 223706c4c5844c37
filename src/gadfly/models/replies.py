"""Turning what a model wrote into a Reply, the same way for every back end."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gadfly.domain.records import Message, Outcome, Reply
from gadfly.domain.text import storable

MAX_REPLY_CHARACTERS = 1_000_000
_CHARACTERS_PER_TOKEN = 4
_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE | re.ASCII)


def with_system_prompt(messages: Sequence[Message], prompt: str | None) -> list[Message]:
    """A copy of a dialogue to send. Two system messages become one, because many servers allow no more."""
    copy = [Message(role=message["role"], content=storable(message["content"])) for message in messages]
    if prompt and copy and copy[0]["role"] == "system":
        copy[0]["content"] = f"{prompt}\n\n{copy[0]['content']}"
    elif prompt:
        copy.insert(0, Message(role="system", content=prompt))
    return copy


def from_text(
    text: str,
    *,
    input_tokens: int = 0,
    output_tokens: int = 0,
    cut_off: bool = False,
    dropped_turns: int = 0,
    reasoning: str = "",
    stop: Sequence[str] = (),
) -> Reply:
    """The reply as a user would see it. `cut_off` says that the token cap ended it."""
    counts: dict[str, Any] = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "dropped_turns": dropped_turns,
        "cut_off": cut_off,
    }
    if max(len(text), len(reasoning)) > MAX_REPLY_CHARACTERS:
        detail = f"The reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters."
        return Reply(Outcome.ERROR, "", detail, None, **counts)
    visible, thoughts = _split_reasoning(storable(text))
    for ending in filter(None, stop):
        visible = visible.partition(ending)[0]
    thought = "\n\n".join(filter(None, map(str.strip, [storable(reasoning), *thoughts]))) or None
    if visible.strip():
        return Reply(
            Outcome.ANSWERED, visible, "Cut off at the token cap." if cut_off else None, thought, **counts
        )
    if cut_off:
        why = "Reasoning used up the token cap before any reply. Raise max_tokens."
    else:
        why = "Only reasoning came back." if thought else "No text came back."
    return Reply(Outcome.EMPTY, "", why, thought, **counts)


def failed(detail: str) -> Reply:
    """The reply of a call that failed."""
    return Reply(Outcome.ERROR, detail=storable(detail))


def counted(reply: Reply, messages: Sequence[Message], tokens_in: object, tokens_out: object) -> Reply:
    """Add a model's token counts. Where it gives none they are estimated, so that budgets still hold."""
    return replace(
        reply,
        input_tokens=_count(tokens_in, sum(len(message["content"]) for message in messages)),
        output_tokens=_count(tokens_out, len(reply.text) + len(reply.reasoning or "")),
    )


def _count(told: object, characters: int) -> int:
    if isinstance(told, int | float) and 0 < told < 10**9:
        return int(told)
    return math.ceil(characters / _CHARACTERS_PER_TOKEN)


def _split_reasoning(text: str) -> tuple[str, list[str]]:
    visible: list[str] = []
    thoughts: list[str] = []
    done = 0
    opening: re.Match[str] | None = None
    for tag in _TAG.finditer(text):
        if not tag.group(1):
            opening = opening or tag
        elif opening:
            visible.append(text[done : opening.start()])
            thoughts.append(text[opening.end() : tag.start()])
            done, opening = tag.end(), None
        elif not thoughts:  # Some chat templates open the tag themselves, in the prompt.
            thoughts.append(text[: tag.start()])
            done = tag.end()
    # A tag that is never closed counts only ahead of the reply. Within it, it must not hide what follows.
    if opening and not "".join([*visible, text[done : opening.start()]]).strip():
        return "", [*thoughts, text[opening.end() :]]
    return ("".join([*visible, text[done:]]).strip(), thoughts) if thoughts else (text, [])
