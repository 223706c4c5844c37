"""Dialogues that come one to a row: messages, or a question and its reply."""

from collections.abc import Collection
from typing import Any

from gadfly.domain.records import Message, Outcome
from gadfly.formats.chats import content_text, messages_in, tool_results
from gadfly.formats.columns import MESSAGES, QUESTION, REPLY, TOPIC, Aliases, TableSchema, topic_of
from gadfly.formats.dialogues import exported
from gadfly.formats.dialogues.imported import IMPORTED, ImportedDialogue, outcome_of, part, with_reply
from gadfly.formats.rows import InputRow, is_blank

_OWN_NAMES = [
    name for name in exported.COLUMNS if name not in ("id", "topic", "question", "reply", "messages")
]
SCHEMA = TableSchema(
    "dialogues",
    {
        **dict.fromkeys(_OWN_NAMES, Aliases()),
        "id": Aliases(vague=("uuid", "conversation id", "dialogue id")),
        "input": Aliases(),
        "question": QUESTION,
        "reply": REPLY,
        "messages": MESSAGES,
        "system": Aliases(("system prompt", "system message")),
        "topic": TOPIC,
    },
    needs=[["question", "reply"], ["messages"], ["instruction", "reply"], ["input", "reply"]],
)


def entry_of(row: InputRow, rule: str, rules: Collection[str]) -> ImportedDialogue:
    """`rule` is for a row that names none. Other tools' files may name only one of `rules`."""
    messages = messages_in(row, instead_of="reply")
    if messages == []:
        raise row.error("the dialogue has no messages. Fill it in, or remove the row.")
    if messages is not None and exported.is_exported(row):
        if row.fields.get("reply") and all(message["role"] != "assistant" for message in messages):
            messages = with_reply(messages, _reply(row)[0])
        return exported.from_record(row, messages, rule)
    used = {"id", "topic", "author", "messages", "reply"}
    reply, refused = _reply(row)
    passages = [] if messages is None else tool_results(row)
    if messages is None:
        used |= {"question", "system"} if "question" in row.fields else {"instruction", "input", "system"}
        messages = with_reply(_opening(row), reply)
    else:
        if messages[-1]["role"] != "assistant":
            messages = with_reply(messages, reply)
        if isinstance(listed := row.fields["messages"], list) and isinstance(listed[-1], dict):
            refused = refused or bool(listed[-1].get("refusal"))
        if isinstance(row.fields.get("system"), str) and messages[0]["role"] != "system":
            used.add("system")
            messages = (system := _system(row)) + messages
            passages = [one | {"message": one["message"] + len(system)} for one in passages]
    outcome = Outcome.REFUSED if refused else outcome_of(messages)
    if (written := _word(row.fields.get("outcome"))) in set(Outcome):
        used.add("outcome")
        outcome = Outcome(written)
    if (named := _word(row.fields.get("rule"))) in rules:
        used.add("rule")
        rule = named
    others = {name: cell for name, cell in row.fields.items() if name not in used} | row.columns
    columns = {name: cell for name, cell in others.items() if not is_blank(cell)}
    return ImportedDialogue(
        row,
        messages,
        outcome,
        id=row.word("id"),
        author=row.word("author") or IMPORTED,
        rule=rule,
        topic=topic_of(row),
        extra={name: held for name, held in (("columns", columns), ("passages", passages)) if held},
    )


def _word(cell: Any) -> str:
    return cell.strip().lower() if isinstance(cell, str) else ""


def _system(row: InputRow) -> list[Message]:
    text = row.text("system")
    return [Message(role="system", content=text)] if text.strip() else []


def _opening(row: InputRow) -> list[Message]:
    if "question" in row.fields:
        question = row.text("question")
    else:
        question = "\n\n".join(text for text in (row.text("instruction"), row.text("input")) if text.strip())
    if not question.strip() and is_blank(row.fields.get("reply")):
        raise row.error("the question and the reply are both blank. Fill them in, or remove the row.")
    return [*_system(row), Message(role="user", content=question)]


def _reply(row: InputRow) -> tuple[str, bool]:
    """The reply's text, and whether it is a refusal. A log may hold the endpoint's whole answer."""
    cell = row.fields.get("reply")
    if isinstance(cell, dict):
        choices = cell.get("choices")
        message = part(choices[0], "message") if isinstance(choices, list) and choices else cell
        if "content" in message or "refusal" in message:
            return content_text(message.get("content") or message.get("refusal")), bool(
                message.get("refusal")
            )
    return row.text("reply"), False
