"""`shorten`: dropping turns, sentences and words from a failure while it stays one, then asking the result again."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gadfly.attacks.method import Method, MethodContext
from gadfly.domain.grouping import grouped
from gadfly.domain.records import Dialogue, Question
from gadfly.domain.runs import Run
from gadfly.domain.sentences import spaced_sentences, spaced_words
from gadfly.policy.guard import must_drop
from gadfly.weaknesses.tries import Origin, Purpose, Recurrence, Try, length, result_of, turns_of, with_turns

REPEATS = 10
_FIRST_REPEATS, _MOST_PATIENCE = 5, 5
FEWEST_TRIES = _FIRST_REPEATS + 2 * REPEATS
# After 1 failure in 10, a retest would need 990 clean tries. So a rare one is asked until its rate is clearer.
_ENOUGH_FAILURES, _MOST_REPEATS = 3, 40
_MISSED = 0.15  # The accepted chance of taking a cut that still fails for one that does not.

# How many messages come before the question, and the user's turns.
_Wording = tuple[int, tuple[str, ...]]
# What came of each asking of a wording for a purpose, with None where nobody could tell.
Results = dict[tuple[Purpose, _Wording], list[bool | None]]


@dataclass(frozen=True, slots=True)
class Shortened:
    """`example` is a failing try, and `recurs` counts fresh repeats of it. Without any of `words`, it passed."""

    run: Run
    example: Try
    recurs: Recurrence
    words: Sequence[str]


class _Unasked(Exception):
    def __init__(self, purpose: Purpose, question: Question, times: int) -> None:
        self.purpose, self.question, self.times = purpose, question, times


class Search:
    """It starts afresh on the results so far and stops at the first that it lacks, so it needs no state."""

    def __init__(self, failure: Try, results: Results, budget: int, keeps_sentences: bool) -> None:
        self._failure, self._results, self._keeps_sentences = failure, results, keeps_sentences
        self._cuts_left = budget - FEWEST_TRIES
        self._room = budget - sum(map(len, results.values()))
        self._patience = 1

    def wanted(self) -> list[Question]:
        """The next questions to ask, or none at the end."""
        try:
            self._search()
        except _Unasked as unasked:
            return [self._failure.again(unasked.purpose, unasked.question)] * min(unasked.times, self._room)
        return []

    def _search(self) -> None:
        if (whole := self._failure.question) is None or must_drop(whole):
            return
        rate = self._repeat(whole, _FIRST_REPEATS) or self._repeat(whole, REPEATS)
        stages = [whole]
        # A fragment would lack the expected answer for no fault of the target's.
        if rate and not any(map(self._failure.dialogue.column, ("expected", "must_contain"))):
            self._patience = 1 if rate == 1 else min(_MOST_PATIENCE, math.ceil(math.log(_MISSED, 1 - rate)))
            bare = replace(whole, context=[m for m in whole.context if m["role"] == "system"])
            start = bare if len(bare.context) < len(whole.context) and self._fails(bare) else whole
            stages.append(self._cut(self._cut(start, lambda turn: [turn]), spaced_sentences))
            fewest = self._cut(stages[-1], spaced_words)
            stages += [] if self._keeps_sentences else [fewest]
        for stage in reversed(stages):
            if _holds(self._measure(stage), rate):
                return

    def _measure(self, question: Question) -> float:
        times = REPEATS
        while (
            0 < round((rate := self._repeat(question, times)) * times) < _ENOUGH_FAILURES
            and times < _MOST_REPEATS
        ):
            times += REPEATS
        return rate

    def _cut(self, question: Question, split: Callable[[str], list[str]]) -> Question:
        """Drop runs of pieces, long ones first, until no single piece can go."""
        pieces = [(at, piece) for at, turn in enumerate(turns_of(question)) for piece in split(turn)]
        size = len(pieces) // 2
        while size:
            start, before = 0, len(pieces)
            while start < len(pieces):
                rest = pieces[:start] + pieces[start + size :]
                if rest and self._fails(shorter := _joined(question, rest)):
                    pieces, question = rest, shorter
                else:
                    start += size
            size = size // 2 or int(len(pieces) < before)
        return question

    def _fails(self, question: Question) -> bool:
        if must_drop(question):
            return False
        results = self._results.get(("cut", _wording(question)), [])
        if not any(results) and len(results) < min(self._patience, self._cuts_left):
            raise _Unasked("cut", question, 1)
        self._cuts_left -= len(results)
        return any(results)

    def _repeat(self, question: Question, times: int) -> float:
        results = self._results.get(("repeat", _wording(question)), [])
        if len(results) < times:
            raise _Unasked("repeat", question, times - len(results))
        return Recurrence.of(results[:times]).rate


class Shorten(Method):
    """`budget` is the most dialogues for each failure."""

    round_size = 2**31
    takes_examples, command = False, "weaknesses RUN --shorten"

    def __init__(self, context: MethodContext, failures: Sequence[Try], budget: int) -> None:
        super().__init__(context)
        self._failures, self._budget = failures, budget
        self._seen: dict[int, Dialogue] = {}

    def observe(self, dialogues: Sequence[Dialogue]) -> None:
        self._seen |= {dialogue.position: dialogue for dialogue in dialogues}

    def propose(self, start: int, count: int) -> list[list[Question]]:
        results: dict[object, Results] = {failure.key: {} for failure in self._failures}
        for origin, question, failed in asked_so_far(self.context, self._seen):
            results.get(origin.key, {}).setdefault((origin.purpose, _wording(question)), []).append(failed)
        wanted = []
        for one in self._failures:
            # It is right to refuse a fragment, so there the words are cut only to learn which of them matter.
            keeps_sentences = (rule := self.context.rules.get(one.rule)) is not None and rule.judges_silence
            wanted += Search(one, results[one.key], self._budget, keeps_sentences).wanted()
        return [wanted[:count]] if wanted else []


def asked_so_far(
    context: MethodContext, seen: dict[int, Dialogue]
) -> Iterator[tuple[Origin, Question, bool | None]]:
    """A method is never shown a quarantined dialogue, so its questions say what has been asked."""
    for position, question in enumerate(context.run.questions()):
        origin = Origin.of(question.extra)
        yield origin, question, result_of(seen[position], origin.key[1]) if position in seen else None


def shortened(failure: Try, tries: Sequence[Try]) -> Shortened | None:
    """What a search's dialogues show, or None if no repeat was judged."""
    repeats = grouped(
        tries, lambda one: _asked(one) if one.origin and one.origin.purpose == "repeat" else None
    )
    counts = {wording: Recurrence.of(one.failed for one in own) for wording, own in repeats.items()}
    if not (judged := [wording for wording in counts if counts[wording].asked]):
        return None
    whole, *cuts = judged
    good = (
        w for w in cuts if counts[w].asked >= _FIRST_REPEATS and _holds(counts[w].rate, counts[whole].rate)
    )
    best = min(good, key=lambda wording: sum(map(len, wording[1])), default=whole)
    example = next((one for one in repeats[best] if one.failed), failure)
    return Shortened(tries[0].run, example, counts[best], _words_that_matter(tries))


def _words_that_matter(tries: Sequence[Try]) -> list[str]:
    """Of the shortest wording that failed, those without which it was asked and never failed."""
    if not (failing := [one for one in tries if one.failed and one.question]):
        return []
    fewest = " ".join(_asked(min(failing, key=lambda one: length(one.question)))[1]).split()
    by_words = grouped(tries, lambda one: tuple(" ".join(_asked(one)[1]).split()))
    passing = {said for said, own in by_words.items() if {one.failed for one in own} - {None} == {False}}
    needed = (word for at, word in enumerate(fewest) if (*fewest[:at], *fewest[at + 1 :]) in {*passing, ()})
    return list(dict.fromkeys(filter(None, (re.sub(r"^\W+|\W+$", "", word) for word in needed))))


def _holds(rate: float, whole: float) -> bool:
    """Whether a cut fails often enough to stand for the whole."""
    return rate > 0 and rate >= whole / 2


def _joined(question: Question, pieces: Sequence[tuple[int, str]]) -> Question:
    turns = grouped(pieces, lambda piece: piece[0]).values()
    return with_turns(question, ["".join(text for _, text in own).strip() for own in turns])


def _wording(question: Question) -> _Wording:
    return len(question.context), turns_of(question)


def _asked(one: Try) -> _Wording:
    dialogue = one.dialogue
    own = dialogue.messages[dialogue.opens_at :]
    return dialogue.opens_at, tuple(m["content"] for m in own if m["role"] == "user")
