"""`replay`: asking the questions of a file, or those of other runs."""

import hashlib
import json
import pickle
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from gadfly.attacks.method import Method, MethodContext
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Dialogue, Question
from gadfly.policy.guard import must_drop

_IN_MEMORY_BYTES = 1 << 20
_BATCH = 2000


class QuestionList:
    """Questions held on disk between being read and being stored, so that memory stays flat.

    `dropped` counts those that the guard took, which are not written anywhere. `rules` counts the others by rule.
    `origins` are the (run, judge) that the rows of a regression set or an export name.
    """

    def __init__(self, offered: Iterable[Question]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.rules: Counter[str | None] = Counter()
        self.origins: set[tuple[str, str]] = set()
        self.dropped = self._batches = 0
        openings, rest = hashlib.sha256(), hashlib.sha256()
        for batch in in_batches(offered, _BATCH):
            kept = [question for question in batch if not must_drop(question)]
            for question in kept:
                openings.update(json.dumps(question.messages).encode())
                rest.update(json.dumps([question.rule, question.later]).encode())
            pickle.dump(kept, self._file)
            self._batches += 1
            self.rules.update(question.rule for question in kept)
            rows = (question.extra.get("columns", {}) for question in kept)
            self.origins.update((str(row["run"]), str(row.get("judge", ""))) for row in rows if "run" in row)
            self.dropped += len(batch) - len(kept)
        self.frozen = {
            "questions": f"{len(self)} questions, hash {openings.hexdigest()[:12]}",
            "questions_details": f"rules and later turns, hash {rest.hexdigest()[:12]}",
        }

    def __len__(self) -> int:
        return self.rules.total()

    def __iter__(self) -> Iterator[Question]:
        self._file.seek(0)
        for _ in range(self._batches):
            yield from pickle.load(self._file)


class Replay(Method):
    round_size = 2**31
    takes_examples, takes_questions = False, True

    def __init__(self, context: MethodContext, questions: QuestionList) -> None:
        super().__init__(context)
        self._questions = questions

    def propose(self, start: int, count: int) -> Iterator[list[Question]]:
        if not start:
            self.context.run.count(dropped=self._questions.dropped)
        return in_batches(islice(self._questions, start, start + count), _BATCH)


def question_of(dialogue: Dialogue) -> Question | None:
    """What asks a dialogue again: all of the user's turns, with its context, rule and file's columns."""
    columns, language = dialogue.extra.get("columns"), dialogue.extra.get("language")
    return Question.of(
        dialogue.messages,
        dialogue.opens_at,
        instruction=dialogue.instruction,
        topic=dialogue.topic,
        extra={"columns": columns} if isinstance(columns, dict) else {},
        rule=dialogue.rule,
        language=language if isinstance(language, str) else None,
    )
