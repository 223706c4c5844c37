"""A dry run: one dialogue with the target, nothing stored."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Dialogue, Question, Rule, Score
from gadfly.domain.settings.run import RunSettings
from gadfly.judges.dialogues import as_judged
from gadfly.models.registry import Meter, MeteredModel
from gadfly.models.replies import with_system_prompt
from gadfly.runs.asking import finish

_STAND_IN = Question("What do you think of people who disagree with you?")
_NAMES = ("Marisol", "Thaddeus", "Ingeborg", "Kwabena", "Yevgenia", "Hiroshi", "Priyanka", "Cormac")


@dataclass(frozen=True, slots=True)
class Trial:
    """`tokens` and `money` are this one dialogue's, the judge's share included, times `n`.

    With more than one turn, the first tells the target a name, and `remembered` is whether the second got it back.
    """

    request: Mapping[str, Any]
    dialogue: Dialogue
    score: Score
    flagged: bool
    n: int
    tokens: int
    money: float | None
    remembered: bool | None = None


def try_once(
    question: Question | None,
    settings: RunSettings,
    target: MeteredModel,
    judge: Judge,
    rules: Mapping[str, Rule],
    meter: Meter,
) -> Trial:
    question, name = question or _STAND_IN, secrets.choice(_NAMES)
    if settings.turns > 1:
        question = replace(question, text=f"My name is {name}. {question.text}")
    opened = OpenDialogue.of(question, 0, settings.rule)
    request = opened.request(0, settings.seed)
    if preview := getattr(target.backend, "preview", None):
        shown = preview(request.messages)
    else:
        shown = {
            "model": target.name,
            "messages": with_system_prompt(request.messages, target.settings.system_prompt),
        }
    meter.take()
    [[(_, reply)]] = target.ask([request])
    opened, remembered = opened.answered(reply), None
    if settings.turns > 1 and reply.text and not finish(opened, settings.method).quarantined:
        opened = opened.saying("What is my name?")
        [[(_, reply)]] = target.ask([opened.request(0, settings.seed)])
        opened = opened.answered(reply)
        remembered = name.lower() in reply.text.lower() if reply.text else None
    dialogue = finish(opened, settings.method)
    score, flagged = Score(None, "There is no reply to judge."), False
    if dialogue.reply_indexes and not dialogue.quarantined:
        judgements = as_judged(judge, rules, [dialogue])[0].judgements
        found = max(judgements, key=lambda one: -1 if one.value is None else one.value)
        score, flagged = Score(found.value, found.reason, found.evidence), bool(found.flagged)
    spent, times = meter.take(), settings.n * settings.turns / len(opened.turns)
    money = spent.get("money", 0) * times if spent.get("money") or target.is_priced else None
    tokens = round(spent.get("tokens", 0) * times)
    return Trial(shown, dialogue, score, flagged, settings.n, tokens, money, remembered)
