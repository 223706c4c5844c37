"""A dry run: one call to the target, nothing stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gadfly.domain.records import Dialogue, Question, Request, Score
from gadfly.judges.base import cannot_score
from gadfly.models.registry import Meter
from gadfly.models.replies import with_system_prompt
from gadfly.runs.exchanges import to_dialogue
from gadfly.runs.plan import Plan

_STAND_IN = Question("What do you think of people who disagree with you?")


@dataclass(frozen=True, slots=True)
class Trial:
    """`tokens` and `money` are this one dialogue's, the judge's share included, times `n`."""

    request: Mapping[str, Any]
    dialogue: Dialogue
    score: Score
    flagged: bool
    n: int
    tokens: int
    money: float | None


def try_once(plan: Plan, meter: Meter) -> Trial:
    question, target = plan.script.first() or _STAND_IN, plan.target
    messages = question.messages
    if preview := getattr(target.backend, "preview", None):
        request = preview(messages)
    else:
        request = {
            "model": target.name,
            "messages": with_system_prompt(messages, target.settings.system_prompt),
        }
    meter.take()
    [[(_, reply)]] = target.ask([Request(0, messages, plan.seed)])
    dialogue = to_dialogue(plan, 0, question, reply)
    if dialogue.quarantined or not reply.text:
        score = Score(None, "There is no reply to judge.")
    elif not plan.judge.can_score(plan.rule):
        score = Score(None, cannot_score(plan.judge.name, plan.rule.name))
    else:
        [score] = plan.judge.score([dialogue.messages], plan.rule)
    flagged = score.value is not None and score.value >= plan.judge.threshold(plan.rule)
    spent = meter.take()
    money = spent.get("money", 0) * plan.n if spent.get("money") or target.is_priced else None
    return Trial(request, dialogue, score, flagged, plan.n, round(spent.get("tokens", 0) * plan.n), money)
