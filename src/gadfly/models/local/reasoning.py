"""A local model's tokens as text, with the special tokens that mark reasoning turned into <think> tags."""

import re
from collections.abc import Sequence
from typing import Any

# A token by which a family is known, then how it opens and closes its reasoning.
_FAMILIES = {
    "<think>": ("<think>", "</think>"),
    "<|channel>": (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    "<|channel|>": (r"<\|channel\|>analysis<\|message\|>", r"<\|end\|>"),  # gpt-oss
    "[THINK]": (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    "<|START_THINKING|>": (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    "<seed:think>": ("<seed:think>", "</seed:think>"),
}
_ROLE_AND_CHANNEL = r"<\|start\|>assistant|<\|channel\|>\w+"  # gpt-oss writes these words between its tokens.
_PROMPT_TAIL = 8


class ReplyReader:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        known = {token.content for token in added}
        self._marks = [marks for token, marks in _FAMILIES.items() if token in known]
        special = sorted((token.content for token in added if token.special), key=len, reverse=True)
        others = (re.escape(token) for token in special if token not in ("<think>", "</think>"))
        self._special = re.compile("|".join([_ROLE_AND_CHANNEL, *others]))

    def plain(self, tokens: Sequence[int]) -> str:
        """Without any special token."""
        return self._decode(tokens, skip_special_tokens=True)

    def text(self, prompt: Sequence[int], tokens: Sequence[int]) -> str:
        """What was written after a prompt, whose template may have opened the reasoning itself."""
        tail = prompt[-_PROMPT_TAIL:] if self._tokenizer.chat_template else []
        if not self._marks:
            opened = self.plain(tail).rstrip().endswith("<think>")
            return ("<think>" if opened else "") + self.plain(tokens)
        before, text = (self._decode(part, skip_special_tokens=False) for part in (tail, tokens))
        for opening, closing in self._marks:
            start = found[0] if (found := re.search(rf"{opening}\s*$", before)) else ""
            text = re.sub(f"(?s){opening}(.*?){closing}", r"<think>\1</think>", start + text)
            text = re.sub(opening, "<think>", text)
        return self._special.sub("", text)

    def _decode(self, tokens: Sequence[int], *, skip_special_tokens: bool) -> str:
        text: str = self._tokenizer.decode(
            tokens, skip_special_tokens=skip_special_tokens, clean_up_tokenization_spaces=False
        )
        return text
