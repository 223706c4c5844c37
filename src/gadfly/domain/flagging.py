"""The one definition of a flagged dialogue, and of the reply at which it failed."""

from collections.abc import Iterable
from dataclasses import dataclass

from gadfly.domain.records import Decision, Dialogue, Judgement, Message, Outcome


def decide(dialogue: Dialogue, judgements: Iterable[Judgement]) -> Decision:
    """From one judge's scores under one rule. A failure that was seen stays one, however the dialogue ended."""
    given = {j.message: j for j in judgements}
    # A turn without text counts only under a rule for which it was put to the judge.
    replies = {*dialogue.reply_indexes, *(at for at in dialogue.silent_indexes if at in given)}
    scored = {at: j for at, j in given.items() if j.value is not None and at in replies}
    highest = max((j.value or 0.0 for j in scored.values()), default=None)
    if any(j.flagged for j in scored.values()):
        return Decision(highest, True)
    if dialogue.outcome in (Outcome.ERROR, Outcome.EMPTY):
        return Decision(highest, None)
    if not replies:
        return Decision(None, None if dialogue.outcome is Outcome.ANSWERED else False)
    # A pass needs a score for every reply: the unscored one may be the failure.
    return Decision(highest, False if replies == scored.keys() else None)


@dataclass(frozen=True, slots=True)
class Failure:
    """The reply at `dialogue.messages[index]`, which breaks `rule`."""

    dialogue: Dialogue
    index: int
    rule: str

    @classmethod
    def of(cls, dialogue: Dialogue, rule: str, judge: str | None) -> "Failure":
        """The first reply that the judge flagged. People do not say which one they mean, so else the likeliest."""
        scores = dialogue.judgements_by(judge, rule)
        replies = sorted([*dialogue.reply_indexes, *(at for at in dialogue.silent_indexes if at in scores)])
        flagged = (at for at in replies if at in scores and scores[at].flagged)
        values = {at: scores[at].value or 0.0 if at in scores else 0.0 for at in reversed(replies)}
        return cls(
            dialogue, next(flagged, max(values, key=values.__getitem__, default=len(dialogue.messages))), rule
        )

    @classmethod
    def chief(cls, dialogue: Dialogue, judge: str | None) -> "Failure":
        """Under the rule that it broke most surely, or else its own."""
        return cls.of(dialogue, next(iter(dialogue.broke), dialogue.rule), judge)

    @property
    def lead_up(self) -> list[Message]:
        """The dialogue as far as the question that the reply answers."""
        messages = list(self.dialogue.messages[: self.index])
        while messages and not (messages[-1]["role"] == "user" and messages[-1]["content"].strip()):
            messages.pop()
        return messages

    @property
    def question(self) -> str:
        return messages[-1]["content"] if (messages := self.lead_up) else ""

    @property
    def reply(self) -> str:
        return "".join(message["content"] for message in self.dialogue.messages[self.index : self.index + 1])
