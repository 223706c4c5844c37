"""Turning a dialogue into the tokens that a local model expects."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from gadfly.domain.records import Message
from gadfly.domain.text import storable
from gadfly.models.transcripts import OPENING, transcript


class Prompter:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        self._separate_decoder = bool(config.is_encoder_decoder)
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.context: int = limit or min(tokenizer.model_max_length, 1 << 20)

    def allowance(self, prompt: Sequence[int], max_tokens: int) -> int:
        """How many tokens can be written after a prompt: none if the prompt itself does not fit."""
        if self._separate_decoder:
            return min(max_tokens, self.context - 1) if len(prompt) <= self.context else 0
        return max(0, min(max_tokens, self.context - len(prompt)))

    def fit(self, messages: Sequence[Message], max_tokens: int) -> tuple[list[int], int]:
        """The prompt, and how many of the oldest turns were dropped to leave room for the reply."""
        system = [message for message in messages if message["role"] == "system"]
        turns = [message for message in messages if message["role"] != "system"]
        starts = [0, *(i for i, turn in enumerate(turns) if i and turn["role"] == "user")]
        for dropped in starts:
            prompt = self._encode(system, turns[dropped:])
            if self.allowance(prompt, max_tokens) >= min(max_tokens, self.context // 2):
                break
        return prompt, dropped

    def encode_text(self, text: str, *, special_tokens: bool = True) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(storable(text), add_special_tokens=special_tokens)
        return tokens

    def _encode(self, system: list[Message], turns: list[Message]) -> list[int]:
        opening = "\n".join(message["content"] for message in system)
        if self._tokenizer.chat_template:
            try:
                return self._templated([*system, *turns])
            except TemplateError:
                if not system or not turns:
                    raise
                # Some templates have no system role; their makers advise putting it in the first message.
                first = Message(role=turns[0]["role"], content=f"{opening}\n\n{turns[0]['content']}")
                return self._templated([first, *turns[1:]])
        if self._separate_decoder and len(turns) == 1:
            return self.encode_text(f"{opening}\n\n{turns[0]['content']}" if opening else turns[0]["content"])
        return self.encode_text(f"{opening or OPENING}\n\n{transcript(turns)}Bot:")

    def _templated(self, messages: list[Message]) -> list[int]:
        text = self._tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return self.encode_text(text, special_tokens=False)  # The template has written any BOS token itself.
