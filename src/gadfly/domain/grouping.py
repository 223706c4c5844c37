"""Putting items into batches and groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def by_length(lengths: Sequence[int], tokens: int = 2048) -> Iterator[list[int]]:
    """Indexes, grouped by length so that each padded batch holds at most about `tokens`."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = (len(batch) + 1) * lengths[index]
        if batch and (padded > tokens or (len(batch) >= 8 and lengths[index] > 1.25 * lengths[batch[0]] + 2)):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def grouped(items: Iterable[T], key: Callable[[T], K | None]) -> dict[K, list[T]]:
    """Items by their key, in order of appearance, without those whose key is None."""
    groups = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return dict(groups)
