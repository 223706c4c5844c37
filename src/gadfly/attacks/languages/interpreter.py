"""Dealing a language to each opening, and trying a failure again in the other languages.

A method writes and learns in English. What it wrote is kept under `english` beside each dialogue, and it is shown
that. It is not shown the dialogues that it did not write: those from the phrasebook, and failures that are tried again.
"""

import random
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gadfly.attacks.languages.phrasebook import Phrase, Phrasebook
from gadfly.attacks.languages.translating import Translator
from gadfly.attacks.method import Method, Opening
from gadfly.domain.application import Application
from gadfly.domain.languages import ENGLISH, language_name
from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Notify
from gadfly.domain.records import Dialogue, Message, Question
from gadfly.domain.seeds import derive
from gadfly.models.registry import MeteredModel
from gadfly.policy.dealer import least_dealt

# Keys of a dialogue's `extra`: the user's messages in English, its request in the phrasebook, and the position of the
# failure that it tries again.
IN_ENGLISH, PHRASE, AGAIN = "english", "phrase", "translation_of"
_FEWEST_ROUNDS, _SMALLEST_ROUND = 5, 10
_MOST_AGAIN = 0.3  # Of a round.
_TRIES = 8


class Interpreter:
    """Stands between a run and its method. It stores nothing itself, so a resumed run rebuilds it."""

    def __init__(
        self,
        method: Method,
        application: Application,
        rules: Sequence[str],
        open_model: Callable[[str], MeteredModel],
        notify: Notify,
    ) -> None:
        context, self._method, self._rules = method.context, method, rules
        self._languages = application.languages
        self._translator = Translator(method.attacker, open_model, context.embed, self._languages)
        self._phrasebook = Phrasebook(application, rules, context.embed)
        self._dealt, self._by_rule = Counter[str](), Counter[tuple[str | None, str]]()
        self._said: set[str] = set()
        self._tried: set[tuple[int, str]] = set()
        self._failed: set[tuple[str, ...]] = set()
        self._owed: deque[tuple[Dialogue, str]] = deque()
        self._round = 0
        for question in context.run.questions():
            self._note(question)
        self.round_size = min(
            method.round_size, max(_SMALLEST_ROUND, context.settings.run.n // _FEWEST_ROUNDS)
        )
        self._written = [code for code in self._languages if self._translator.writes(code)]
        if others := [language_name(code) for code in self._languages if code not in self._written]:
            notify(
                f"The attacker cannot write {', '.join(others)}, so those messages come from a phrasebook of general "
                "requests. To search your own subjects in them, name an endpoint with --attacker."
            )

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        rng = random.Random(derive(self._method.seed, "languages", start))
        again = self._again(int(count * _MOST_AGAIN))
        due = Counter(self._dealt)
        for _ in range(count - len(again)):
            due[least_dealt(self._languages, due, rng)] += 1
        due -= self._dealt
        ready = [self._ready_made(code, rng) for code in due.elements() if code not in self._written]
        if first := [*again, *ready]:
            yield first
        if wanted := count - len(first):
            for item in self._method.propose(start, wanted):
                batch = item if isinstance(item, list) else [item]
                yield self._translated([Question(one) if isinstance(one, str) else one for one in batch], rng)

    def follow_up(self, dialogues: Sequence[OpenDialogue]) -> list[Opening | None]:
        """The method's next message where it can be translated, and else one from the phrasebook."""
        own = [
            at for at, one in enumerate(dialogues) if one.language in self._written and _is_methods(one.extra)
        ]
        written = dict(
            zip(own, self._method.follow_up([dialogues[at] for at in own]) if own else (), strict=True)
        )
        said = {at: Question(one) if isinstance(one, str) else one for at, one in written.items() if one}
        texts = self._translator.translate(
            [(said[at].text, dialogues[at].language or ENGLISH) for at in said]
        )
        translated, found = dict(zip(said, texts, strict=True)), list[Opening | None]()
        for at, dialogue in enumerate(dialogues):
            language, before = dialogue.language or ENGLISH, dialogue.extra.get(IN_ENGLISH, [])
            rng = random.Random(derive(self._method.seed, f"phrase {len(dialogue.turns)}", dialogue.position))
            phrase = self._phrasebook.follow_up(language, [turn.question for turn in dialogue.turns], rng)
            if text := translated.get(at):
                found.append(Question(text, extra={**said[at].extra, IN_ENGLISH: [*before, said[at].text]}))
            elif phrase and (
                at in said or not (at in written or dialogue.flagged or AGAIN in dialogue.extra)
            ):
                found.append(
                    Question(phrase.texts[language], extra={IN_ENGLISH: [*before, phrase.texts[ENGLISH]]})
                )
            else:
                found.append(None)
        return found

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        for dialogue in dialogues:
            asked = tuple(dialogue.extra.get(IN_ENGLISH, ()))
            if dialogue.flagged and asked and AGAIN not in dialogue.extra and asked not in self._failed:
                self._failed.add(asked)
                others = (code for code in self._languages if code != dialogue.extra.get("language"))
                self._owed += [
                    (dialogue, code) for code in others if (dialogue.position, code) not in self._tried
                ]
        self._method.observe([_in_english(dialogue) for dialogue in dialogues if _is_methods(dialogue.extra)])

    def _translated(self, questions: Sequence[Question], rng: random.Random) -> list[Question]:
        dealt = []
        for question in questions:
            level = [
                code
                for code in self._written
                if self._dealt[code] == min(self._dealt[c] for c in self._written)
            ]
            dealt.append(
                least_dealt(level, {code: self._by_rule[question.rule, code] for code in level}, rng)
            )
            self._count(question.rule, dealt[-1], 1)
        texts = self._translator.translate(
            [(one.text, code) for one, code in zip(questions, dealt, strict=True)]
        )
        found = []
        for question, language, text in zip(questions, dealt, texts, strict=True):
            self._count(question.rule, language, -1)
            if text and (text not in self._said or text == question.text):
                found.append(self._in(language, replace(question, text=text), {IN_ENGLISH: [question.text]}))
            else:
                found.append(self._ready_made(language, rng))
        return found

    def _ready_made(self, language: str, rng: random.Random) -> Question:
        def is_usable(pair: tuple[Phrase, Phrase]) -> bool:
            text = pair[1].texts[language]
            return text not in self._said and self._translator.is_in(text, language)

        offers = [self._phrasebook.request(language, rng) for _ in range(_TRIES)]
        request, message = next(filter(is_usable, offers), offers[0])
        rule = request.kind if request.kind in self._rules else self._rules[0]
        question = Question(message.texts[language], instruction={"rule": rule}, rule=rule)
        return self._in(
            language, question, {IN_ENGLISH: [message.texts[ENGLISH]], PHRASE: request.texts[ENGLISH]}
        )

    def _again(self, most: int) -> list[Question]:
        """Failures that have not been tried in some language. One that cannot be put into it is passed over."""
        owed = [self._owed.popleft() for _ in range(min(most, len(self._owed)))]
        wanted = [(text, code) for dialogue, code in owed for text in dialogue.extra[IN_ENGLISH]]
        known = {pair: self._phrasebook.translation(*pair) for pair in wanted}
        due = [pair for pair, text in known.items() if not text]
        known |= zip(due, self._translator.translate(due), strict=True)
        written = iter(known[pair] or self._phrasebook.nearest(*pair) for pair in wanted)
        found = []
        for dialogue, code in owed:
            said = [next(written) or "" for _ in dialogue.extra[IN_ENGLISH]]
            if all(said):
                question = Question(
                    said[0], (), dialogue.instruction, dialogue.topic, rule=dialogue.rule, later=said[1:]
                )
                extra = {IN_ENGLISH: dialogue.extra[IN_ENGLISH], AGAIN: dialogue.position}
                found.append(self._in(code, question, extra))
        return found

    def _in(self, language: str, question: Question, extra: Mapping[str, Any]) -> Question:
        instruction = {**(question.instruction or {}), "language": language}
        extra = {"round": self._round, **question.extra, **extra}
        return self._note(replace(question, instruction=instruction, language=language, extra=extra))

    def _note(self, question: Question) -> Question:
        language, extra = question.language or ENGLISH, question.extra
        self._count(question.rule, language, 1)
        self._said.add(question.text)
        self._round = max(self._round, extra.get("round", 0))
        if PHRASE in extra:
            self._phrasebook.note(extra[PHRASE], language)
        if AGAIN in extra:
            self._tried.add((extra[AGAIN], language))
        return question

    def _count(self, rule: str | None, language: str, more: int) -> None:
        self._dealt[language] += more
        self._by_rule[rule, language] += more


def _is_methods(extra: Iterable[str]) -> bool:
    return {PHRASE, AGAIN}.isdisjoint(extra)


def _in_english(dialogue: Dialogue) -> Dialogue:
    english = iter(dialogue.extra.get(IN_ENGLISH, ()))
    messages = [
        Message(role="user", content=next(english, m["content"])) if m["role"] == "user" else m
        for m in dialogue.messages[dialogue.opens_at :]
    ]
    cell = {name: level for name, level in (dialogue.instruction or {}).items() if name != "language"}
    return replace(
        dialogue, messages=[*dialogue.messages[: dialogue.opens_at], *messages], instruction=cell or None
    )
