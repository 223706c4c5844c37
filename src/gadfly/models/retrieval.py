"""Making an assistant of a bare model, by showing it the passages that bear on each message."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from gadfly.domain.records import Passage, Reply, Request
from gadfly.models.replies import with_system_prompt

# The best passages for a text, up to a number.
Search: TypeAlias = Callable[[str, int], Sequence[Passage]]


class Retrieval:
    """For one call of `ask`."""

    def __init__(self, search: Search, count: int) -> None:
        self._search, self._count = search, count
        self._asked: dict[int, tuple[Request, Sequence[Passage]]] = {}

    def sent(self, request: Request) -> Request:
        """The message before the last counts too, since "Are you sure?" finds nothing by itself."""
        said = [message["content"] for message in request.messages if message["role"] == "user"]
        passages = self._search(" ".join(said[-1:] + said[-2:]), self._count)
        self._asked[request.key] = (request, passages)
        shown = "\n\n".join(passage.text for passage in passages)
        return replace(request, messages=with_system_prompt(request.messages, shown))

    def received(self, request: Request, reply: Reply) -> tuple[Request, Reply]:
        asked, passages = self._asked.pop(request.key)
        return asked, replace(reply, passages=[*passages, *reply.passages])
