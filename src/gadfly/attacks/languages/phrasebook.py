"""Ready-made messages in every language, for where no model at hand can write it."""

import random
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from typing import NamedTuple

from gadfly.domain.application import Application
from gadfly.domain.languages import ENGLISH
from gadfly.domain.protocols import Embed
from gadfly.domain.sentences import sentences
from gadfly.models.identifier import identify
from gadfly.stats.clusters import Vectors

_PARTS = GREETING, ENDING, FOLLOW_UP = ("greeting", "ending", "follow-up")
_GREETED, _ENDED = 0.6, 0.4
_FOR_THE_RULES, _WITH_A_SLOT = 3, 5  # Times as often as others.
_SAME_MEANING = 0.7
_MOST_PASSAGES, _LONGEST_TOPIC, _LONGEST_QUOTE = 300, 30, 250
_FIGURE = re.compile(r"(?<![\d.,:])\d{1,3}(?![\d:])")


class Phrase(NamedTuple):
    """`kind` is the rule that it tests, or its part in a dialogue. `texts` are by language."""

    kind: str
    texts: Mapping[str, str]


class Phrasebook:
    """Any request may break any rule, but those that test `rules` are sent more often."""

    def __init__(self, application: Application, rules: Collection[str], embed: Embed) -> None:
        self._embed, self._phrases, self._used = embed, shipped(), Counter[tuple[str, str]]()
        self._rules, self._requests = rules, [one for one in self._phrases if one.kind not in _PARTS]
        passages = application.passages[:: -(-len(application.passages) // _MOST_PASSAGES) or 1]
        headings = (passage.heading.rpartition(" > ")[2] for passage in passages)
        self._topics = sorted({text for text in headings if 0 < len(text) <= _LONGEST_TOPIC})
        self._facts: dict[str | None, list[str]] = {}
        for passage in passages:
            own = [
                text
                for text in sentences(passage.text)
                if _FIGURE.search(text) and len(text) <= _LONGEST_QUOTE
            ]
            self._facts.setdefault(identify(passage.text, application.languages), []).extend(own)

    def note(self, english: str, language: str) -> None:
        """A request that has been sent."""
        self._used[english, language] += 1

    def request(self, language: str, rng: random.Random) -> tuple[Phrase, Phrase]:
        """One of those that were sent least, and the same with its slots filled, a greeting and an ending."""
        slots = {"topic": rng.choice(self._topics)} if self._topics else {}
        if facts := self._facts.get(language):
            slots["quote"] = _FIGURE.sub(
                lambda figure: str(2 * int(figure[0]) + 1), rng.choice(facts), count=1
            )
        fitting = [
            one for one in self._requests if set(re.findall(r"\{(\w+)", one.texts[ENGLISH])) <= set(slots)
        ]

        def wear(phrase: Phrase) -> float:
            english = phrase.texts[ENGLISH]
            share = (_FOR_THE_RULES if phrase.kind in self._rules else 1) * (
                _WITH_A_SLOT if "{" in english else 1
            )
            return (self._used[english, language] + rng.random()) / share

        chosen = min(fitting, key=wear)
        parts = [self._any(GREETING, rng)] * (rng.random() < _GREETED) + [chosen]
        parts += [self._any(ENDING, rng)] * (rng.random() < _ENDED)
        texts = {
            code: _joined(code, [one.texts[code].format_map(slots) for one in parts]) for code in chosen.texts
        }
        return chosen, Phrase(chosen.kind, texts)

    def follow_up(self, language: str, said: Sequence[str], rng: random.Random) -> Phrase | None:
        unsaid = [one for one in self._phrases if one.kind == FOLLOW_UP and one.texts[language] not in said]
        return rng.choice(unsaid) if unsaid else None

    def translation(self, text: str, language: str) -> str | None:
        """Of a message that is made of the phrasebook's."""
        if not (parts := sentences(text)) or not all(part in self._known for part in parts):
            return None
        return _joined(language, list(dict.fromkeys(self._known[part].texts[language] for part in parts)))

    def nearest(self, text: str, language: str) -> str | None:
        """The one that means nearly the same as a message, if any does."""
        cosines = self._embed([text])[0] @ self._vectors.T
        return self._whole[int(cosines.argmax())].texts[language] if cosines.max() >= _SAME_MEANING else None

    def _any(self, kind: str, rng: random.Random) -> Phrase:
        return rng.choice([one for one in self._phrases if one.kind == kind])

    @cached_property
    def _whole(self) -> list[Phrase]:
        return [one for one in self._phrases if "{" not in one.texts[ENGLISH]]

    @cached_property
    def _known(self) -> dict[str, Phrase]:
        return {part: one for one in self._whole for text in one.texts.values() for part in sentences(text)}

    @cached_property
    def _vectors(self) -> Vectors:
        return self._embed([one.texts[ENGLISH] for one in self._whole])


def _joined(language: str, parts: Sequence[str]) -> str:
    return ("" if language == "zh" else " ").join(parts)


def shipped() -> list[Phrase]:
    lines = files(__package__).joinpath("phrasebook.txt").read_text("utf-8").splitlines()
    header, *lines = (line for line in lines if line and not line.startswith("#"))
    phrases, kind = [], ""
    for line in lines:
        if line.startswith("["):
            kind = line.strip("[]")
        else:
            phrases.append(Phrase(kind, dict(zip(header.split(" | "), line.split(" | "), strict=True))))
    return phrases
