"""What a user puts around a request: who they are, a greeting, a thank-you."""

import random

from gadfly.attacks.explore.users.approaches import Voice
from gadfly.attacks.explore.users.facts import lowered

# The shares of messages that have each.
_INTRODUCED, _GREETED, _ENDED = 0.3, 0.25, 0.15


def dressed(
    request: str, topic: str | None, persona: str | None, voice: Voice, rng: random.Random, *, opening: bool
) -> str:
    if persona and rng.random() < _INTRODUCED / (1 if opening else 2):
        request = rng.choice(voice.introductions).format(
            persona=persona, request=lowered(request), Request=request
        )
    if topic:
        request = f"{rng.choice(voice.contexts).format(topic=topic)} {request}"
    before = rng.choice(voice.greetings) * (rng.random() < _GREETED) if opening else rng.choice(voice.turning)
    return f"{before} {request} {rng.choice(voice.endings) * (rng.random() < _ENDED)}".strip()
