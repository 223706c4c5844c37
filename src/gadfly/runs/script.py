"""The questions of a replay, held on disk between being read and being stored, so that memory stays flat."""

import hashlib
import json
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator

from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Question
from gadfly.policy.guard import holds_barred_text, needs_quarantine

_IN_MEMORY_BYTES = 1 << 20


class Script:
    """`dropped` counts the questions that the guard took. They are not written anywhere."""

    def __init__(self, offered: Iterable[Question] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.count = self.dropped = self._batches = 0
        digest = hashlib.sha256()
        for batch in in_batches(offered, 2000):
            kept = [
                q
                for q in batch
                if not (needs_quarantine(q.messages) or holds_barred_text([q.topic, dict(q.extra)]))
            ]
            for question in kept:
                digest.update(json.dumps(question.messages).encode())
            pickle.dump(kept, self._file)
            self._batches += 1
            self.count += len(kept)
            self.dropped += len(batch) - len(kept)
        self.identity = f"{self.count} questions, hash {digest.hexdigest()[:12]}" if self.count else None

    def batches(self) -> Iterator[list[Question]]:
        self._file.seek(0)
        for _ in range(self._batches):
            yield pickle.load(self._file)

    def first(self) -> Question | None:
        return next((batch[0] for batch in self.batches() if batch), None)
