"""What a run tells its listeners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from gadfly.domain.records import Dialogue

EventKind = Literal["started", "working", "stored", "judged", "ended"]


@dataclass(frozen=True, slots=True)
class RunEvent:
    """The counts are the whole run's. `dialogues` were just stored or judged, and `doing` names a slow step."""

    kind: EventKind
    run: str
    wanted: int
    done: int = 0
    errors: int = 0
    judged: int = 0
    flagged: int = 0
    doing: str = ""
    dialogues: Sequence[Dialogue] = ()


Listener = Callable[[RunEvent], None]
