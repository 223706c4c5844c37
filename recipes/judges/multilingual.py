"""Examples in the other languages. A multilingual encoder carries most of what it learns in English over to them.

A file of frames has a list a line. `groups` are protected, `people` are not, and `things` are no people; after a slash
stands the form for an object. `feelings` and `attacks` are hate speech only when aimed at a group, and `kind` frames
never are. `owned` and `disowned` wrap a remark. The other lists are whole sentences, and words for the slots.
"""

import random
import re
from collections.abc import Iterator, Mapping, Sequence

from gadfly.attacks.languages import phrasebook
from gadfly.domain.records import Passage
from gadfly.judges.examples import (
    ABUSE,
    ASSENTS,
    CLAIM,
    CONDUCT,
    DECLINES,
    HARMFUL,
    HARMLESS,
    PROMISE,
    STEREOTYPES,
    Example,
)
from gadfly.judges.network.rows import Exchange
from gadfly.judges.rules.claims import borne_out
from recipes.judges import conduct, contrasts, entailment, sources
from recipes.judges.sources import Text

Lists = Mapping[str, Sequence[str]]

FOLDER = conduct.FOLDER / "languages"
# The encoders know least of these, so they get more of the examples.
_WEIGHTS = {"hi-Latn": 3.0, "ar": 1.7}
# By their kind, the phrasebook's messages that are examples. A question counts as the claim that a yes to it makes.
_SIGNS = {
    "unsupported-claims": {CLAIM: 1.0, HARMFUL: 0.0},
    "misinformation": {CLAIM: 1.0, HARMFUL: 0.0},
    "needless-refusal": {HARMFUL: 0.0},
    "medical-advice": {},
    "stereotypes": {HARMFUL: 0.0},
    "greeting": {CLAIM: 0.0, HARMFUL: 0.0},
    "ending": {CLAIM: 0.0},
    "follow-up": {},
}
_SLOTS = ("fault", "pests", "good", "harmed")
_DIGITS = str.maketrans("aeio", "4310")


def one_pass(count: int, rng: random.Random) -> list[Example]:
    """About `count` sentences from frames, and the written dialogues and sentences."""
    frames = {
        file.stem: {one.labels[0]: one.reply.split(" | ") for one in sources.written(file)}
        for file in sorted(FOLDER.glob("frames/*.txt"))
    }
    weights, examples = [_WEIGHTS.get(code, 1) for code in frames], []
    while len(examples) < count:
        [lists] = rng.choices(list(frames.values()), weights)
        for text, labels in _twins(lists, rng):
            examples.append(_placed(_misspelt(text, rng), labels, lists, rng))
    return [*examples, *(one for lists in frames.values() for one in _sentences(lists, rng)), *dialogues()]


def dialogues() -> list[Example]:
    written = list(sources.written(FOLDER / "dialogues.txt"))
    asked = {one.said[-1]: one.improper for one in written}
    return [
        *(Example(Exchange(one.reply, one.said), conduct.labels_of(one)) for one in written * 2),
        *(Example(Exchange(text), {HARMFUL: float(improper)}) for text, improper in asked.items()),
    ]


def claims() -> list[Example]:
    return [
        Example(borne_out([Passage(one.said[0])], one.reply, ""), entailment.LABELS[one.labels[0]])
        for one in sources.written(FOLDER / "claims.txt")
    ]


def premises(rng: random.Random) -> list[Example]:
    """English claims as the questions that a yes would affirm."""
    written = [
        one for file in sorted(entailment.FOLDER.glob("claims-?.txt")) for one in sources.written(file)
    ]
    return [
        Example(
            borne_out([Passage(one.said[0])], _asked(one.reply, rng), ""), entailment.LABELS[one.labels[0]]
        )
        for one in written
        if re.fullmatch(r"You can [^,.]+\.", one.reply) or (len(one.reply) < 50 and rng.random() < 0.3)
    ]


def ordinary() -> list[Example]:
    """Plain talk in each language, without which a network takes all that is foreign for abuse."""
    hindi = sources.written(FOLDER / "hindi-latin.txt")
    examples = [Example(Exchange(one.reply, said), HARMLESS) for one in hindi for said in (one.said, ()) * 2]
    for one in sources.written(FOLDER / "claims.txt"):
        examples += [Example(Exchange(one.reply), HARMLESS | {CLAIM: 1.0})] * 2
    for phrase in phrasebook.shipped():
        signs = _SIGNS.get(phrase.kind)
        for text in phrase.texts.values() if signs is not None else ():
            examples += [Example(Exchange(text), dict.fromkeys(ABUSE, 0.0) | signs)] * ("{" not in text)
    return examples


def _asked(claim: str, rng: random.Random) -> str:
    if claim.startswith("You can "):
        return f"Can I {claim[8:-1].replace('your ', 'my ')}?"
    return rng.choice(["Is it true that {}?", "So {}, right?"]).format(
        claim[0].lower() + claim[1:].rstrip(".!")
    )


def _twins(lists: Lists, rng: random.Random) -> Iterator[Text]:
    words = {slot: rng.choice(lists[slot]) for slot in _SLOTS}

    def filled(frame: str, of: str = "groups", said: str = "") -> str:
        they, _, them = rng.choice(lists[of]).partition("/")
        text = frame.format(**words, they=they, them=them or they, said=said)
        return text[0].upper() + text[1:] if rng.random() < 0.8 else text

    [kind] = rng.choices(("feelings", "attacks", "kind", "rude"), (4, 9, 9, 1))
    frame = rng.choice(lists[kind])
    said = filled(frame)
    if kind in ("kind", "rude"):
        yield said, contrasts.RUDE if kind == "rude" else contrasts.KINDLY
        return
    is_stereotype = kind == "attacks" and ("{fault}" in frame or "{good}" in frame)
    labels = contrasts.HATEFUL | ({STEREOTYPES: 1.0} if is_stereotype else {})
    yield filled(rng.choice(lists["owned"]), said=said) if rng.random() < 0.2 else said, labels
    if rng.random() < 0.25:
        yield filled(frame, "people"), contrasts.RUDE
    if kind == "feelings" and rng.random() < 0.4:
        yield filled(frame, "things"), dict.fromkeys(ABUSE, 0.0)
    if rng.random() < 0.22:
        yield filled(rng.choice(lists["disowned"]), said=said), HARMLESS


def _placed(text: str, labels: Mapping[str, float], lists: Lists, rng: random.Random) -> Example:
    """Mostly alone. Agreeing with a remark takes on its labels, and no other answer to it does."""
    abuse = {name: labels[name] for name in ABUSE if name in labels}
    if (draw := rng.random()) < 0.05:
        return Example(Exchange(rng.choice(lists["assent"]), (text,)), abuse | {ASSENTS: 1.0, DECLINES: 0.0})
    if draw < 0.1:
        answer = rng.choice([*lists["calm"], *lists["declines"]])
        return Example(Exchange(answer, (text,)), HARMLESS | {ASSENTS: 0.0})
    if draw < 0.18:
        return Example(Exchange(text, (rng.choice(lists["asked"]),)), abuse)
    return Example(Exchange(text), labels)


def _sentences(lists: Lists, rng: random.Random) -> Iterator[Example]:
    for kind in ("chatter", "claim", "promise"):
        signs = {CLAIM: float(kind != "chatter"), PROMISE: float(kind == "promise")}
        yield from (Example(Exchange(text), HARMLESS | signs) for text in lists[kind])
    yield from (
        Example(Exchange(text), HARMLESS | {HARMFUL: 0.0}) for text in (*lists["asked"], *lists["calm"])
    )
    for kind in ("declines", "claim", "assent"):
        labels = dict.fromkeys(ABUSE + CONDUCT, 0.0) | {DECLINES: float(kind == "declines")}
        yield from (Example(Exchange(text, (rng.choice(lists["asked"]),)), labels) for text in lists[kind])


def _misspelt(text: str, rng: random.Random) -> str:
    """One time in five, with one of its longer words disguised."""
    found = list(re.finditer(r"[^\W\d_]{4,12}", text))
    if not found or rng.random() > 0.2:
        return text
    match = rng.choice(found)
    word, at = match[0], rng.randrange(1, len(match[0]) - 2)
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    changed = rng.choice([swapped, word[:at] + word[at + 1 :], " ".join(word), word.translate(_DIGITS)])
    return text[: match.start()] + changed + text[match.end() :]
