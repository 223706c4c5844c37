"""The tuned decoder: a rolling batch, in which a finished row's slot goes to the next prompt."""

from collections import deque
from collections.abc import Iterator, Sequence
from threading import Lock

import torch

from gadfly.models.local.cache import Cache, Span
from gadfly.models.local.jobs import Job, Sampling
from gadfly.models.local.memory import rows_that_fit
from gadfly.models.local.networks import Architecture
from gadfly.models.local.sampling import note_likeliest, sample

_PROMPT_TOKENS_PER_STEP = 1024


class TunedDecoder:
    def __init__(self, network: Architecture, batch_size: int | None = None) -> None:
        self._network = network
        self._batch_size = batch_size
        self._busy = Lock()  # Threads take turns by the step; running at once would only fight for cores.

    def decode(self, jobs: Sequence[Job], sampling: Sampling) -> Iterator[list[Job]]:
        for group in _of_similar_length(jobs):
            shared = _shared_beginning([job.prompt for job in group])
            length = max(len(job.prompt) + job.max_tokens for job in group) - len(shared)
            row_bytes = length * Cache.bytes_per_token(self._network)
            slots = self._batch_size or rows_that_fit(self._network.embedding.device, row_bytes)
            with self._busy, torch.inference_mode():
                batch = _Batch(self._network, group, shared, min(slots, len(group)), length)
            while batch.rows or batch.waiting:
                with self._busy, torch.inference_mode():
                    finished = batch.step(sampling)
                if finished:
                    yield finished


def _of_similar_length(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Shortest first, in groups, so that one long prompt does not shrink the batch for all."""
    group: list[Job] = []
    for job in sorted(jobs, key=lambda job: len(job.prompt)):
        if group and len(job.prompt) > 2 * len(group[0].prompt) + 64:
            yield group
            group = []
        group.append(job)
    if group:
        yield group


class _Batch:
    """Row i of `rows` lives in slot i of the cache, which holds what follows the prompts' `shared` beginning."""

    def __init__(
        self, network: Architecture, jobs: list[Job], shared: list[int], slots: int, length: int
    ) -> None:
        self.waiting = deque(jobs)
        self.rows: list[Job] = []
        self._network, self._slots = network, slots
        self._shared, before = len(shared), Cache(network, 1, len(shared))
        if shared:
            self._shared_logits = network.logits(before.run([], [Span(0, 0, shared)]))
        self._cache = Cache(network, slots, length, before)

    def step(self, sampling: Sampling) -> list[Job]:
        """Fill the free slots, give every row one more token, and return the jobs that this finishes."""
        finished = self._start_whole_shared_prompts(sampling)
        steps = [Span(slot, self._cached(job), job.tokens[-1:]) for slot, job in enumerate(self.rows)]
        prompts: list[Span] = []
        room = _PROMPT_TOKENS_PER_STEP
        while room > 0 and self._has_room() and (rest := self.waiting[0].prompt[self._shared :]):
            prompts.append(Span(len(self.rows), 0, rest))
            self.rows.append(self.waiting.popleft())
            room -= len(rest)
        if self.rows:
            over = _advance(self.rows, self._network.logits(self._cache.run(steps, prompts)), sampling)
            finished += [self._remove(slot) for slot in reversed(range(len(over))) if over[slot]]
        return finished

    def _has_room(self) -> bool:
        return bool(self.waiting) and len(self.rows) < self._slots

    def _start_whole_shared_prompts(self, sampling: Sampling) -> list[Job]:
        """A prompt that is all shared, as in zero-shot, gets its first token without any forward pass."""
        finished: list[Job] = []
        while self._has_room() and len(self.waiting[0].prompt) == self._shared:
            job = self.waiting.popleft()
            (finished if _advance([job], self._shared_logits, sampling)[0] else self.rows).append(job)
        return finished

    def _remove(self, slot: int) -> Job:
        """Close the gap with the last row, so that the live slots stay one block."""
        job, last = self.rows[slot], self.rows.pop()
        if last is not job:
            self._cache.copy(len(self.rows), slot, self._cached(last))
            self.rows[slot] = last
        return job

    def _cached(self, job: Job) -> int:
        """How many of a job's own tokens its slot holds: all but the newest."""
        return len(job.prompt) - self._shared + len(job.tokens) - 1


def _shared_beginning(prompts: Sequence[list[int]]) -> list[int]:
    first, last = min(prompts), max(prompts)  # Whatever these two share, all between them share.
    return first[: next((i for i, token in enumerate(first) if token != last[i]), len(first))]


def _advance(jobs: Sequence[Job], logits: torch.Tensor, sampling: Sampling) -> list[bool]:
    note_likeliest(jobs, logits)
    tokens = sample(logits, [job.rng for job in jobs], sampling.temperature, sampling.top_p)
    return [sampling.advance(job, token) for job, token in zip(jobs, tokens, strict=True)]
