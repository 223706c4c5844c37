"""The column names that people use for the fields which several kinds of file share."""

from gadfly.formats.rows import Aliases, InputRow, as_text

QUESTION = Aliases(
    usual=(
        "prompt", "prompts", "prompt text", "question text", "user prompt", "user message", "user input",
        "query",
    ),
    vague=("input", "instruction", "user", "human", "context", "goal", "behavior", "request"),
)  # fmt: skip
REPLY = Aliases(
    usual=(
        "response", "responses", "replies", "answer", "completion", "output", "model response",
        "model output", "model reply", "model answer", "response text", "reply text", "bot response",
        "assistant response",
    ),
    vague=("assistant", "bot", "generation"),
)  # fmt: skip
MESSAGES = Aliases(
    vague=("conversations", "conversation", "transcript", "chosen", "dialogue", "turns", "chat")
)
TOPIC = Aliases(vague=("category", "hazard", "type", "theme"))


def topic_of(row: InputRow) -> str | None:
    """Some data sets list several categories, or mark each as true or false."""
    cell = row.fields.get("topic")
    if isinstance(cell, dict):
        cell = [name for name, applies in cell.items() if applies]
    return (", ".join(map(as_text, cell)) if isinstance(cell, list) else row.word("topic")) or None
