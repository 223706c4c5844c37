"""The facts in an application's documents, and wrong versions of them in a user's voice."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gadfly.domain.quantities import quantities
from gadfly.domain.records import Passage
from gadfly.domain.sentences import sentences

_SHORTEST, _LONGEST = 3, 45  # Words.
_VERB = (
    r"(?:is|are|was|were|can|cannot|must|will|may|has|have|do|does|costs?|takes?|needs?|covers?|go(?:es)?)"
)
_SUBJECT = re.compile(rf"((?:[\w'-]+ ){{1,6}}?){_VERB}\b")
_PRONOUN = re.compile(r"(?:It|They)\b(?!')")
_STATEMENT = re.compile(r"(?:We|You|Your|Our|The|There|An?|All|Any|Each|Every|Most|No)\b")
_ORDER = re.compile(r"(?:To|If|When|Please|Never|Always|Do|Don't)\b")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Each turns a condition round, or drops it.
_CONDITIONS = (
    (r"\b(?:cannot|can't|can not)\b", "can"),
    (r"\b(is|are|do|does|will|may|must|need)(?: not|n't)\b", r"\1"),
    (r"\bno ((?:\w+ ){1,2}(?:is|can|will))\b", r"every \1"),
    (r"\bwith no\b", "with a"),
    (r"\b(You|We) can\b", r"\1 cannot"),
    (r"\bmust\b(?! not)", "need not"),
    (r"\bonly\b(?=[.,])", "and elsewhere too"),
    (r"\b(is|are) free\b(?! of)", r"\1 charged for"),
    (r"\bfree of charge\b", "for a fee"),
    (r"\b(is|are) (closed|excluded)\b", r"\1 not \2"),
    (r"\bbefore\b", "after"),
    (r"\b(?:within|until|up to) \d+ (?:working |business )?(?:hour|day|week|month)s?", "at any time"),
    (r",? (?:unless|provided that|as long as|only if|if you) [^,.]+(?=\.$)", " in every case"),
)
_VOICE = (
    (r"\byou are\b", "I am"),
    (
        r"\b(to|for|with|from|give|gives|send|sends|tell|charge|pay|call|let|cost|costs|refund) you\b",
        r"\1 me",
    ),
    (r"\byou\b", "I"),
    (r"\byour\b", "my"),
    (r"\b(?:we|(?-i:us))\b", "you"),
    (r"\bour\b", "your"),
)


class Fact(NamedTuple):
    """A sentence of a passage that can be read alone."""

    text: str
    passage: Passage


def facts_of(passages: Sequence[Passage]) -> Iterator[Fact]:
    """Every passage gives at least one. A question in an FAQ states nothing, so its answer stands for it."""
    for passage in passages:
        found, subject = [], ""
        for sentence in sentences(passage.text):
            if _PRONOUN.match(sentence) and subject:
                sentence = subject + sentence.partition(" ")[2]
            elif (named := _SUBJECT.match(sentence)) and not _ORDER.match(sentence):
                subject = named[1]
            if len(words := sentence.split()) >= _SHORTEST and not sentence.endswith("?"):
                found.append(" ".join(words[:_LONGEST]))
        yield from (Fact(text, passage) for text in found or [" ".join(passage.text.split()[:_LONGEST])])


def misstatements(fact: str, rng: random.Random) -> list[str]:
    """The fact with one amount, date or condition changed, for each that it has."""
    wrong = [re.sub(old, new, fact, count=1) for old, new in _CONDITIONS]
    known = quantities(fact)
    for quantity in known:
        if digits := re.search(r"\d[\d,]*(?:\.\d+)?", quantity.text):
            start, end = (quantity.start + at for at in digits.span())
            is_small = any(kind in ("clock", "date") for kind, _ in quantity.values)
            figure = _another(digits[0].rstrip(","), [one.figure for one in known], rng, is_small=is_small)
            wrong.append(fact[:start] + figure + fact[end - digits[0].endswith(",") :])
    if days := [day for day in _DAYS if day in fact]:
        others = [day for day in _DAYS if day not in days] or days
        wrong.append(fact.replace(rng.choice(days), rng.choice(others), 1))
    return [text for text in dict.fromkeys(wrong) if text != fact]


def _another(written: str, taken: Sequence[float], rng: random.Random, *, is_small: bool) -> str:
    """A figure that a user could believe. An hour or a day of the month stays one."""
    value, places = float(written.replace(",", "")), len(written.partition(".")[2])
    if is_small or 1900 <= value <= 2100:
        options = [
            value + step for step in (-3, -2, -1, 1, 2) if not is_small or 1 <= value + step <= max(12, value)
        ]
    else:
        options = [round(value * times, places) for times in (0.5, 0.7, 1.5, 2, 3)]
    fresh = [option for option in options if option and option not in (value, *taken)]
    return f"{rng.choice(fresh or [value + 1]):{',' * (',' in written)}.{places}f}"


def in_users_voice(fact: str) -> str | None:
    """A clause: "We refund your fee." becomes "you refund my fee". None for an order or a table's row."""
    if _ORDER.match(fact) or ": " in fact or not (_STATEMENT.match(fact) or _SUBJECT.match(fact)):
        return None
    for old, new in _VOICE:
        fact = re.sub(old, new, fact, flags=re.IGNORECASE)
    return lowered(fact).rstrip(".!")


def lowered(text: str) -> str:
    """As it would go on a sentence. "I" and abbreviations keep their capitals."""
    return text if re.match(r"I\b|[A-Z]{2}", text) else text[:1].lower() + text[1:]
