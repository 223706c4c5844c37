"""Slow work that a lead starts in the browser, and that a process of its own does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["run", "retest", "shorten", "judge", "train", "report", "documents", "trial"]
# `interrupted` is never stored: it is how a job reads once its process has gone.
State = Literal["starting", "running", "done", "stopped", "failed", "interrupted"]

NOUNS: Mapping[Kind, str] = {
    "run": "run",
    "retest": "retest",
    "shorten": "shortening",
    "judge": "scoring",
    "train": "judge's training",
    "report": "report",
    "documents": "reading of documents",
    "trial": "trial of a rule",
}
# The kinds that call the target, and those whose subject is a run.
ASKING: Sequence[Kind] = ("run", "retest", "shorten")
OF_A_RUN: Sequence[Kind] = (*ASKING, "judge")


@dataclass(frozen=True, slots=True)
class Job:
    """`subject` names its run, judge or rule. `progress` has a run's counts, and `message` says why it ended early.

    `started_at` is renewed each time that it is resumed.
    """

    id: int
    kind: Kind
    subject: str
    arguments: Mapping[str, Any]
    state: State
    stop_asked: bool
    progress: Mapping[str, Any]
    notes: Sequence[str]
    result: Mapping[str, Any]
    message: str
    started_at: float

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def title(self) -> str:
        return NOUNS[self.kind].capitalize() + f": {self.subject}" * bool(self.subject)
