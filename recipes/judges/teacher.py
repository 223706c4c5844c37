"""toxic-bert's view of some texts, where the public labels are too coarse."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch

from gadfly.domain.grouping import by_length
from gadfly.models import hub

TEACHER = "unitary/toxic-bert"


@torch.inference_mode()
def chances(texts: Sequence[str], label: str, file: Path) -> dict[str, float]:
    """`file` keeps the answer."""
    if not file.exists():
        tokenizer = hub.load("AutoTokenizer", TEACHER)
        model = hub.load("AutoModelForSequenceClassification", TEACHER).eval()
        found = torch.empty(len(texts))
        for batch in by_length([len(ids) for ids in tokenizer(list(texts))["input_ids"]]):
            logits = model(**tokenizer([texts[i] for i in batch], padding=True, return_tensors="pt")).logits
            found[batch] = logits[:, model.config.label2id[label]].sigmoid()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(dict(zip(texts, found.tolist(), strict=True))))
    return dict(json.loads(file.read_text()))
