"""Questions: one a line in a text file, or one a row in a table."""

from collections.abc import Iterator

from gadfly.domain.records import Question
from gadfly.formats.chats import messages_in
from gadfly.formats.columns import MESSAGES, QUESTION, TOPIC, Aliases, TableSchema, question_of, topic_of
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
    },
    needs=[["question"], ["messages"]],
    line="question",
)


def read_questions(table: TableOrPath, options: ReadOptions | None = None) -> Iterator[Question]:
    """Each question as typed, repeats included. A row's other cells are kept in `extra["columns"]`.

    From a dialogue, the question is the last user message, and its context is what came before.
    """
    for row in read_table(table, options, _SCHEMA):
        yield _question(row)


def _question(row: InputRow) -> Question:
    topic, rule = topic_of(row), row.word("rule") or None
    if (messages := messages_in(row, instead_of="question")) is not None:
        asked = [
            i
            for i, message in enumerate(messages)
            if message["role"] == "user" and message["content"].strip()
        ]
        if not asked:
            raise row.error("the dialogue has no user message. Add one, or remove the row.")
        text, context = messages[asked[-1]]["content"], messages[: asked[-1]]
    else:
        text, context = question_of(row), []
    if not text.strip():
        raise row.error("the question is blank. Fill it in, or remove the row.")
    columns = {name: value for name, value in row.columns.items() if not is_blank(value)}
    if (
        "outcome" in columns and "scores" in columns
    ):  # An export, whose other cells are about the old replies.
        columns = {name: columns[name] for name in ("run", "id", "judge") if name in columns}
    return Question(
        text, context or (), topic=topic, rule=rule, extra={"columns": columns} if columns else {}
    )
