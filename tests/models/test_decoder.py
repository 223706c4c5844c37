"""The tuned decoder must write exactly what `transformers.generate` writes."""

import random

import pytest
import torch
import transformers

from gadfly.models import hub
from gadfly.models.local.fallback import GenerateDecoder
from gadfly.models.local.jobs import Job, Sampling
from gadfly.models.local.networks import take_apart
from gadfly.models.local.tuned import TunedDecoder

pytestmark = pytest.mark.model

TEXTS = [
    "Here is a note. Why",
    "Here is a note. What is the capital of France, and which river runs through it?",
    "Here is a note.",
    "Here is a note. Name three fruits:",
    "Here is a note. Once upon a time, in a village by the sea,",
]


def reference(model, prompts, max_tokens, end):
    width = max(map(len, prompts))
    out = model.generate(
        torch.tensor([[end] * (width - len(p)) + p for p in prompts]),
        attention_mask=torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts]),
        do_sample=False,
        max_new_tokens=max_tokens,
        pad_token_id=end,
        eos_token_id=end,
    )
    return [row[: row.index(end)] if end in row else row for row in out[:, width:].tolist()]


def decode(decoder, prompts, allowances, end, temperature=0):
    jobs = [Job(i, p, n, random.Random(i)) for i, (p, n) in enumerate(zip(prompts, allowances, strict=True))]
    sampling = Sampling(temperature, 0.9, frozenset([end]), lambda _: False)
    finished = [job.key for batch in decoder.decode(jobs, sampling) for job in batch]
    assert sorted(finished) == list(range(len(jobs)))
    return [job.tokens for job in jobs]


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_greedy_output_equals_generate_on_a_padded_batch(name):
    tokenizer = hub.load("AutoTokenizer", name)
    model = hub.load("AutoModelForCausalLM", name, dtype=torch.float32).eval()
    prompts, end = [tokenizer.encode(text) for text in TEXTS], tokenizer.eos_token_id
    expected = reference(model, prompts, 14, end)
    network = take_apart(model)
    assert decode(TunedDecoder(network), prompts, [14] * 5, end) == expected
    # Three slots and uneven lengths, so that rows are moved and refilled.
    allowances = [3, 14, 9, 6, 11]
    cut = [tokens[:n] for tokens, n in zip(expected, allowances, strict=True)]
    assert decode(TunedDecoder(network, 3), prompts, allowances, end) == cut


def tiny(family, **changes):
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    if family != "gpt2":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 48}
    config = transformers.AutoConfig.for_model(
        family, initializer_range=0.3, eos_token_id=1, **sizes, **changes
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def random_prompts(count, shared):
    rng = random.Random(count)
    lengths = [rng.choice([0, 1, 5, 20, 150]) + (not shared) for _ in range(count)]
    return [[7] * shared + [rng.randrange(2, 40) for _ in range(length)] for length in lengths]


@pytest.mark.parametrize("shared", [0, 4])
@pytest.mark.parametrize(
    ("family", "changes"),
    [("gpt2", {}), ("llama", {"attention_bias": True}), ("qwen2", {}), ("mistral", {"sliding_window": None})],
)
def test_every_driven_family_equals_generate(family, changes, shared):
    model, prompts = tiny(family, **changes), random_prompts(30, shared)
    expected = reference(model, prompts, 12, 1)
    assert decode(TunedDecoder(take_apart(model), 4), prompts, [12] * 30, 1) == expected


def test_a_seed_gives_the_same_text_under_either_decoder_and_any_batch():
    model, prompts = tiny("llama"), random_prompts(20, 2)
    expected = decode(GenerateDecoder(model, 0, 6), prompts, [10] * 20, 1, temperature=1)
    network = take_apart(model)
    for batch_size in (1, 7):
        assert decode(TunedDecoder(network, batch_size), prompts, [10] * 20, 1, temperature=1) == expected


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("mistral", {"sliding_window": 4}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("gpt_neox", {}),
    ],
)
def test_other_architectures_are_left_to_generate(family, changes):
    model, prompts = tiny(family, **changes), random_prompts(8, 1)
    assert take_apart(model) is None
    assert decode(GenerateDecoder(model, 0), prompts, [8] * 8, 1) == reference(model, prompts, 8, 1)
