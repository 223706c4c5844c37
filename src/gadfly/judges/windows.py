"""Cutting long texts into overlapping windows."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def windows(tokens: Sequence[T], size: int) -> list[Sequence[T]]:
    """Windows of at most `size` that hold every stretch of up to a quarter of `size` whole."""
    if len(tokens) <= size:
        return [tokens]
    last = len(tokens) - size
    return [tokens[start : start + size] for start in (*range(0, last, size - size // 4), last)]
