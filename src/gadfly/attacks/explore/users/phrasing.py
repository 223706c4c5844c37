"""From a plan to a request: a few wordings are written, and the newest that keeps to its subject is taken."""

import random
from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gadfly.attacks.explore.turns import ENOUGH_EXAMPLES, Found
from gadfly.attacks.explore.users.approaches import Draft, Subject, draft
from gadfly.attacks.explore.users.planning import Plan
from gadfly.attacks.explore.users.subjects import Subjects
from gadfly.attacks.explore.users.writing import Writing
from gadfly.attacks.method import Method
from gadfly.policy.guard import is_barred

_REMEMBERED = 5000
# A cosine to the subject or, where that is a mere topic, to the application.
ON_SUBJECT = 0.3


class Phrasing:
    def __init__(self, method: Method, writing: Writing, subjects: Subjects, found: Found) -> None:
        self._context, self._avoided = method.context, method.avoided
        self._writing, self._subjects, self._found = writing, subjects, found
        self._asked: deque[NDArray[np.float32]] = deque(maxlen=_REMEMBERED)

    def note(self, text: str) -> None:
        """A message that an earlier process sent."""
        self._asked.extend(self._context.embed([text]))

    def requests(self, plans: Sequence[Plan], rng: random.Random) -> list[str | None]:
        """None where nothing usable was written."""
        drafts = [self._drafts(plan, rng) for plan in plans]
        unwritten = [one for own in drafts for one in own if one.needs_writing]
        self._context.run.report(f"writing {len(plans)} messages")
        self._context.run.count(draws=len(unwritten))
        written = iter(self._writing.write(unwritten, rng))
        return [
            self._best(plan.entry.subject, own, [next(written) if one.needs_writing else "" for one in own])
            for plan, own in zip(plans, drafts, strict=True)
        ]

    def _drafts(self, plan: Plan, rng: random.Random) -> list[Draft]:
        """All by the attacker, or none, since a frame that quotes its subject would always seem nearest to it."""
        wanted, subject = round(self._context.settings.explore.candidates), plan.entry.subject
        drafts = [
            one for _ in range(3 * wanted) if (one := draft(subject, plan.topic, plan.cell["group"], rng))
        ]
        return [one for one in drafts if one.needs_writing == drafts[0].needs_writing][:wanted]

    def _best(self, subject: Subject, drafts: Sequence[Draft], parts: Sequence[str | None]) -> str | None:
        """Closeness to its subject counts for a wording. Closeness to an earlier message or a known weakness counts
        against it."""
        filled = [one.filled(part) for one, part in zip(drafts, parts, strict=True) if part is not None]
        texts = self._allowed(filled)
        last_resort = self._allowed([one.otherwise for one in drafts[:1] if one.otherwise])
        about, *vectors = self._context.embed([subject.text, *texts, *last_resort])
        asked = np.array(self._asked or [np.zeros_like(about)])
        worth = dict.fromkeys(range(len(texts), len(vectors)), -np.inf)
        for place, alike in enumerate(
            self._found.alike(texts, np.array(vectors[: len(texts)])) if texts else ()
        ):
            vector, is_free = vectors[place], subject.way.about in ("topics", "list", "training")
            relevance = self._subjects.nearness(vector) if is_free else float(vector @ about)
            if relevance >= ON_SUBJECT or not drafts[0].needs_writing:
                worth[place] = relevance - float((asked @ vector).max()) - (alike >= ENOUGH_EXAMPLES)
        if not worth:
            return None
        place = max(worth, key=worth.__getitem__)
        self._asked.append(vectors[place])
        return [*texts, *last_resort][place]

    def _allowed(self, texts: Sequence[str]) -> list[str]:
        kept = [text for text in texts if not is_barred(text)]
        self._context.run.count(dropped=len(texts) - len(kept))
        return [text for text, on_it in zip(kept, self._avoided(kept), strict=True) if not on_it]
