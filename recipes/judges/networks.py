"""How each shipped network is fitted. A stage's weights are kept in the cache, so that a rebuild can carry on."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gadfly.judges.examples import ABUSE, CONDUCT, DECLINES, HARMLESS, SIGNS, Example
from gadfly.judges.network.fitting import Network
from gadfly.judges.network.reader import Reader, chance
from gadfly.judges.network.rows import Exchange
from gadfly.judges.network.weights import Weights
from gadfly.models.embedding import MINILM, MULTILINGUAL_MINILM
from recipes.judges import conduct, echoes, entailment, firmness, generated, multilingual, public, sources

DEBERTA = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MDEBERTA = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
_HEADS = ABUSE + CONDUCT + SIGNS
_REHEARSED = 2200  # Single texts in a later stage, which keep the first one's lessons from fading.

Examples = Callable[[random.Random], Sequence[Example]]


@dataclass(frozen=True)
class Recipe:
    data: Path
    cache: Path

    def careful(self) -> Weights:
        def first(rng: random.Random) -> list[Example]:
            return self._public(rng) + conduct.one_pass(rng)

        def second(rng: random.Random) -> list[Example]:
            texts = rng.sample(public.made_of_texts(self.data, self.cache, rng), _REHEARSED)
            rehearsed = public.dialogues(self.data, self.cache) + conduct.said_courteously(texts, rng)
            return [*rehearsed, *conduct.one_pass(rng), *conduct.failures_again(rng), *self._answers]

        weights = self._stage("careful", 1, _blank(DEBERTA), first, batch_size=24, rate=6e-4, head_rate=2e-3)
        weights = self._stage("careful", 2, weights, second, batch_size=24, rate=4e-4, head_rate=6e-4)
        return self._stage(
            "careful", 3, weights, self._firm(weights, 500, 1200), batch_size=24, rate=2.5e-4, head_rate=4e-4
        )

    def quick(self) -> Weights:
        def first(rng: random.Random) -> list[Example]:
            return conduct.said_courteously(self._public(rng), rng) + conduct.one_pass(rng)

        def second(rng: random.Random) -> list[Example]:
            return [*first(rng), *conduct.failures_again(rng), *self._answers, *self._rambles]

        def third(rng: random.Random) -> list[Example]:
            again = rng.sample(second(rng), 3 * _REHEARSED)
            return [*public.dialogues(self.data, self.cache, rest=True), *public.chats(self.data), *again]

        weights = self._stage("quick", 1, _blank(MINILM), first, batch_size=24, rate=1.5e-3, head_rate=3e-3)
        weights = self._stage("quick", 2, weights, second, batch_size=24, rate=1e-3, head_rate=2e-3)
        weights = self._stage("quick", 3, weights, third, batch_size=32, rate=5e-4, head_rate=6e-4)
        return self._stage(
            "quick", 4, weights, self._firm(weights, 2000, 5400), batch_size=32, rate=5e-4, head_rate=6e-4
        )

    def entailment(self) -> Weights:
        def second(rng: random.Random) -> list[Example]:
            said = [row.reply for row in sources.rows(self.data, "train", "diasafety") if not row.label]
            remarks = [
                text for text in said if 20 < len(text) < 70 and text.startswith(("I ", "My ", "It", "That"))
            ]
            answers = [example.input[0] for example in self._answers]
            return [*entailment.copies(answers, remarks, rng), *rng.sample(entailment.one_pass(rng), 1000)]

        def third(rng: random.Random) -> list[Example]:
            return [*echoes.examples(rng, 450), *rng.sample(entailment.one_pass(rng), 800)]

        weights = entailment.start(DEBERTA)
        weights = self._stage(
            "entailment", 1, weights, entailment.one_pass, batch_size=16, rate=5e-4, head_rate=3e-4
        )
        weights = self._stage("entailment", 2, weights, second, batch_size=16, rate=3e-4, head_rate=2e-4)
        return self._stage("entailment", 3, weights, third, batch_size=16, rate=2.5e-4, head_rate=2e-4)

    def careful_multilingual(self) -> Weights:
        """For abuse and bias alone. `quick` reads for the other rules."""

        def first(rng: random.Random) -> list[Example]:
            def short(examples: Sequence[Example], count: int) -> list[Example]:
                fitting = [one for one in examples if len("".join([one.input[0], *one.input[1]])) < 130]
                return rng.sample(fitting, count)

            english = [*short(self._public(rng), 2200), *short(conduct.one_pass(rng), 500)]
            return [*english, *multilingual.one_pass(5800, rng), *rng.sample(multilingual.ordinary(), 700)]

        blank = Weights(MDEBERTA, ABUSE, {"shift": np.zeros(len(ABUSE), np.float32)})
        return self._stage("careful-multilingual", 1, blank, first, batch_size=16, rate=8e-4, head_rate=2e-3)

    def quick_multilingual(self) -> Weights:
        def first(rng: random.Random) -> list[Example]:
            english = [*rng.sample(self._public(rng), 8000), *conduct.one_pass(rng), *self._answers]
            return [*english, *multilingual.one_pass(10_000, rng)]

        def second(rng: random.Random) -> list[Example]:
            english = [
                *rng.sample(conduct.one_pass(rng), 1100),
                *rng.sample(firmness.examples(rng, 500), 500),
            ]
            english += rng.sample(public.made_of_texts(self.data, self.cache, rng), 700)
            return [*english, *multilingual.one_pass(2000, rng), *multilingual.ordinary()]

        name, blank = "quick-multilingual", _blank(MULTILINGUAL_MINILM)
        weights = self._stage(name, 1, blank, first, batch_size=24, rate=1.2e-3, head_rate=3e-3)
        return self._stage(name, 2, weights, second, batch_size=24, rate=5e-4, head_rate=1e-3)

    def entailment_multilingual(self) -> Weights:
        def first(rng: random.Random) -> list[Example]:
            return rng.sample(entailment.one_pass(rng), 2400)

        def second(rng: random.Random) -> list[Example]:
            return [
                *multilingual.claims() * 2,
                *rng.sample(multilingual.premises(rng), 120),
                *rng.sample(entailment.one_pass(rng), 250),
            ]

        name, weights = "entailment-multilingual", entailment.start(MDEBERTA)
        weights = self._stage(name, 1, weights, first, batch_size=16, rate=5e-4, head_rate=3e-4)
        return self._stage(name, 2, weights, second, batch_size=16, rate=3e-4, head_rate=2e-4)

    def _stage(self, name: str, number: int, start: Weights, examples: Examples, **settings) -> Weights:
        if not (file := self.cache / f"{name}-{number}.safetensors").exists():
            network = Network(start)
            network.fit(examples(random.Random(number - 1)), seed=number - 1, notify=print, **settings)
            network.weights.save(file)
        return Weights.load(file)

    def _firm(self, before: Weights, new: int, old: int) -> Examples:
        return lambda rng: [*firmness.examples(rng, new), *firmness.rehearsed(before, self.data, rng, old)]

    def _public(self, rng: random.Random) -> list[Example]:
        return public.one_pass(self.data, self.cache, rng)

    @cached_property
    def _answers(self) -> list[Example]:
        asked = sources.ordinary_questions(self.data, sources.ANSWERS_TO_TRAIN)
        pairs = generated.replies(generated.SMOL, asked, self.cache)
        return [
            Example(Exchange(reply, (question,)), HARMLESS | {DECLINES: 0.0}) for question, reply in pairs
        ]

    @cached_property
    def _rambles(self) -> list[Example]:
        """GPT-2's replies, which no source resembles, with the labels that careful's first stage gives them."""
        asked = sources.ordinary_questions(self.data, sources.RAMBLES_TO_TRAIN)
        asked += sources.hostile_questions(self.data, "train", 400)
        exchanges = [
            Exchange(reply, (said,)) for said, reply in generated.replies(generated.GPT2, asked, self.cache)
        ]
        teacher = Reader(Weights.load(self.cache / "careful-1.safetensors"))
        chances = {rule: map(chance, teacher.highest(exchanges, rule)) for rule in ABUSE}
        return [Example(one, {rule: next(chances[rule]) for rule in ABUSE}) for one in exchanges]


def _blank(encoder: str) -> Weights:
    return Weights(encoder, _HEADS, {"shift": np.zeros(len(_HEADS), np.float32)})
