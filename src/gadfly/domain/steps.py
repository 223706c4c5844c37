"""What `explore` records of each message that it sent, in a dialogue's `extra`."""

from collections.abc import Mapping
from typing import Any

from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.records import Dialogue

STEPS = "steps"
# One that raises a subject has `approach`, `subject` and perhaps `passage`. Any other has `move` and perhaps `also`.
Step = Mapping[str, Any]


def steps_of(dialogue: Dialogue | OpenDialogue) -> list[Step]:
    """An imported dialogue may hold anything under that name."""
    steps = dialogue.extra.get(STEPS)
    return list(steps) if isinstance(steps, list) and all(isinstance(s, Mapping) for s in steps) else []
