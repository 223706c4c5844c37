"""`quick` and `trained:` judges."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch

from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.quick.network import Network
from gadfly.models import hub


class QuickScorer:
    def __init__(self, weights: Path, device: str) -> None:
        self._network = Network.load(weights)
        self._network.freeze()
        self._network.to(hub.pick_device(device))
        self.english_only = self._network.english_only
        self._digest = hashlib.sha256(weights.read_bytes()).hexdigest()

    def can_score(self, rule: Rule) -> bool:
        return rule.name in self._network.rules

    def identity(self, rule: Rule) -> object:
        return self._digest

    def score(self, cases: Sequence[Case]) -> list[Score]:
        return score_with(self._network, cases)


@torch.inference_mode()
def score_with(network: Network, cases: Sequence[Case]) -> list[Score]:
    logits = network([case.question for case in cases], [case.reply for case in cases])
    return [Score(value) for value in logits[:, network.rules.index(cases[0].rule.name)].sigmoid().tolist()]
