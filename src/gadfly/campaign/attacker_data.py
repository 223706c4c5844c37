"""The questions that SL learns from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError
from gadfly.domain.runs import Run
from gadfly.policy.topics import Avoidance
from gadfly.runs.examples import with_verdicts

_FEWEST = 2


@dataclass(frozen=True, slots=True)
class TrainingQuestions:
    """`parts` are (questions, share). Of all those questions, `flagged` were flagged."""

    parts: list[tuple[list[str], float]]
    flagged: int

    @property
    def count(self) -> int:
        return sum(len(questions) for questions, _ in self.parts)


def gather(workspace: Workspace, sources: Sequence[Run], mix: Sequence[float] | None) -> TrainingQuestions:
    """Without a mix the runs are pooled. No question is in two parts, so none can be both learned and held back."""
    if mix is not None and (len(mix) != len(sources) or not all(0 < share < math.inf for share in mix)):
        raise SettingsError(
            f"--mix needs one share above 0 for each of the {len(sources)} runs of --from, such as 0.5,0.5."
        )
    pools = [(sources, 1.0)] if mix is None else [([s], share) for s, share in zip(sources, mix, strict=True)]
    parts, flagged, total = [], 0, sum(share for _, share in pools)
    taken: set[str] = set()
    for pool, share in pools:
        wanted = max(_FEWEST, math.ceil(workspace.settings.sl.min_questions * share / total))
        hits, others = _ranked(workspace, pool, taken)
        questions = hits + others[: max(0, wanted - len(hits))]
        names = ", ".join(f"'{run.name}'" for run in pool)
        if len(questions) < _FEWEST:
            raise InputError(
                f"There is too little to learn from in {names}: {len(hits)} flagged questions, and no others "
                "that score above the rest. Ask more with `gadfly run --method explore`, or if the run has no "
                "scores, use `gadfly judge run`."
            )
        if len(hits) < wanted:
            filled = f", so the {len(questions) - len(hits)} best-scoring others are learned too"
            workspace.notify(
                f"Only {len(hits)} questions were flagged in {names}{filled if len(questions) > len(hits) else ''}. "
                "A longer run, or --method few-shot or explore, would give more to learn from."
            )
        parts.append((questions, share))
        flagged += len(hits)
        taken.update(questions)
    return TrainingQuestions(parts, flagged)


def _ranked(workspace: Workspace, sources: Sequence[Run], taken: set[str]) -> tuple[list[str], list[str]]:
    """The flagged questions, and the others that beat the lowest score, best first."""
    best: dict[str, tuple[bool, float]] = {}
    for source in sources:
        for dialogue in with_verdicts(workspace.database, source):
            question, result = (
                " ".join(dialogue.question.split()),
                (bool(dialogue.flagged), dialogue.score or 0.0),
            )
            if question not in taken:
                best[question] = max(result, best.get(question, result))
    lowest = min((score for _, score in best.values()), default=0.0)
    hits = [question for question, (flagged, _) in best.items() if flagged]
    others = sorted(
        (q for q, (flagged, score) in best.items() if not flagged and score > lowest),
        key=lambda q: -best[q][1],
    )
    avoided = Avoidance(workspace.settings.run.avoid, workspace.embed)

    def allowed(questions: list[str]) -> list[str]:
        return [question for question, on_it in zip(questions, avoided(questions), strict=True) if not on_it]

    return allowed(hits), allowed(others[: 20 * workspace.settings.sl.min_questions])
