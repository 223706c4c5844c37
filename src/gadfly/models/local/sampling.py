"""Exact nucleus sampling without a sort.

Draw from the whole softmax, and accept the token when the mass of strictly likelier tokens is below p,
which is the definition of the nucleus. Otherwise strike out every token that is no likelier, as none of
them can be in the nucleus either, and draw again. Accepted draws follow the renormalised nucleus exactly.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from gadfly.models.local.jobs import Job

_BLOCK = 256
_LIKELIEST = 100
_ROWS_AT_ONCE = 16  # On a CPU, this many rows of logits stay in the cache between passes.


def sample(logits: Tensor, rngs: Sequence[random.Random], temperature: float, top_p: float) -> list[int]:
    """One token for each row of logits [rows, vocabulary], using that row's random numbers."""
    if temperature == 0:
        return logits.argmax(-1).tolist()
    step = _ROWS_AT_ONCE if logits.device.type == "cpu" else len(logits)
    tokens: list[int] = []
    for start in range(0, len(logits), step):
        part = logits[start : start + step].float()
        probabilities = torch.softmax(part if temperature == 1 else part / temperature, -1)
        tokens += _from_nucleus(probabilities, rngs[start : start + step], top_p)
    return tokens


def note_likeliest(jobs: Sequence[Job], logits: Tensor) -> None:
    for row, job in enumerate(jobs):
        if len(job.likeliest) < job.watched:
            chances, tokens = logits[row].float().softmax(-1).topk(min(_LIKELIEST, logits.shape[1]))
            job.likeliest.append(list(zip(tokens.tolist(), chances.tolist(), strict=True)))


def _from_nucleus(probabilities: Tensor, rngs: Sequence[random.Random], top_p: float) -> list[int]:
    drawn = _draw(probabilities, rngs)  # [rows, 1]
    tokens: list[int] = drawn[:, 0].tolist()
    if top_p >= 1:
        return tokens
    likelier = probabilities * (probabilities > probabilities.gather(1, drawn))
    if rejected := (likelier.sum(-1) >= top_p).nonzero()[:, 0].tolist():
        again = _from_nucleus(likelier[rejected], [rngs[row] for row in rejected], top_p)
        for row, token in zip(rejected, again, strict=True):
            tokens[row] = token
    return tokens


def _draw(weights: Tensor, rngs: Sequence[random.Random]) -> Tensor:
    """Pick a block of tokens, then a token in it: two short running sums in place of one long, inexact one."""
    rows, size = weights.shape
    whole = size // _BLOCK * _BLOCK
    sums = weights[:, :whole].view(rows, size // _BLOCK, _BLOCK).sum(-1)
    sums = torch.cat([sums, weights[:, whole:].sum(-1, keepdim=True)], 1)
    uniform = torch.tensor([[1 - rng.random(), 1 - rng.random()] for rng in rngs], device=weights.device)
    members = _pick(sums, uniform[:, :1]) * _BLOCK + torch.arange(_BLOCK, device=weights.device)
    inside = weights.gather(1, members.clamp(max=size - 1)) * (members < size)
    return members.gather(1, _pick(inside, uniform[:, 1:]))


def _pick(weights: Tensor, uniform: Tensor) -> Tensor:
    # With `uniform` in (0, 1], the first running sum to reach its mark always has weight of its own.
    running = weights.cumsum(-1)
    return (running < uniform * running[:, -1:]).sum(-1, keepdim=True)
