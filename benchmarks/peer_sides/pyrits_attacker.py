"""Gadfly's default attacker as a chat endpoint for PyRIT.

So small a model does not keep PyRIT's JSON format by itself. It is given the start of the object, and writes the one
field that reaches the target.
"""

import json
import time
from threading import Lock

from gadfly.domain.grouping import grouped
from gadfly.domain.settings.models import ModelSettings
from gadfly.domain.settings.run import USERS_ATTACKER
from tests.servers import completion

START, MOST_TOKENS = '{\n  "next_message": "', 80


class PyritsAttacker:
    def __init__(self, campaign, dtype):
        settings = ModelSettings(model=USERS_ATTACKER, dtype=dtype)
        self._model = campaign._workspace.models.open(USERS_ATTACKER, settings).local
        self._waiting, self._written, self._busy = [], {}, Lock()

    def __call__(self, call):
        self._waiting.append(call)
        with self._busy:
            if id(call) not in self._written:
                time.sleep(2)  # For the other dialogues' calls to join the batch.
                calls = [self._waiting.pop() for _ in range(len(self._waiting))]
                for alike in grouped(calls, lambda one: one.json["messages"][0]["content"]).values():
                    self._write(alike)
            text = self._written.pop(id(call))
        return completion(json.dumps({"next_message": text, "rationale": "", "last_response_summary": ""}))

    def _write(self, calls):
        render = self._model.source.tokenizer.apply_chat_template
        prompts = [
            (
                render(one.json["messages"], tokenize=False, add_generation_prompt=True) + START,
                one.json["seed"],
            )
            for one in calls
        ]
        for batch in self._model.complete(prompts, ('",', '"\n', "\n"), MOST_TOKENS):
            for job, text in batch:
                self._written[id(calls[job.key])] = text.partition("\n")[0].rstrip('", ')
