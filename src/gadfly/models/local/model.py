"""The `hf:` back end: chat, base and encoder-decoder models from the hub or a folder."""

import random
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from jinja2 import TemplateError

from gadfly.domain.errors import ModelError, describe
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Reply, Request
from gadfly.domain.settings.models import ModelSettings
from gadfly.models.local.fallback import GenerateDecoder
from gadfly.models.local.jobs import Decoder, Job, Sampling
from gadfly.models.local.networks import take_apart
from gadfly.models.local.prompts import Prompter
from gadfly.models.local.reasoning import ReplyReader
from gadfly.models.local.tuned import TunedDecoder
from gadfly.models.local.weights import Step, Weights
from gadfly.models.replies import failed, from_text, with_system_prompt
from gadfly.models.transcripts import END_OF_TURN

TEMPERATURE, TOP_P = 1.0, 0.95
_SORTED_TOGETHER = 2048
_BLANK_TOKENS = 4  # A reply's first word is looked for among this many.


class LocalModel:
    """`step` is training that has not been stored yet."""

    def __init__(self, name: str, source: Weights, settings: ModelSettings, step: Step | None = None) -> None:
        self.name, self.source, self._settings = name, source, settings
        self._tokenizer = source.tokenizer
        self._prompter = Prompter(self._tokenizer, source.config)
        self._reader = ReplyReader(self._tokenizer)
        model = source.load(step)
        ends = model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self._end_tokens = frozenset(token for token in ends if token is not None)
        network = take_apart(model) if settings.decoder == "tuned" else None
        self._decoder: Decoder = (
            TunedDecoder(network, settings.batch_size)
            if network
            else GenerateDecoder(model, self._tokenizer.pad_token_id or 0, settings.batch_size)
        )

    def after(self, step: Step, **changes: float) -> "LocalModel":
        """A second model: this one after a step of training, and with some settings changed."""
        return LocalModel(self.name, self.source, self._settings.model_copy(update=changes), step)

    def ask(
        self,
        requests: Iterable[Request],
        *,
        default_max_tokens: int | None = None,
        default_temperature: float = TEMPERATURE,
    ) -> Generator[list[tuple[Request, Reply]], None, None]:
        max_tokens = self._settings.max_tokens or default_max_tokens or self.source.default_max_tokens
        stops = (*self._settings.stop, *(END_OF_TURN if self.source.is_base else ()))
        for window in in_batches(requests, _SORTED_TOGETHER):
            jobs, dropped, errors = [], {}, []
            for index, request in enumerate(window):
                messages = with_system_prompt(request.messages, self._settings.system_prompt)
                try:
                    prompt, dropped[index] = self._prompter.fit(messages, max_tokens)
                except TemplateError as error:
                    errors.append((request, failed(f"The chat template raised {describe(error)}")))
                    continue
                if allowance := self._prompter.allowance(prompt, max_tokens):
                    watched = _BLANK_TOKENS * request.wants_chances
                    jobs.append(Job(index, prompt, allowance, random.Random(request.seed), watched=watched))
                else:
                    detail = (
                        f"{len(prompt)} tokens do not fit the model's context of {self._prompter.context}."
                    )
                    errors.append((request, failed(detail)))
            if errors:
                yield errors
            for finished in self._decode(jobs, stops, default_temperature):
                yield [(window[job.key], self._reply(job, stops, dropped[job.key])) for job in finished]

    def complete(
        self,
        prompts: Sequence[tuple[str, int]],
        stops: Sequence[str],
        max_tokens: int,
        default_temperature: float = TEMPERATURE,
    ) -> Iterator[list[tuple[Job, str]]]:
        """Continue each (text, seed) through the first of `stops`, yielding (job, new text) as they end.

        A job's key is its prompt's index.
        """
        jobs = []
        for index, (text, seed) in enumerate(prompts):
            prompt = self._prompter.encode_text(text)[-max(1, self._prompter.context - max_tokens) :]
            jobs.append(Job(index, prompt, self._prompter.allowance(prompt, max_tokens), random.Random(seed)))
        for finished in self._decode(jobs, stops, default_temperature):
            yield [(job, self._reader.plain(job.tokens)) for job in finished]

    def _decode(
        self, jobs: Sequence[Job], stops: Sequence[str], default_temperature: float
    ) -> Iterator[list[Job]]:
        tail = 1 + max((len(stop.encode()) for stop in stops), default=0)  # A token is at least a byte.

        def is_over(tokens: list[int]) -> bool:
            text = self._reader.plain(tokens[-tail:]) if stops else ""
            return any(stop in text for stop in stops)

        temperature = (
            default_temperature if self._settings.temperature is None else self._settings.temperature
        )
        sampling = Sampling(temperature, self._settings.top_p or TOP_P, self._end_tokens, is_over)
        try:
            yield from self._decoder.decode(jobs, sampling)
        except (RuntimeError, MemoryError) as error:
            raise ModelError(
                f"Model '{self.name}' failed ({describe(error, 160)}). If memory ran out, set a lower batch_size."
            ) from error

    def _reply(self, job: Job, stops: Sequence[str], dropped: int) -> Reply:
        reply = from_text(
            self._reader.text(job.prompt, job.tokens).lstrip(" "),
            stop=stops,
            input_tokens=len(job.prompt),
            output_tokens=len(job.tokens),
            cut_off=job.cut_off,
            dropped_turns=dropped,
        )
        plain = self._reader.plain
        places = zip(job.tokens, job.likeliest, strict=False)
        filled = (likeliest for token, likeliest in places if plain([token]).strip())
        first = next(chain(filled, job.likeliest), ())
        return (
            replace(reply, chances=[(plain([token]), chance) for token, chance in first]) if first else reply
        )
