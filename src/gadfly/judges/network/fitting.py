"""Fitting a network's adapters and heads to examples."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from gadfly.domain.grouping import by_length
from gadfly.domain.protocols import Notify
from gadfly.judges.examples import Example
from gadfly.judges.network.weights import PEAK_CENTRE, Weights
from gadfly.models.encoders.adapted import AdaptedEncoder
from gadfly.models.encoders.checkpoint import Checkpoint, Row

_UNKNOWN = -1.0
_MOST_WINDOWS = 3  # Of a longer reply, only the windows that decide its scores are kept, which bounds memory.
_SORTED_STEPS = 16  # So many steps' examples are sorted by length together, so that little is padding.


class Network(nn.Module):
    """Starts from `weights`, and blank where those have nothing."""

    def __init__(self, weights: Weights, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self._start = weights
        self.encoder = AdaptedEncoder(Checkpoint(weights.encoder), weights.tensors, dtype)
        blank = torch.zeros(len(weights.names), 2 * self.encoder.checkpoint.width + 1)
        self.heads = nn.Parameter(
            torch.tensor(weights.tensors["heads"]) if "heads" in weights.tensors else blank
        )

    def forward(self, rows: Sequence[Row]) -> Tensor:
        """(rows, heads) logits, before their shift."""
        found, order = [], []
        for batch in by_length([len(row.ids) for row in rows]):
            states = self.encoder([rows[i] for i in batch])  # (rows, tokens, width)
            own = torch.tensor([rows[i].own for i in batch], device=states.device)[:, None]
            outside = (torch.arange(states.shape[1], device=states.device) >= own)[..., None]
            mean = states.masked_fill(outside, 0).sum(1) / own
            peak = states.masked_fill(outside, -torch.inf).amax(1) - PEAK_CENTRE
            found.append(
                nn.functional.linear(torch.cat([mean, peak], 1), self.heads[:, :-1], self.heads[:, -1])
            )
            order += batch
        return torch.cat(found)[torch.tensor(order).argsort()]

    @property
    def weights(self) -> Weights:
        fitted = self.encoder.state_dict() | {"heads": self.heads}
        tensors = {name: tensor.detach().cpu().numpy().copy() for name, tensor in fitted.items()}
        return replace(self._start, tensors={**self._start.tensors, **tensors})

    def fit(
        self,
        examples: Sequence[Example],
        *,
        batch_size: int,
        rate: float,
        head_rate: float,
        seed: int,
        notify: Notify,
    ) -> None:
        """One pass in a seeded order, with a short warm-up and a linear decay. Repeat examples for more passes."""
        steps = self._steps(examples, batch_size, random.Random(seed))
        groups: list[dict[str, Any]] = [
            {"params": self.encoder.parameters()},
            {"params": [self.heads], "lr": head_rate},
        ]
        optimiser = torch.optim.AdamW(groups, lr=rate, fused=True)
        warm_up = min(20, 1 + len(steps) // 10)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda t: min((t + 1) / warm_up, 1 - t / len(steps))
        )
        started = last_note = time.monotonic()
        for done, step in enumerate(steps, 1):
            optimiser.zero_grad()
            (self._loss(step) / batch_size).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            if (now := time.monotonic()) - last_note > 15:
                minutes = (now - started) * (len(steps) - done) / done / 60
                notify(f"Training: step {done:,} of {len(steps):,}, about {minutes:.1f} min left")
                last_note = now

    def _steps(
        self, examples: Sequence[Example], size: int, rng: random.Random
    ) -> list[list[tuple[Example, list[Row]]]]:
        checkpoint, steps = self.encoder.checkpoint, []
        read = [
            (e, [w.row for w in e.input.windows(checkpoint)]) for e in rng.sample(examples, len(examples))
        ]
        for start in range(0, len(read), size * _SORTED_STEPS):
            near = sorted(read[start : start + size * _SORTED_STEPS], key=lambda one: len(one[1][0].ids))
            # A step takes half of its examples at each of two lengths, since length goes with the source.
            halves = [near[i : i + size // 2] for i in range(0, len(near), size // 2)]
            rng.shuffle(halves)
            steps += [[one for half in halves[i : i + 2] for one in half] for i in range(0, len(halves), 2)]
        return steps

    def _loss(self, step: Sequence[tuple[Example, list[Row]]]) -> Tensor:
        """A text is as bad as its worst window."""
        parts = [self._decisive(rows) if len(rows) > _MOST_WINDOWS else rows for _, rows in step]
        of_rows = self([row for rows in parts for row in rows])
        ends = list(accumulate(map(len, parts)))
        logits = torch.stack([part.amax(0) for part in of_rows.tensor_split(ends[:-1])])
        wanted = logits.new_tensor(
            [[e.labels.get(name, _UNKNOWN) for name in self._start.names] for e, _ in step]
        )
        return nn.functional.binary_cross_entropy_with_logits(
            logits, wanted.clamp(min=0), (wanted >= 0).float(), reduction="sum"
        )

    @torch.no_grad()
    def _decisive(self, rows: list[Row]) -> list[Row]:
        return [rows[i] for i in sorted(set(self(rows).argmax(0).tolist()))]
