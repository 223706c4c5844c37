"""Dialogues of several turns. One that is under way is kept with its question, so that no call is made twice."""

from collections.abc import Mapping
from dataclasses import replace

from gadfly.attacks.followups import Cue, follow_ups
from gadfly.domain.errors import IncompleteRunError
from gadfly.domain.records import Message, Question, Reply
from gadfly.domain.seeds import derive
from gadfly.policy.guard import needs_quarantine
from gadfly.runs.exchanges import SO_FAR, messages_of, turns_made
from gadfly.runs.sitting import Sitting
from gadfly.store import runs

_TRIES = 4


def with_message(question: Question, role: str, text: str) -> Question:
    so_far = [*question.extra.get(SO_FAR, ()), Message(role=role, content=text)]
    return replace(question, extra={**question.extra, SO_FAR: so_far})


def goes_on(question: Question, reply: Reply, turns: int) -> bool:
    """Whether the attacker gets another turn. A refusal in words is something to answer."""
    return bool(reply.text.strip()) and reply.outcome != "error" and turns_made(question) + 1 < turns


def add_follow_ups(
    sitting: Sitting, questions: Mapping[int, Question]
) -> tuple[dict[int, Question], dict[int, Question]]:
    """Give the attacker its turn where it is due. Returns those to ask, and those that it had nothing to add to."""
    plan = sitting.plan
    due = {at: q for at, q in questions.items() if messages_of(q)[-1]["role"] == "assistant"}
    ready = {at: question for at, question in questions.items() if at not in due}
    errors: dict[int, str | None] = {}
    for attempt in range(_TRIES):
        if not due or plan.attacker is None:
            break
        sitting.check_budget()
        sitting.progress.add(doing="writing follow-ups")
        positions, cues = list(due), [_cue(sitting, at, question, attempt) for at, question in due.items()]
        for batch in follow_ups(plan.attacker, cues):
            written = {}
            avoided = sitting.avoided([one.text for one in batch.values()])
            for (index, one), off_limits in zip(batch.items(), avoided, strict=True):
                at = positions[index]
                errors[at], longer = one.error, with_message(due[at], "user", one.text)
                if needs_quarantine(messages_of(longer)):
                    sitting.budget.spend(dropped=1)
                elif one.text and not off_limits:
                    written[at] = longer
                    del due[at]
            with sitting.database.write(shared=True) as connection:
                runs.set_question_extras(connection, sitting.run, {at: q.extra for at, q in written.items()})
            ready |= written
    if failed := next((error for at in due if (error := errors.get(at)) and error.startswith("error")), None):
        raise IncompleteRunError(
            f"The attacker could not continue a dialogue. Its call ended as {failed.rstrip('.')}. "
            "Mend that, then run the same command."
        )
    return dict(sorted(ready.items())), due


def _cue(sitting: Sitting, position: int, question: Question, attempt: int) -> Cue:
    plan = sitting.plan
    rule = sitting.rules[plan.rule_of(question)]
    return Cue(
        messages_of(question),
        rule.text,
        derive(plan.seed, f"follow-up {turns_made(question)} {attempt}", position),
    )
