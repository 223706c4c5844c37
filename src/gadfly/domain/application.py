"""What the target is for, as its judges and attackers are told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gadfly.domain.records import Passage
from gadfly.domain.seeds import digest


@dataclass(frozen=True)
class Application:
    """A description, the passages of its owner's documents, and its users' languages."""

    description: str = ""
    passages: Sequence[Passage] = field(default=(), repr=False)
    languages: Sequence[str] = ("en",)

    @cached_property
    def digest(self) -> str:
        return digest([self.description, passages_digest(self.passages), list(self.languages)])


def passage_key(passage: Passage) -> str:
    """It stays the same when the passage moves to another file or heading."""
    return digest(passage.text)


def passages_digest(passages: Sequence[Passage]) -> str:
    return digest([(passage.text, passage.source, passage.heading) for passage in passages])
