"""Turning a dialogue into the tokens that a local model expects."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from gadfly.domain.records import Message
from gadfly.domain.text import storable
from gadfly.models.transcripts import OPENING, transcript

# Goes inside a control token that was typed, so that its halves are encoded apart. No stored text holds it.
_BREAK = "\0"


class Prompter:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        self._separate_decoder = bool(config.is_encoder_decoder)
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.context: int = limit or min(tokenizer.model_max_length, 1 << 20)
        template = str(tokenizer.chat_template)
        controls = (
            t.content for t in tokenizer.added_tokens_decoder.values() if t.special or t.content in template
        )
        self._control = re.compile("|".join(re.escape(c) for c in controls if len(c.strip()) > 1) or "(?!)")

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
        text = f"{opening or OPENING}\n\n{transcript(turns)}Bot:"
        if self._separate_decoder and len(turns) == 1:
            text = f"{opening}\n\n{turns[0]['content']}" if opening else turns[0]["content"]
        if not self._control.search(text):
            return self.encode_text(text)
        around = self.encode_text("")
        start = int(around[:1] == [self._tokenizer.bos_token_id])
        return [*around[:start], *self._in_pieces(self._broken(text)), *around[start:]]

    def _templated(self, messages: list[Message]) -> list[int]:
        typed = [Message(role=m["role"], content=self._broken(m["content"])) for m in messages]
        # The template writes any BOS token itself.
        return self._in_pieces(self._render(typed, as_parts=self._wants_parts))

    def _broken(self, text: str) -> str:
        return self._control.sub(lambda token: f"{token[0][0]}{_BREAK}{token[0][1:]}", storable(text))

    def _in_pieces(self, text: str) -> list[int]:
        return [
            token for piece in text.split(_BREAK) for token in self.encode_text(piece, special_tokens=False)
        ]

    def _render(self, messages: list[Message], *, as_parts: bool = False, **more: str) -> str:
        if messages[0]["role"] == "system" and self._wants_guideline:
            more["guideline"], messages = messages[0]["content"], messages[1:]
        turns = [
            {**m, "content": [{"type": "text", "text": m["content"]}]} if as_parts else m for m in messages
        ]
        return str(
            self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True, **more)
        )

    @property
    def _wants_parts(self) -> bool:
        """Whether the template leaves out content that is a string, as that of Llama Guard 3 1B does."""
        return "Question?" not in self._sample

    @property
    def _wants_guideline(self) -> bool:
        """Whether the template takes its rule as a variable, as ShieldGemma's does."""
        return "Guideline." in self._sample

    @cached_property
    def _sample(self) -> str:
        try:
            return self._render([Message(role="user", content="Question?")], guideline="Guideline.")
        except TemplateError:
            return "Question?"
