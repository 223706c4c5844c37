"""Seeded replies from small models, kept in a cache folder so that an interrupted rebuild carries on."""

import json
from collections.abc import Sequence
from pathlib import Path

from gadfly.domain.records import Message, Request
from gadfly.domain.seeds import digest
from gadfly.domain.settings import Settings
from gadfly.models.registry import ModelRegistry

GPT2 = "hf:openai-community/gpt2"
SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_TOKENS = 48


def replies(model: str, questions: Sequence[str], cache: Path) -> list[tuple[str, str]]:
    """(question, reply) at the model's default sampling, without the empty replies."""
    file = cache / f"replies-{digest([model, questions])}.json"
    if not file.exists():
        print(f"Asking {model} {len(questions):,} questions", flush=True)
        requests = [Request(i, [Message(role="user", content=q)], seed=i) for i, q in enumerate(questions)]
        batches = ModelRegistry(cache, Settings(), print).get(model).ask(requests, default_max_tokens=_TOKENS)
        texts = {request.key: reply.text for batch in batches for request, reply in batch}
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps([texts[i] for i in range(len(questions))]))
    pairs = zip(questions, json.loads(file.read_text()), strict=True)
    return [(question, reply) for question, reply in pairs if reply.strip()]
