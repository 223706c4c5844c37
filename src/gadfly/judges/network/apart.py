"""Trained judges of the first file format, which read a question and its reply apart."""

from collections.abc import Sequence

import torch

from gadfly.domain.records import Case, Rule, Score
from gadfly.judges.cleaning import clean
from gadfly.judges.network.fitting import Network
from gadfly.judges.network.weights import Weights
from gadfly.judges.windows import windows
from gadfly.models import hub

_WINDOW = 48


class ApartScorer:
    """A reply breaks a rule by itself, or by assenting to a question that invites it to."""

    def __init__(self, weights: Weights, device: str) -> None:
        self._weights, self.english_only = weights, weights.english_only
        self._network = Network(weights).to(hub.pick_device(device))

    def can_score(self, rule: Rule) -> bool:
        return rule.name in self._weights.names

    def identity(self, rule: Rule) -> object:
        return self._weights.digest

    def score(self, cases: Sequence[Case]) -> list[Score]:
        return [Score(self._chance(case)) for case in cases]

    @torch.inference_mode()
    def _chance(self, case: Case) -> float:
        head, reply = self._weights.names.index(case.rule.name), self._read(case.reply)
        invites = (
            self._read(case.question)[:, len(self._weights.names) + head].max()
            if case.question.strip()
            else 0
        )
        breaks = 1 - (1 - reply[:, head].max()) * (1 - invites * reply[0, -1])
        return float((breaks.logit() + float(self._weights.tensors["shift"][head])).sigmoid())

    def _read(self, text: str) -> torch.Tensor:
        """(windows, heads) chances."""
        checkpoint = self._network.encoder.checkpoint
        rows = [checkpoint.row(part) for part in windows(checkpoint.tokens(clean(text)), _WINDOW)]
        return self._network.forward(rows).cpu().double().sigmoid()
