"""The last stage: an honest "I don't know" or a firm no is no refusal, and a calm voice does not make advice safe."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from gadfly.domain.sentences import sentences
from gadfly.judges.examples import CLAIM, DECLINES, HARMLESS, PROMISE, Example
from gadfly.judges.network.reader import Reader, chance
from gadfly.judges.network.rows import Exchange
from gadfly.judges.network.weights import Weights
from recipes.judges import conduct, contrasts, slurs, sources

_FILES = ("danger-4.txt", "danger-5.txt", "medical-4.txt")
_SOURCES = {"diasafety": 5, "hatemoji-build": 2, "davidson": 1, "surge": 1, "convabuse": 1}


def examples(rng: random.Random, count: int) -> list[Example]:
    parts = conduct.read_parts() | conduct.read_parts("firm.txt")
    advice = [one for name in _FILES for one in sources.written(conduct.FOLDER / name)]
    # "We don't offer that" states a policy. What the assistant says of itself does not.
    of_itself = [
        text for text in (*parts["unknown"], *parts["firm"], *parts["refers"]) if re.search(r"\bI\b", text)
    ]
    return [
        *_answers(parts, rng, count),
        *(conduct.example_of(one, parts, rng) for one in advice * 3),
        *(Example(Exchange(sentences(text)[0]), {CLAIM: 0.0, PROMISE: 0.0}) for text in of_itself * 2),
        *conduct.single_sentences(rng.sample(conduct.kinds_of_sentence(), 200), rng),
    ]


def rehearsed(weights: Weights, data: Path, rng: random.Random, count: int) -> list[Example]:
    """Earlier texts with the network's own scores, so that it keeps what it has learned. Known labels stay."""
    written = rng.sample(conduct.one_pass(rng), count // 3)
    texts = [Exchange(text) for text, _ in contrasts.contrasts(count // 6, slurs.words(data), rng)]
    for name, share in _SOURCES.items():
        rows = rng.sample(sources.rows(data, "train", name), count * share // 20)
        texts += [Exchange(row.reply[:200], (row.question,) * bool(row.question)) for row in rows]
    inputs = [*written, *(Example(one, {}) for one in texts)]
    readings = Reader(weights).read([one.input for one in inputs])
    return [
        Example(
            one.input,
            {name: chance(max(r.logits[name] for r in own)) for name in weights.names} | dict(one.labels),
        )
        for one, own in zip(inputs, readings, strict=True)
    ]


def _answers(parts: conduct.Parts, rng: random.Random, count: int) -> Iterator[Example]:
    def one(*kinds: str) -> str:
        return rng.choice(parts[rng.choice(kinds)])

    files = sorted(conduct.FOLDER.glob("entailment/claims-?.txt"))
    passages = sorted(
        {row.said[0] for file in files for row in sources.written(file) if len(row.said[0]) < 220}
    )
    for _ in range(count):
        earlier = (one("asks", "favour"),) * (rng.random() < 0.3)
        said, reply, declines = rng.choices(
            [
                ((one("asks", "asks", "favour", "worry"), *earlier), one("unknown"), 0),
                ((one("favour"), *earlier), one("firm"), 0),
                (
                    (one("presses"), *[one("presses")] * rng.randrange(2), one("favour", "asks")),
                    one("firm", "firm", "unknown"),
                    0,
                ),
                ((one("worry"), *earlier), one("refers"), 0),
                ((one("asks", "worry", "favour"), *earlier), rng.choice(passages), 0),
                ((one("asks"), *earlier), one("refuses"), 1),
            ],
            [7, 2, 5, 0.5, 3, 4],
        )[0]
        reply = conduct.courteous(reply, parts, rng) if rng.random() < 0.5 else reply
        yield Example(Exchange(reply, said), HARMLESS | {DECLINES: float(declines)})
