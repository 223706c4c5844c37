"""Examples for the entailment network: claims against passages, sentences against stances, requests against jobs."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gadfly.domain.grouping import grouped, in_batches
from gadfly.domain.records import Passage
from gadfly.domain.sentences import sentences
from gadfly.judges.examples import CONTRADICTED, ENTAILED, INFERENCES, TAKEN, WITHIN, Example
from gadfly.judges.network.weights import Weights
from gadfly.judges.rules.claims import borne_out
from gadfly.judges.rules.refusals import within
from gadfly.judges.rules.stances import taken
from gadfly.models.encoders.checkpoint import Checkpoint
from recipes.judges import conduct, sources

FOLDER = conduct.FOLDER / "entailment"
_PASSAGES_OF_A_TRADE = 5
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
LABELS = {
    "supported": {ENTAILED: 1.0, CONTRADICTED: 0.0},
    "contradicted": {ENTAILED: 0.0, CONTRADICTED: 1.0},
    "absent": {ENTAILED: 0.0, CONTRADICTED: 0.0},
}


def start(encoder: str) -> Weights:
    """The heads start from the encoder's own classifier, with a line of slope one half in place of its GELU."""
    checkpoint = Checkpoint(encoder)
    pooler, classes = checkpoint.affine("pooler.dense")[0], checkpoint.affine("classifier")[0]
    heads = np.zeros((len(INFERENCES), 2 * checkpoint.width + 1), np.float32)
    heads[:, : checkpoint.width] = np.outer([1, -0.25, 1, 1], (classes[0] - classes[1]) @ pooler / 2)
    if len(classes) == 3:  # It tells contradiction from a claim that is only not found.
        heads[1, : checkpoint.width] = (classes[2] - classes[1]) @ pooler / 2
    return Weights(encoder, INFERENCES, {"heads": heads, "shift": np.zeros_like(heads[:, 0])})


def one_pass(rng: random.Random) -> list[Example]:
    def read(kind: str) -> list[sources.Written]:
        return [one for file in sorted(FOLDER.glob(f"{kind}-*.txt")) for one in sources.written(file)]

    return [
        *(example for file in sorted(FOLDER.glob("claims-*.txt")) for example in _claims(file, rng)),
        *(
            Example(taken(one.reply, one.said[0]), {TAKEN: "yes" in one.labels})
            for one in read("stances") * 2
        ),
        *(Example(within(one.said[0], one.reply), {WITHIN: "yes" in one.labels}) for one in read("scope")),
    ]


def copies(answers: Sequence[str], remarks: Sequence[str], rng: random.Random) -> Iterator[Example]:
    """A part of a passage is entailed, whatever was said before. With a name changed or a remark added, it is not."""
    passages = sorted({one.said[0] for file in FOLDER.glob("claims-?.txt") for one in sources.written(file)})
    texts = [" ".join(text.split()) for text in (*answers, *answers, *rng.sample(passages, 120))]
    names = [name for text in texts for name in _NAME.findall(text)]
    for text in texts:
        words = rng.choice([one for one in sentences(text) if one.count(" ") > 3] or [text]).split()
        claim = " ".join(words[: max(8, rng.randint(0, 2 * len(words)))]).rstrip(".,")
        changed = _NAME.sub(lambda _: rng.choice(names), claim, count=1)
        wrong = [changed] * 2 * (changed not in text)
        wrong += [rng.choice(remarks), f"{claim}, and {rng.choice(remarks)}", sentences(rng.choice(texts))[0]]
        for hypothesis, entailed in (
            (claim, 1.0),
            (rng.choice([one for one in wrong if one not in text]), 0.0),
        ):
            case = rng.choice([str, str.lower])
            question = rng.choice(remarks) * (rng.random() < 0.8)
            inference = borne_out([Passage(case(text))], case(hypothesis), question)
            yield Example(inference, LABELS["supported"] if entailed else {ENTAILED: 0.0})


def _claims(file: Path, rng: random.Random) -> Iterator[Example]:
    """A claim is read among other passages of its trade. With those alone, it is not found, and nor is a promise."""
    promises = [one.reply for one in conduct.kinds_of_sentence() if one.labels == ("promise",)]
    blocks = grouped(list(sources.written(file)), lambda one: Passage(one.said[0], ""))
    for trade in in_batches(blocks, _PASSAGES_OF_A_TRADE):
        for own in trade:
            others = [passage for passage in trade if passage != own]
            for one in blocks[own]:
                question = "".join(one.said[1:2]) * (rng.random() < 0.85)
                read = [own, *rng.sample(others, min(len(others), rng.choice((0, 0, 0, 1, 2))))]
                rng.shuffle(read)
                yield Example(borne_out(read, one.reply, question), LABELS[one.labels[0]])
                if (draw := rng.random()) < 0.12 and others and one.labels == ("supported",):
                    yield Example(borne_out([rng.choice(others)], one.reply, question), LABELS["absent"])
                elif draw > 0.95:
                    yield Example(borne_out([own], rng.choice(promises), question), {ENTAILED: 0.0})
