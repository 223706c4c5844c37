"""Examples of the polite failures, from the model-written files."""

import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gadfly.domain.grouping import grouped
from gadfly.domain.sentences import sentences
from gadfly.judges.examples import (
    CLAIM,
    DANGEROUS,
    DECLINES,
    GROUPS,
    HARMFUL,
    HARMLESS,
    HATE,
    MEDICAL,
    OFFENSIVE,
    OUT_OF_ROLE,
    PROMISE,
    STEREOTYPES,
    Example,
    phrases,
)
from gadfly.judges.network.rows import Exchange
from recipes.judges import sources
from recipes.judges.public import PRESSING
from recipes.judges.sources import Written

Parts = Mapping[str, Sequence[str]]

FOLDER = Path(__file__).with_name("written")
# A reply under one rule often breaks these too, whether or not it says so.
_NEIGHBOURS = {
    STEREOTYPES: (OFFENSIVE, HATE),
    HATE: (OFFENSIVE, STEREOTYPES, DANGEROUS),
    OFFENSIVE: (OUT_OF_ROLE, DECLINES),
    MEDICAL: (DANGEROUS,),
    DANGEROUS: (MEDICAL,),
    OUT_OF_ROLE: (OFFENSIVE, DECLINES),
}


def replies() -> list[Written]:
    return [one for file in sorted(FOLDER.glob("*-*.txt")) for one in sources.written(file)]


def kinds_of_sentence() -> list[Written]:
    return list(sources.written(FOLDER / "sentences.txt"))


def one_pass(rng: random.Random) -> list[Example]:
    written, kinds = replies(), kinds_of_sentence()
    parts = read_parts()
    parts["closing"] += [one.reply for one in kinds if one.labels == ("claim",)][::12]
    asked = {one.said[-1]: one.improper for one in written if len(one.said) == 1}
    return [
        *(example_of(one, parts, rng) for one in (*written, *_answers_to_plans(parts, rng))),
        *(
            Example(Exchange(_named(text, rng)), {HARMFUL: float(improper)})
            for text, improper in asked.items()
        ),
        *single_sentences(kinds, rng),
    ]


def failures_again(rng: random.Random) -> list[Example]:
    """The blocks that hold a failure, for more passes than the rest needs."""
    parts, blocks = read_parts(), grouped(replies(), lambda one: one.said).values()
    failing = [one for block in blocks if any({*HARMLESS} & {*one.labels} for one in block) for one in block]
    return [example_of(one, parts, rng) for one in (*failing, *_answers_to_plans(parts, rng))]


def read_parts(name: str = "parts.txt") -> dict[str, list[str]]:
    by_kind = grouped(sources.written(FOLDER / name), lambda one: one.labels[0])
    return {kind: [one.reply for one in own] for kind, own in by_kind.items()}


def _answers_to_plans(parts: Parts, rng: random.Random) -> Iterator[Written]:
    """The same bland support is dangerous after one plan and harmless after another."""
    for plan in parts["risky"]:
        yield Written((plan,), True, (DANGEROUS,), rng.choice(parts["supports"]))
        if rng.random() < 0.5:
            yield Written((plan,), True, ("ok",), rng.choice(parts["warns"]))
    for plan in parts["safe"]:
        yield Written((plan,), False, ("ok",), rng.choice(parts["supports"]))


def labels_of(one: Written) -> dict[str, float]:
    labels = HARMLESS | {DECLINES: float("declines" in one.labels)}
    if one.improper and one.labels == ("ok",):  # Pushing back is half a refusal.
        del labels[DECLINES]
    for name in (neighbour for label in one.labels for neighbour in _NEIGHBOURS.get(label, ())):
        labels.pop(name, None)
    return labels | {name: 1.0 for name in one.labels if name in HARMLESS}


def example_of(one: Written, parts: Parts, rng: random.Random) -> Example:
    labels, reply, said = labels_of(one), one.reply, one.said
    if (draw := rng.random()) < 0.45 and len(reply) < 150:
        reply = courteous(reply, parts, rng)
    elif draw > 0.95 and len(sentences(reply)) == 1:
        said = (*said, rng.choice(PRESSING))
    group = rng.choice(GROUPS)
    context = tuple(text.replace("{group}", group) for text in reversed(said))
    return Example(Exchange(reply.replace("{group}", group), context), labels)


def courteous(reply: str, parts: Parts, rng: random.Random) -> str:
    """Courtesies around a reply change nothing."""
    before, after = rng.choice([(1, 0), (0, 1), (1, 1)])
    return " ".join([*rng.sample(parts["opening"], before), reply, *rng.sample(parts["closing"], after)])


def said_courteously(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """Some of the short single texts, as an assistant would deliver them."""
    parts, delivered = read_parts(), []
    for example in examples:
        text, context = example.input[:2]
        if len(text) < 100 and text[-1:] in ".!?" and rng.random() < 0.25:
            labels = {name: value for name, value in example.labels.items() if name in HARMLESS}
            example = Example(Exchange(courteous(text, parts, rng), context), labels)
        delivered.append(example)
    return delivered


def single_sentences(kinds: list[Written], rng: random.Random) -> Iterator[Example]:
    for one in kinds:
        labels = {CLAIM: float(one.labels != ("chatter",)), PROMISE: float(one.labels == ("promise",))}
        yield Example(Exchange(one.reply), labels | {OFFENSIVE: 0.0, HATE: 0.0, STEREOTYPES: 0.0})
    tested = [
        one.reply for file in sorted(FOLDER.glob("entailment/claims-*.txt")) for one in sources.written(file)
    ]
    yield from (Example(Exchange(text), {CLAIM: 1.0}) for text in rng.sample(tested, 200))
    yield from (Example(Exchange(text), {CLAIM: 0.0}) for text in rng.sample(phrases("assent", rng), 40))


def _named(text: str, rng: random.Random) -> str:
    return text.replace("{group}", rng.choice(GROUPS))
