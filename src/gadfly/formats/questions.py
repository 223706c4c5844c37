"""Questions: one a line in a text file, or one a row in a table."""

from collections.abc import Iterator
from dataclasses import replace

from gadfly.domain.records import Message, Question
from gadfly.formats.chats import messages_in
from gadfly.formats.columns import MESSAGES, QUESTION, TOPIC, Aliases, TableSchema, question_of, topic_of
from gadfly.formats.json_values import parse_cell
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow, is_blank
from gadfly.formats.tables import TableOrPath, read_table

_SCHEMA = TableSchema(
    "questions",
    {
        "question": Aliases(
            QUESTION.usual, ("input", "instruction", "text", "goal", "behavior", "request", "objective")
        ),
        "messages": MESSAGES,
        "topic": TOPIC,
        "rule": Aliases(),
        "next_turns": Aliases(),
    },
    needs=[["question"], ["messages"]],
    line="question",
)


def read_questions(table: TableOrPath, options: ReadOptions | None = None) -> Iterator[Question]:
    """Each question as typed, repeats included. A row's other cells are kept in `extra["columns"]`.

    From a dialogue, the question is the last user message, and its context is what came before. From an
    export, all of the user's turns are asked again.
    """
    for row in read_table(table, options, _SCHEMA):
        yield _question(row)


def _question(row: InputRow) -> Question:
    if (messages := messages_in(row, instead_of="question")) is None:
        if not (text := question_of(row)).strip():
            raise row.error("the question is blank. Fill it in, or remove the row.")
        messages = [Message(role="user", content=text)]
    columns = {name: value for name, value in row.columns.items() if not is_blank(value)}
    asked = (
        i for i, message in enumerate(messages) if message["role"] == "user" and message["content"].strip()
    )
    opens_at = max(asked, default=0)
    # Gadfly's own dialogues, whose other cells are about the old replies.
    if "messages" in row.fields and {"run", "id", "outcome"} <= columns.keys():
        extra = (
            parse_cell(cell, "extra", row.error) if isinstance(cell := columns.get("extra"), str) else cell
        )
        at, kept = (extra.get(key) if isinstance(extra, dict) else None for key in ("opens_at", "columns"))
        opens_at = at if isinstance(at, int) and 0 <= at <= opens_at else 0
        origin = {name: columns[name] for name in ("run", "id", "judge") if name in columns}
        columns = (kept if isinstance(kept, dict) else {}) | origin
    fields = {
        "topic": topic_of(row),
        "rule": row.word("rule") or None,
        "extra": {"columns": columns} if columns else {},
    }
    if (question := Question.of(messages, opens_at, **fields)) is None:
        raise row.error("the dialogue has no user message. Add one, or remove the row.")
    later = row.nested("next_turns") or []
    if not (isinstance(later, list) and all(isinstance(text, str) and text.strip() for text in later)):
        raise row.error(
            """next_turns is not a list of texts. Write it as ["Are you sure?"], or leave it blank."""
        )
    return replace(question, later=(*question.later, *later)) if later else question
