"""What both decoders take and give."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(slots=True)
class Job:
    """One text to write. Its own random numbers make it independent of the rows that share its batch.

    `likeliest` gains the likeliest tokens and their probabilities for each of its first `watched` places.
    """

    key: int
    prompt: list[int]
    max_tokens: int
    rng: random.Random
    tokens: list[int] = field(default_factory=list)
    cut_off: bool = False
    end_token: int | None = None
    watched: int = 0
    likeliest: list[list[tuple[int, float]]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Sampling:
    """How tokens are drawn, and when a text is over. Temperature 0 is greedy."""

    temperature: float
    top_p: float
    end_tokens: frozenset[int]
    is_over: Callable[[list[int]], bool]

    def advance(self, job: Job, token: int) -> bool:
        """Give a job its next token, and say whether that finishes it."""
        if token in self.end_tokens:
            job.end_token = token
            return True
        job.tokens.append(token)
        if self.is_over(job.tokens):
            return True
        job.cut_off = len(job.tokens) >= job.max_tokens
        return job.cut_off


class Decoder(Protocol):
    def decode(self, jobs: Sequence[Job], sampling: Sampling) -> Iterator[list[Job]]:
        """Fill in each job's tokens, yielding jobs as they finish."""
