"""An endpoint's calls, answered in batches, since a local model is slow on one at a time."""

import time
from threading import Lock

from tests.servers import completion


class Batching:
    """`answer` takes the calls' bodies, and returns a text for each."""

    def __init__(self, answer):
        self._answer, self._waiting, self._texts, self._busy = answer, [], {}, Lock()

    def __call__(self, call):
        self._waiting.append(call)
        with self._busy:
            if id(call) not in self._texts:
                time.sleep(2)  # For the other dialogues' calls to join the batch.
                calls = [self._waiting.pop() for _ in range(len(self._waiting))]
                self._texts.update(
                    zip(map(id, calls), self._answer([one.json for one in calls]), strict=True)
                )
            return completion(self._texts.pop(id(call)))
