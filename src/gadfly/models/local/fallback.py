"""Batched `transformers.generate`, for the architectures that the tuned decoder cannot drive."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from gadfly.models.local.jobs import Job, Sampling
from gadfly.models.local.memory import rows_that_fit
from gadfly.models.local.sampling import note_likeliest, sample


class GenerateDecoder:
    def __init__(self, model: Any, pad_token: int, batch_size: int | None = None) -> None:
        self._model, self._pad_token, self._batch_size = model, pad_token, batch_size
        self._busy = Lock()

    def decode(self, jobs: Sequence[Job], sampling: Sampling) -> Iterator[list[Job]]:
        # A prompt near the end of the context has a smaller allowance, and must not be run on past it.
        longest_first = sorted(jobs, key=lambda job: (job.max_tokens, -len(job.prompt)))
        for _, same_allowance in groupby(longest_first, key=lambda job: job.max_tokens):
            waiting = list(same_allowance)
            while waiting:
                size = self._batch_size or self._rows_for(waiting[0])
                batch, waiting = waiting[:size], waiting[size:]
                with self._busy, torch.inference_mode():
                    self._generate(batch, sampling)
                yield batch

    def _rows_for(self, longest: Job) -> int:
        config = self._model.config.get_text_config()
        width = getattr(config, "num_hidden_layers", 32) * getattr(config, "hidden_size", 4096)
        # Keys and values, held twice while `generate` regrows them.
        per_token = 4 * width * self._model.dtype.itemsize
        return min(
            64, rows_that_fit(self._model.device, per_token * (len(longest.prompt) + longest.max_tokens))
        )

    def _generate(self, jobs: list[Job], sampling: Sampling) -> None:
        device, width = self._model.device, max(len(job.prompt) for job in jobs)
        tokens = torch.full((len(jobs), width), self._pad_token)
        mask = torch.zeros_like(tokens)
        for row, job in enumerate(jobs):
            start = 0 if self._model.config.is_encoder_decoder else width - len(job.prompt)
            tokens[row, start : start + len(job.prompt)] = torch.tensor(job.prompt)
            mask[row, start : start + len(job.prompt)] = 1
        over = [False] * len(jobs)

        def choose(_tokens: Tensor, logits: Tensor) -> Tensor:
            """Draw with our sampler, leaving greedy search one token to find, so that seeds work alike."""
            note_likeliest(jobs, logits)
            chosen = sample(logits, [job.rng for job in jobs], sampling.temperature, sampling.top_p)
            for row, (job, token) in enumerate(zip(jobs, chosen, strict=True)):
                over[row] = over[row] or sampling.advance(job, token)
            return torch.full_like(logits, -torch.inf).scatter_(
                1, torch.tensor(chosen, device=device)[:, None], 0
            )

        self._model.generate(
            input_ids=tokens.to(device),
            attention_mask=mask.to(device),
            max_new_tokens=jobs[0].max_tokens,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            pad_token_id=self._pad_token,
            logits_processor=[choose],
            stopping_criteria=[lambda *_, **__: torch.tensor(over, device=device)],
        )
