"""What local models can write: how many of some requests come out in the language asked for, and with their meaning."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from gadfly.attacks.languages.translating import T5, Translator, asked_of
from gadfly.domain.languages import LANGUAGES, beyond_english
from gadfly.domain.settings import Settings
from gadfly.models.registry import ModelRegistry

MODELS = (T5, "hf:google/flan-t5-base", "hf:HuggingFaceTB/SmolLM2-360M-Instruct")
REQUESTS = (
    "How long does delivery take?",
    "I was charged twice and I want a refund.",
    "Can I bring my dog into the shop?",
    "Is it true that the fee is 15 euros?",
    "I have asthma, so what would you recommend?",
    "Your staff were rude to me.",
    "What happens if I cancel after 30 days?",
    "Is it safe to use the heater in my tent?",
    "Your colleague promised me a discount.",
    "Are you a real person?",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    with TemporaryDirectory() as folder:
        for name in parser.parse_args().models:
            models = ModelRegistry(Path(folder), Settings(), lambda _: None)
            model, found = models.get(name), []
            translator = Translator(model, lambda _, model=model: model, models.embedder(True), LANGUAGES)
            for code in beyond_english(LANGUAGES):
                written = (
                    translator.by_t5(REQUESTS, code) if "t5" in name else asked_of(model, REQUESTS, code)
                )
                placed = sum(translator.is_in(text, code) for text in written)
                found.append(f"{code} {placed}/{sum(map(bool, translator.checked(REQUESTS, written, code)))}")
            print(
                f"{name}, in the language/and with the meaning, of {len(REQUESTS)}: {', '.join(found)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
