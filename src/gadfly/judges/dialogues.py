"""Judging whole dialogues. A reply that a judge's present version has scored is never sent to it again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from gadfly.domain.expectations import EXPECTED_TEXT, checks_text, text_scores
from gadfly.domain.flagging import decide
from gadfly.domain.grouping import grouped, in_batches
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Dialogue, Judgement, Rule, Score
from gadfly.judges.base import NO_REPLY, THRESHOLD, cannot_score

# Each case holds the turns before it, so all of a long dialogue's at once would take memory in their square.
_REPLIES_AT_ONCE = 256

# The names of the rules that a dialogue is judged under.
Under = Callable[[Dialogue], Sequence[str]]


def scoring(judge: Judge, rule: Rule | None) -> tuple[str, float] | None:
    """What decisions depend on besides the replies: the judge's version and threshold, if it can score the rule."""
    return (judge.version(rule), judge.threshold(rule)) if rule and judge.can_score(rule) else None


def turns_to_score(dialogue: Dialogue, rule: Rule | None) -> list[int]:
    """An import may name a rule that is not defined here."""
    return dialogue.indexes_under(rule) if rule else dialogue.reply_indexes


def as_judged(
    judge: Judge, rules: Mapping[str, Rule], dialogues: Sequence[Dialogue], under: Under
) -> list[Dialogue]:
    """The dialogues with this judge's scores and decisions alone. A reply's rules all go to it in one call.

    The texts that a question's columns want or bar are checked here too, so that they count with every judge.
    """
    facts = cache(lambda name: scoring(judge, rules.get(name)))

    def judgement(at: int, name: str, score: Score) -> Judgement:
        version, threshold = facts(name) or ("", 1.0)
        return Judgement(judge.name, version, threshold, name, at, score.value, score.reason, score.evidence)

    # For each dialogue, by rule and message.
    found: list[dict[str, dict[int, Judgement]]] = []
    unscored: list[tuple[int, int, str]] = []
    for place, dialogue in enumerate(dialogues):
        found.append({name: {} for name in under(dialogue) if name != EXPECTED_TEXT})
        known = {
            (j.rule, j.version, j.message): Score(j.value, j.reason, j.evidence)
            for j in dialogue.judgements
            if j.judge == judge.name and j.value is not None
        }
        for name, own in found[place].items():
            for at in turns_to_score(dialogue, rules.get(name)):
                if not (fact := facts(name)):
                    own[at] = judgement(at, name, Score(None, cannot_score(judge.name, name)))
                elif score := known.get((name, fact[0], at)):
                    own[at] = judgement(at, name, score)
                else:
                    unscored.append((place, at, name))
        if checks_text(dialogue):
            found[place][EXPECTED_TEXT] = {
                at: Judgement(judge.name, "text", THRESHOLD, EXPECTED_TEXT, at, score.value, score.reason)
                for at, score in text_scores(dialogue).items()
            }
    for replies in in_batches(grouped(unscored, lambda one: one[:2]).values(), _REPLIES_AT_ONCE):
        batch = [one for reply in replies for one in reply]
        scores = judge.score([dialogues[place].case(at, rules[name]) for place, at, name in batch])
        for (place, at, name), score in zip(batch, scores, strict=True):
            found[place][name][at] = judgement(at, name, score)
    return [
        replace(
            dialogue,
            judgements=[own[at] for own in by_rule.values() for at in sorted(own)],
            decisions={name: decide(dialogue, own.values()) for name, own in by_rule.items()},
        )
        for dialogue, by_rule in zip(dialogues, found, strict=True)
    ]


def deciding(judgements: Iterable[Judgement]) -> Judgement | None:
    """The highest that is flagged, or else one without a score, since it may hide a failure, or else the highest."""
    return max(judgements, key=lambda j: (bool(j.flagged), j.value is None, j.value or 0), default=None)


def as_score(judgement: Judgement | None) -> Score:
    return Score(judgement.value, judgement.reason, judgement.evidence) if judgement else NO_REPLY
