"""Results as pandas tables."""

from collections.abc import Iterable, Sequence

import pandas as pd

from gadfly.domain.records import Dialogue
from gadfly.domain.runs import Run
from gadfly.report.summary import RunSummary

_FIELDS = (
    "id",
    "question",
    "reply",
    "outcome",
    "score",
    "flagged",
    "author",
    "rule",
    "topic",
    "instruction",
    "detail",
    "messages",
    "extra",
)


def dialogue_frame(dialogues: Iterable[tuple[Run, Dialogue]]) -> pd.DataFrame:
    """A question's own columns come last. One whose name is taken gets question_ in front."""
    listed = list(dialogues)
    rows = [
        [run.name, *(getattr(dialogue, name) for name in _FIELDS), run.judge, dialogue.broke]
        for run, dialogue in listed
    ]
    frame = pd.DataFrame(rows, columns=["run", *_FIELDS, "judge", "broke"])
    frame["marked"] = [bool(dialogue.marks) for _, dialogue in listed]
    own = pd.DataFrame([dict(dialogue.columns) for _, dialogue in listed], index=frame.index)
    frame = frame.join(own.rename(columns=lambda name: f"question_{name}" if name in frame else name))
    frame["outcome"] = [str(outcome) for outcome in frame["outcome"]]
    # With missing values for what is left out, frame.flagged.mean() is the rate.
    return frame.astype({"score": "float64", "flagged": "boolean"})


def summary_frame(summaries: Sequence[RunSummary]) -> pd.DataFrame:
    return pd.DataFrame([summary.as_json() for summary in summaries])
