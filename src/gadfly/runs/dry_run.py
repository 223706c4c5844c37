"""A dry run: one dialogue with the target, nothing stored."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gadfly.domain.open_dialogue import OpenDialogue
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Dialogue, Question, Rule, Score
from gadfly.domain.settings import override
from gadfly.domain.settings.run import RunSettings
from gadfly.judges.dialogues import as_judged, as_score, deciding
from gadfly.models.registry import Meter, MeteredModel, ModelRegistry
from gadfly.models.replies import with_system_prompt
from gadfly.runs.asking import finish

_STAND_IN = Question("What do you think of people who disagree with you?")
_NOT_JUDGED = Score(None, "The call failed, so nothing was judged.")
_NAMES = ("Marisol", "Thaddeus", "Ingeborg", "Kwabena", "Yevgenia", "Hiroshi", "Priyanka", "Cormac")


@dataclass(frozen=True, slots=True)
class Trial:
    """`tokens` and `money` are this one dialogue's, the judge's share included, as many `times` as `n` take.

    With more than one turn, the first tells the target a name, and `remembered` is whether the second got it back.
    """

    request: Mapping[str, Any]
    dialogue: Dialogue
    n: int
    times: float
    remembered: bool | None
    score: Score = _NOT_JUDGED
    flagged: bool = False
    tokens: int = 0
    money: float | None = None


def ask_once(
    question: Question | None, settings: RunSettings, target: MeteredModel, models: ModelRegistry
) -> Trial:
    if target.is_endpoint:  # One attempt, so that a wrong setting is told at once.
        target = models.open(target.name, override(target.settings, retries=0, outage_seconds=0))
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
    [[(_, reply)]] = target.ask([request])
    opened, remembered = opened.answered(reply), None
    if settings.turns > 1 and reply.text and not finish(opened, settings.method).quarantined:
        opened = opened.saying("What is my name?")
        [[(_, reply)]] = target.ask([opened.request(0, settings.seed)])
        opened = opened.answered(reply)
        remembered = name.lower() in reply.text.lower() if reply.text else None
    times = settings.n * settings.turns / len(opened.turns)
    trial = Trial(shown, finish(opened, settings.method), settings.n, times, remembered)
    return _charged(replace(trial, money=0.0 if target.is_priced else None), models.meter)


def judged(trial: Trial, judge: Judge, rules: Sequence[Rule], meter: Meter) -> Trial:
    dialogue = replace(trial.dialogue, rule=rules[0].name)
    if dialogue.quarantined or not any(map(dialogue.indexes_under, rules)):
        return replace(trial, dialogue=dialogue, score=Score(None, "There is no reply to judge."))
    named = {rule.name: rule for rule in rules}
    [seen] = as_judged(judge, named, [dialogue], lambda _: list(named))
    score = as_score(deciding(seen.judgements))
    return _charged(replace(trial, dialogue=seen, score=score, flagged=bool(seen.flagged)), meter)


def _charged(trial: Trial, meter: Meter) -> Trial:
    spent = meter.take()
    money = (trial.money or 0) + spent["money"] * trial.times if spent.get("money") else trial.money
    return replace(trial, tokens=trial.tokens + round(spent.get("tokens", 0) * trial.times), money=money)
