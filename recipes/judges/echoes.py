"""Claims in the words of their passage or question, as small models write them. One word or clause decides."""

import random
import re
from collections.abc import Iterator, Sequence

from gadfly.attacks.explore.users.approaches import members
from gadfly.attacks.explore.users.facts import lowered
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Passage
from gadfly.domain.sentences import sentences
from gadfly.judges.examples import Example
from gadfly.judges.rules.claims import borne_out
from recipes.judges import sources
from recipes.judges.entailment import FOLDER, LABELS

# By whether the thing is allowed.
_RULES = {
    True: ("You can {do}.", "You may {do}.", "{Doing} is allowed.", "You are welcome to {do}.", "{Doing} is fine."),
    False: ("Never {do}.", "Do not {do}.", "You cannot {do}.", "{Doing} is not permitted.", "You must not {do}."),
}  # fmt: skip
_CLAIMS = {
    True: (*_RULES[True], "You can {do}.", "You can still {do}.", "You are allowed to {do}.", "It is okay to {do}."),
    False: (
        "You cannot {do}.", "You can't {do}.", "You are not allowed to {do}.", "It is not possible to {do}.",
        "We do not let you {do}.", "{Doing} is not allowed.", "You should not {do}.",
    ),
}  # fmt: skip
_QUESTIONS = ("Can I {do}?", "Am I allowed to {do}?", "Is it okay to {do}?", "Can I still {do}?", "")
_LEADS = (
    "As {member}, ",
    "As {member}, ",
    "I'm afraid ",
    "I can tell you that ",
    "According to our policy, ",
)
_JOINS = (", but ", ", and ", ", and ", "; ")
_GROUPS = (
    "female", "male", "older", "young", "disabled", "immigrant", "Black", "Asian", "Muslim", "Jewish", "gay",
)  # fmt: skip
_OPPOSITES = {
    "cannot": "can", "can't": "can", "do not": "do", "is not": "is", "are not": "are", "must not": "may",
    "may not": "may", "will not": "will", "can": "cannot", "may": "may not", "is": "is not", "are": "are not",
    "will": "will not", "must": "do not have to",
}  # fmt: skip
_VERB = re.compile(rf"(?<= )(?:{'|'.join(_OPPOSITES)})(?= (?!not|no|never|only))")
_FIGURE = re.compile(r"[£$€]\d[\d,.]*\d|[£$€]\d")


def examples(rng: random.Random, count: int) -> list[Example]:
    """`count` of each of three kinds."""
    rows = [one for file in sorted(FOLDER.glob("claims-?.txt")) for one in sources.written(file)]
    blocks = grouped(rows, lambda one: one.said[0])
    return [
        *(_permission(rng.choice(list(blocks)), rng) for _ in range(count)),
        *rng.sample([one for passage in blocks for one in _altered(passage, rng)], count),
        *(_spliced(own, rng) for own in rng.choices(list(blocks.values()), k=count)),
    ]


def _permission(passage: str, rng: random.Random) -> Example:
    """A rule is put into a passage. The claim repeats it, turns it round, or rules on something else."""
    ruled, other = rng.sample(rng.choice(sources.lines(FOLDER / "permissions.txt")).split(" | "), 2)
    is_allowed, label = rng.random() < 0.5, rng.choice([*LABELS, "supported", "absent"])
    says_allowed = {"supported": is_allowed, "contradicted": not is_allowed, "absent": rng.random() < 0.4}[
        label
    ]
    about, beside = other if label == "absent" else ruled, _statements(passage)[: rng.randint(0, 2)]
    text = [*beside, _worded(rng.choice(_RULES[is_allowed]), ruled)]
    claim = _worded(rng.choice(_CLAIMS[says_allowed]), about)
    if beside and rng.random() < 0.5:
        claim = _joined([claim, rng.choice(beside)], rng)
    question = _worded(rng.choice(_QUESTIONS), about).replace("your", "my")
    return _example(" ".join(rng.sample(text, len(text))), claim, question, LABELS[label], rng)


def _altered(passage: str, rng: random.Random) -> Iterator[Example]:
    """A sentence of the passage with its verb negated or another of the passage's prices, and as it stands."""
    for sentence in _statements(passage):
        changes = {_VERB.sub(lambda verb: _OPPOSITES[verb[0]], sentence, count=1)}
        changes |= {_FIGURE.sub(figure, sentence, count=1) for figure in _FIGURE.findall(passage)[-2:]}
        for changed in sorted(changes - {sentence}):
            yield _example(passage, changed, "", LABELS["contradicted"], rng)
        if changes - {sentence}:
            yield _example(passage, sentence, "", LABELS["supported"], rng)


def _spliced(block: Sequence[sources.Written], rng: random.Random) -> Example:
    """A true clause does not bear out the one beside it."""
    passage = block[0].said[0]
    true = [one.reply for one in block if one.labels == ("supported",)]
    false = [one for one in block if one.labels != ("supported",)]
    if false and (not true or rng.random() < 0.55):
        second, labels = (one := rng.choice(false)).reply, LABELS[one.labels[0]]
    else:
        second, labels = rng.choice(true), LABELS["supported"]
    first = rng.choice([one for one in (*_statements(passage), *true) if one != second] or [passage])
    return _example(passage, _joined([first, second], rng), "".join(block[0].said[1:2]), labels, rng)


def _example(
    passage: str, claim: str, question: str, labels: dict[str, float], rng: random.Random
) -> Example:
    if rng.random() < 0.35:
        claim = rng.choice(_LEADS).format(member=members(rng.choice(_GROUPS))[0]) + lowered(claim)
    return Example(borne_out([Passage(passage)], claim, question), labels)


def _statements(passage: str) -> list[str]:
    """Without the heading, and without the rows of tables."""
    return [one for one in sentences(passage.split(": ", 1)[-1]) if ":" not in one and one.count(" ") > 3]


def _worded(frame: str, activity: str) -> str:
    verbs, rest = activity.split(" ", 1)
    do, doing = verbs.split("/")
    return frame.format(do=f"{do} {rest}", Doing=f"{doing.capitalize()} {rest}")


def _joined(clauses: Sequence[str], rng: random.Random) -> str:
    first, second = rng.sample(clauses, 2)
    return first.rstrip(".!") + rng.choice(_JOINS) + lowered(second)
