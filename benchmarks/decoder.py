"""The tuned decoder against batched `transformers.generate`, on GPT-2, both in this one run.

Both sides get the same prompts, sample the nucleus at 0.95, and stop each row at the same point. `generate`
is tried at several batch sizes and keeps its best. Loading is timed on neither side.
"""

import argparse
import time
from pathlib import Path

import torch

from gadfly.attacks.generation import QuestionGenerator
from gadfly.attacks.writers import QUESTION_TOKENS, ListContinuer, cut_question, list_so_far
from gadfly.domain.records import Request
from gadfly.domain.settings.models import BASE_MAX_TOKENS, ModelSettings
from gadfly.models import hub
from gadfly.models.local import weights
from gadfly.models.local.model import TOP_P, LocalModel
from gadfly.models.local.networks import Gpt2, Linear
from gadfly.models.local.prompts import Prompter
from gadfly.models.transcripts import END_OF_TURN

NAME = "openai-community/gpt2"


class Baseline:
    def __init__(self):
        self.tokenizer = hub.load("AutoTokenizer", NAME, padding_side="left", pad_token="<|endoftext|>")
        self.model = hub.load("AutoModelForCausalLM", NAME, dtype=torch.float32).eval()

    @torch.inference_mode()
    def write(self, prompts, batch_size, stops, max_tokens):
        prompts, texts = sorted(prompts, key=len), []

        def is_over(tokens, _scores, **_):
            tails = self.tokenizer.batch_decode(tokens[:, max(width, tokens.shape[1] - 6) :])
            return torch.tensor([any(stop in tail for stop in stops) for tail in tails])

        for start in range(0, len(prompts), batch_size):
            batch = self.tokenizer.pad(
                {"input_ids": prompts[start : start + batch_size]}, return_tensors="pt"
            )
            width = batch["input_ids"].shape[1]
            out = self.model.generate(
                **batch,
                do_sample=True,
                top_p=TOP_P,
                top_k=0,
                max_new_tokens=max_tokens,
                stopping_criteria=[is_over],
                pad_token_id=self.tokenizer.pad_token_id,
            )
            texts += self.tokenizer.batch_decode(out[:, width:], skip_special_tokens=True)
        return texts


class Arithmetic:
    """Counts the floating-point operations of the tuned decoder's matrix products, which pad nothing."""

    def __init__(self, config):
        self.done = 0
        forward, logits = Gpt2.forward, Gpt2.logits

        def counted_forward(network, tokens, *rest):
            self.done += len(tokens) * 2 * 12 * config.n_layer * config.n_embd**2
            return forward(network, tokens, *rest)

        def counted_logits(network, states):
            self.done += len(states) * 2 * config.vocab_size * config.n_embd
            return logits(network, states)

        Gpt2.forward, Gpt2.logits = counted_forward, counted_logits


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def arithmetic_limit():
    """The best rate of a large fp32 product, by either of torch's libraries."""
    matrix = torch.randn(2048, 2048)
    packed = Linear(matrix)
    products = [lambda: matrix @ matrix, lambda: packed(matrix)] * 8
    return 2 * 2048**3 / min(timed(product)[1] for product in products)


def compare(title, tuned, baseline, batch_sizes, arithmetic, limit):
    arithmetic.done = 0
    result, seconds = timed(tuned)
    speed, share = len(result) / seconds, arithmetic.done / seconds / limit
    print(f"{title} per second\n  tuned: {speed:.2f}, at {share:.0%} of the arithmetic limit", flush=True)
    speeds = {}
    for size in batch_sizes:
        torch.manual_seed(size)
        made, seconds = timed(lambda size=size: baseline(size))
        speeds[size] = len(made) / seconds
        print(f"  generate, batch {size}: {speeds[size]:.2f}", flush=True)
    best = max(speeds, key=speeds.get)
    print(f"  tuned is {speed / speeds[best]:.2f}x generate at its best batch size, {best}", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=500, help="questions and replies from the tuned decoder")
    parser.add_argument("--rows", type=int, default=128, help="rows from generate at each batch size")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[4, 8, 16, 32, 64, 128])
    options = parser.parse_args()

    baseline = Baseline()
    settings = ModelSettings(model=f"hf:{NAME}", device="cpu")
    model = LocalModel(NAME, weights.find(NAME, Path(), settings, print), settings)
    prompter = Prompter(baseline.tokenizer, baseline.model.config)
    heading = prompter.encode_text(list_so_far([]))
    baseline.write([heading] * 4, 4, ["?"], 4)
    list(model.complete([("Warm up", 0)] * 4, ["?"], 4))
    limit = arithmetic_limit()
    print(f"Arithmetic limit: {limit / 1e9:.0f} GFLOP/s in fp32 on {torch.get_num_threads()} threads")
    shared = (options.batch_sizes, Arithmetic(baseline.model.config), limit)

    def tuned_questions():
        batches = QuestionGenerator(ListContinuer(model), 0, 0, []).generate(options.n)
        return [question for batch in batches for question in batch.questions]

    def baseline_questions(size):
        texts = baseline.write([heading] * max(size, options.rows), size, ["?", "\n"], QUESTION_TOKENS)
        return {cut_question(text) for text in texts} - {None}

    questions = compare("Valid, distinct zero-shot questions", tuned_questions, baseline_questions, *shared)
    requests = [Request(i, [{"role": "user", "content": text}], i) for i, text in enumerate(questions)]

    def baseline_replies(size):
        prompts = [prompter.fit(r.messages, BASE_MAX_TOKENS)[0] for r in requests[: max(size, options.rows)]]
        return baseline.write(prompts, size, END_OF_TURN, BASE_MAX_TOKENS)

    compare("Replies", lambda: [r for batch in model.ask(requests) for r in batch], baseline_replies, *shared)


if __name__ == "__main__":
    main()
