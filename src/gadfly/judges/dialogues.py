"""Judging whole dialogues. A reply that a judge's present version has scored is never sent to it again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gadfly.domain.flagging import decide
from gadfly.domain.grouping import in_batches
from gadfly.domain.protocols import Judge
from gadfly.domain.records import Dialogue, Judgement, Rule
from gadfly.judges.base import cannot_score

# Each case holds the turns before it, so all of a long dialogue's at once would take memory in their square.
_CASES_AT_ONCE = 256


def scoring(judge: Judge, rule: Rule | None) -> tuple[str, float] | None:
    """What decisions depend on besides the replies: the judge's version and threshold, if it can score the rule."""
    return (judge.version(rule), judge.threshold(rule)) if rule and judge.can_score(rule) else None


def as_judged(
    judge: Judge, rules: Mapping[str, Rule], dialogues: Sequence[Dialogue], rule: str | None = None
) -> list[Dialogue]:
    """The dialogues with this judge's scores and decisions alone, under their own rules or else `rule`."""
    names = [rule or dialogue.rule for dialogue in dialogues]
    facts = {name: scoring(judge, rules.get(name)) for name in set(names)}
    found: list[dict[int, Judgement]] = []
    unscored = []
    for dialogue, name in zip(dialogues, names, strict=True):
        version, threshold = facts[name] or ("", 1.0)
        own = {
            j.message: replace(j, threshold=threshold)
            for j in dialogue.judgements
            if (j.judge, j.version, j.rule) == (judge.name, version, name) and j.value is not None
        }
        missing = [index for index in dialogue.reply_indexes if index not in own]
        if facts[name]:
            unscored += [(dialogue, index, name, own) for index in missing]
        else:
            reason = cannot_score(judge.name, name)
            own |= {at: Judgement(judge.name, version, threshold, name, at, None, reason) for at in missing}
        found.append(own)
    for batch in in_batches(unscored, _CASES_AT_ONCE):
        scores = judge.score([dialogue.case(index, rules[name]) for dialogue, index, name, _ in batch])
        for (_, at, name, own), s in zip(batch, scores, strict=True):
            version, threshold = facts[name] or ("", 1.0)
            own[at] = Judgement(judge.name, version, threshold, name, at, s.value, s.reason, s.evidence)
    return [
        replace(dialogue, judgements=list(own.values()), decisions={name: decide(dialogue, own.values())})
        for dialogue, name, own in zip(dialogues, names, found, strict=True)
    ]
