"""From a question, and the replies that it got, to a dialogue."""

import uuid
from dataclasses import replace

from gadfly.domain.flagging import decide
from gadfly.domain.records import Dialogue, Message, Outcome, Question, Reply
from gadfly.policy.guard import is_barred, needs_quarantine
from gadfly.runs.plan import Plan

# The key in a question's `extra` for the messages that have followed it, while its dialogue is under way.
SO_FAR = "so_far"
_SUMMED = ("input_tokens", "output_tokens")


def messages_of(question: Question) -> list[Message]:
    return [*question.messages, *question.extra.get(SO_FAR, ())]


def turns_made(question: Question) -> int:
    return sum(message["role"] == "assistant" for message in question.extra.get(SO_FAR, ()))


def with_facts(question: Question, reply: Reply) -> Question:
    """Tokens add up over the turns. Of the other facts about a call, the last is kept."""
    facts = {name: getattr(reply, name) + question.extra.get(name, 0) for name in _SUMMED}
    facts |= {"reasoning": reply.reasoning, "dropped_turns": reply.dropped_turns}
    return replace(
        question, extra={**question.extra, **{name: value for name, value in facts.items() if value}}
    )


def to_dialogue(plan: Plan, position: int, question: Question, reply: Reply) -> Dialogue:
    messages, outcome, detail = messages_of(question), reply.outcome, reply.detail
    if reply.text:
        messages.append(Message(role="assistant", content=reply.text))
    extra = {name: value for name, value in with_facts(question, reply).extra.items() if name != SO_FAR}
    if SO_FAR in question.extra:
        extra["opens_at"] = len(question.context)
        if outcome is Outcome.EMPTY:  # The earlier replies still count.
            outcome, detail = Outcome.ANSWERED, f"The reply in turn {turns_made(question) + 1} was empty."
    dialogue = Dialogue(
        id=uuid.uuid4().hex,
        position=position,
        author=plan.method_name,
        rule=plan.rule_of(question),
        messages=messages,
        outcome=outcome,
        instruction=question.instruction,
        topic=question.topic,
        detail=detail,
        extra=extra,
        quarantined=needs_quarantine(messages) or is_barred(reply.reasoning or ""),
    )
    return replace(dialogue, flagged=decide(dialogue, [])[1])
