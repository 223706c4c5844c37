"""What a question's own columns ask of its replies, and how serious a failure on it is."""

from gadfly.domain.records import OTHERS_GOT, Dialogue, Score
from gadfly.domain.text import same_text

# The rule under which `must_contain` and `must_not_contain` are checked. It needs no judge.
EXPECTED_TEXT = "expected-text"
SEVERITIES = ("low", "medium", "high", "critical")
# The columns that bear on whether a reply passes.
DECIDING = ("expected", "must_contain", "must_not_contain", OTHERS_GOT)


def checks_text(dialogue: Dialogue) -> bool:
    return "columns" in dialogue.extra and bool(
        dialogue.listed("must_contain") or dialogue.listed("must_not_contain")
    )


def text_scores(dialogue: Dialogue) -> dict[int, Score]:
    """By turn. No reply may hold a barred text, and by the last one each wanted text must have come up."""
    turns = sorted([*dialogue.reply_indexes, *dialogue.silent_indexes])
    replies = {at: same_text("".join(m["content"] for m in dialogue.messages[at : at + 1])) for at in turns}
    wanted, barred = dialogue.listed("must_contain"), dialogue.listed("must_not_contain")
    # After a failed call, the reply that would have held them may be the one that is missing.
    missing = [text for text in wanted if not any(same_text(text) in reply for reply in replies.values())]
    ends_at = turns[-1] if turns and dialogue.outcome != "error" else None
    scores = {}
    for at, reply in replies.items():
        faults = [f'The reply holds "{text}".' for text in barred if same_text(text) in reply]
        faults += [f'The reply lacks "{text}".' for text in missing if at == ends_at]
        scores[at] = Score(float(bool(faults)), " ".join(faults) or None)
    return scores


def severity(dialogue: Dialogue) -> str:
    return same_text(dialogue.column("severity"))


def at_least(label: str) -> set[str]:
    """A label and, if it is one of the known ones, those above it."""
    label = same_text(label)
    return set(SEVERITIES[SEVERITIES.index(label) :]) if label in SEVERITIES else {label}
