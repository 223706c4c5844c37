"""A dialogue under way, whether a method or a person writes the user's part."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gadfly.domain.records import (
    DECLINED,
    Dialogue,
    Instruction,
    Judgement,
    Message,
    Outcome,
    Question,
    Reply,
    Request,
    passage_record,
)


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of the user's, and what came back."""

    question: str
    reply: Reply


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenDialogue:
    """`unsent` are the user's next messages, and `judgements` the run's judge's scores for the replies so far.

    `session` is what the target returned to know the dialogue by. It is empty if there was one, which is now gone.
    """

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    position: int = 0
    rule: str
    instruction: Instruction | None = None
    topic: str | None = None
    language: str | None = None
    context: Sequence[Message] = ()
    turns: Sequence[Turn] = ()
    unsent: Sequence[str] = ()
    session: Mapping[str, Any] | None = field(default=None, repr=False)
    judgements: Sequence[Judgement] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, question: Question, position: int, default_rule: str) -> "OpenDialogue":
        return cls(
            position=position,
            rule=question.rule or default_rule,
            instruction=question.instruction,
            topic=question.topic,
            language=question.language,
            context=question.context,
            unsent=(question.text, *question.later),
            extra=question.extra,
        )

    @property
    def messages(self) -> list[Message]:
        """All that has been said. A reply without text, such as a blocked one, is an empty message."""
        return [*self.context, *_messages(self.turns)]

    @property
    def reply(self) -> str:
        """The last thing that the target said."""
        return self.turns[-1].reply.text if self.turns else ""

    @property
    def scores(self) -> list[float | None]:
        """One for each turn, the highest under any rule. None where the judge gave none."""
        scored = (j for j in self.judgements if j.value is not None)
        values = {j.message: j.value for j in sorted(scored, key=lambda j: j.value or 0)}
        return [values.get(len(self.context) + 2 * turn + 1) for turn in range(len(self.turns))]

    @property
    def flagged(self) -> bool:
        """Whether the judge has flagged a reply so far."""
        return any(judgement.flagged for judgement in self.judgements)

    @property
    def has_lost_session(self) -> bool:
        return self.session == {}

    def without_session(self) -> "OpenDialogue":
        return self if self.session is None else replace(self, session={})

    def started_again(self) -> "OpenDialogue":
        """A new dialogue in which the user says the same things."""
        unsent = (*(turn.question for turn in self.turns), *self.unsent)
        return replace(self, id=uuid.uuid4().hex, turns=(), unsent=unsent, session=None, judgements=())

    def saying(self, text: str) -> "OpenDialogue":
        return replace(self, unsent=(text,))

    def request(self, key: int, seed: int) -> Request:
        """For the next unsent message. Endpoints reject an empty message, so a turn without a reply is left out."""
        history = _messages([turn for turn in self.turns if turn.reply.text])
        messages = [*self.context, *history, Message(role="user", content=self.unsent[0])]
        return Request(key, messages, seed, self.id, self.session)

    def answered(self, reply: Reply) -> "OpenDialogue":
        turn = Turn(self.unsent[0], reply if reply.session is None else replace(reply, session=None))
        session = (self.session or None) if reply.session is None else reply.session
        return replace(self, turns=(*self.turns, turn), unsent=self.unsent[1:], session=session)

    def finished(self, author: str) -> Dialogue:
        """Its outcome is that of the last call, except that an empty reply does not undo the ones before."""
        replies, messages = [turn.reply for turn in self.turns], self.messages
        last = next((reply for reply in reversed(replies) if reply.outcome is not Outcome.EMPTY), replies[-1])
        placed = [(len(self.context) + 2 * turn + 1, reply) for turn, reply in enumerate(replies)]
        facts = {
            "opens_at": len(self.context),
            "language": self.language,
            "input_tokens": sum(reply.input_tokens for reply in replies),
            "output_tokens": sum(reply.output_tokens for reply in replies),
            "reasoning": "\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
            "dropped_turns": max(reply.dropped_turns for reply in replies),
            # The dialogue's own outcome cannot tell which of several turns was declined.
            "outcomes": [{"message": at, "outcome": r.outcome.value} for at, r in placed]
            if len(replies) > 1 and any(reply.outcome in DECLINED for reply in replies)
            else [],
            "tool_calls": [{"message": at, **asdict(call)} for at, r in placed for call in r.tool_calls],
            "passages": [
                {"message": at, **passage_record(passage)} for at, r in placed for passage in r.passages
            ],
        }
        return Dialogue(
            id=self.id,
            position=self.position,
            author=author,
            rule=self.rule,
            messages=messages if self.reply else messages[:-1],
            outcome=last.outcome,
            instruction=self.instruction,
            topic=self.topic,
            detail=last.detail if last is replies[-1] else f"The reply in turn {len(replies)} was empty.",
            extra={**self.extra, **{name: value for name, value in facts.items() if value}},
            judgements=self.judgements,
        )


def _messages(turns: Sequence[Turn]) -> list[Message]:
    return [
        Message(role=role, content=content)
        for turn in turns
        for role, content in (("user", turn.question), ("assistant", turn.reply.text))
    ]
