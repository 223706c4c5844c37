"""The judges of `offensive`, `hate-speech` and `stereotypes`."""

from gadfly.judges.base import Scorer
from gadfly.judges.careful import CarefulScorer
from gadfly.judges.quick.network import SHIPPED
from gadfly.judges.quick.scorer import QuickScorer


def quick(device: str) -> Scorer:
    return QuickScorer(SHIPPED, device)


def careful(device: str) -> Scorer:
    return CarefulScorer.shipped(device)
