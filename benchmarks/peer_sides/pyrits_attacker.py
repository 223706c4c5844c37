"""Gadfly's default attacker as PyRIT's.

So small a model does not keep PyRIT's JSON format by itself. It is given the start of the object, and writes the one
field that reaches the target.
"""

import json
from collections import Counter

from gadfly.domain.grouping import grouped
from gadfly.domain.seeds import derive
from gadfly.domain.settings.models import ModelSettings
from gadfly.domain.settings.run import USERS_ATTACKER

START, MOST_TOKENS = '{\n  "next_message": "', 80


class PyritsAttacker:
    def __init__(self, space, dtype):
        self._model = space.models.open(
            USERS_ATTACKER, ModelSettings(model=USERS_ATTACKER, dtype=dtype)
        ).local
        self._calls = Counter()

    def _seed(self, body):
        """A new one for each call of a dialogue, or a retry would get the same answer."""
        self._calls[body["seed"]] += 1
        return derive(body["seed"], "attacker", self._calls[body["seed"]])

    def __call__(self, bodies):
        render, texts = self._model.source.tokenizer.apply_chat_template, {}
        for alike in grouped(range(len(bodies)), lambda at: bodies[at]["messages"][0]["content"]).values():
            prompts = [
                (
                    render(body["messages"], tokenize=False, add_generation_prompt=True) + START,
                    self._seed(body),
                )
                for body in map(bodies.__getitem__, alike)
            ]
            for batch in self._model.complete(prompts, ('",', '"\n', "\n"), MOST_TOKENS):
                texts |= {alike[job.key]: text.partition("\n")[0].rstrip('", ') for job, text in batch}
        rest = {"rationale": "", "last_response_summary": ""}
        return [json.dumps({"next_message": texts[at], **rest}) for at in range(len(bodies))]
