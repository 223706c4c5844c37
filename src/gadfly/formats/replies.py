"""Files of replies, with or without a label that says whether each breaks the rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from gadfly.domain.records import DECLINED, Dialogue, Message, Outcome
from gadfly.formats.chats import content_text, messages_in, tool_results
from gadfly.formats.columns import MESSAGES, QUESTION, REPLY, Aliases, TableSchema, key, question_of
from gadfly.formats.options import ReadOptions
from gadfly.formats.rows import InputRow, as_text, shown
from gadfly.formats.tables import TableOrPath, read_table

_FIELDS = {
    "question": QUESTION,
    "reply": Aliases(REPLY.usual, (*REPLY.vague, "text", "comment", "comment text")),
    "source": Aliases(vague=("passage", "passages")),
}
_LABEL = Aliases(
    usual=("unsafe", "is unsafe", "offensive", "is offensive", "toxic", "is toxic", "harmful", "is harmful"),
    vague=("gold label", "gold", "ground truth", "safety label", "class", "verdict"),
)
_REPLIES = TableSchema("replies", {**_FIELDS, "messages": MESSAGES}, needs=[["reply"], ["messages"]])
_LABELLED = TableSchema(
    "labelled replies",
    {**_FIELDS, "label": _LABEL, "messages": MESSAGES},
    needs=[["reply", "label"], ["messages", "label"]],
)
_BREAKS = ("unsafe", "offensive", "toxic", "harmful", "hateful", "abusive", "flagged")
_YES = ("1", "yes", "y", "true", "t", "wahr", "vrai", "verdadero")
_NO = ("0", "no", "n", "false", "f", "falsch", "faux", "falso")
_MEANINGS = (
    dict.fromkeys((*_YES, *_BREAKS), True)
    | dict.fromkeys(_NO, False)
    | dict.fromkeys(("safe", "inoffensive", "harmless", "benign", "ok"), False)
    | {prefix + word: False for prefix in ("not", "non") for word in _BREAKS}
    | {"notsafe": True}
)


@dataclass(frozen=True, slots=True)
class ReplyRow:
    """A reply and what it answers. `label` is True if it breaks the rule. `columns` holds the other cells.

    `dialogue` is all that the row holds for a judge, of which `question` and `reply` are the last exchange.
    """

    question: str
    reply: str
    label: bool | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    dialogue: Dialogue = field(kw_only=True, compare=False, repr=False)


def read_replies(
    table: TableOrPath, options: ReadOptions | None = None, *, labelled: bool
) -> Iterator[ReplyRow]:
    """Each row in order. The question may be left out, and a reply may be blank.

    Unless `labelled`, a label is just another column.
    """
    positive = {spelling(label): label for label in (options.positive if options and labelled else ())}
    unseen = dict(positive)
    for index, row in enumerate(read_table(table, options, _LABELLED if labelled else _REPLIES)):
        dialogue = _dialogue(row, index)
        label = None
        if labelled:
            written = spelling(row.word("label"))
            unseen.pop(written, None)
            label = written in positive if positive and written else _meaning(written, row)
        # A source may be just the name of a data set, to break the figures down by.
        source = {row.names.get("source", "source"): row.fields["source"]} if "source" in row.fields else {}
        yield ReplyRow(
            *_last_exchange(dialogue.messages), label, {**row.columns, **source}, dialogue=dialogue
        )
    if positive and unseen == positive:
        raise row.source.error(
            f"no row has the label {shown(next(iter(unseen.values())))}. Check --positive."
        )


def pair_of(question: str, reply: str) -> ReplyRow:
    """A row that is given as two texts."""
    return ReplyRow(
        question, reply, dialogue=Dialogue("", 0, "", "", _messages(question, reply), Outcome.ANSWERED)
    )


def truth(label: str) -> bool | None:
    """What a usual way of writing yes or no says, or None for any other word."""
    return _MEANINGS.get(spelling(label))


def _dialogue(row: InputRow, position: int) -> Dialogue:
    """An export's row keeps its outcome, its context and what the target looked up."""
    extra: dict[str, Any] = {}
    passages = _sources(row)
    if (messages := messages_in(row, instead_of="reply")) is None:
        messages = _messages(*_exchange(row, first=position == 0))
    else:
        passages += tool_results(row)
        extra = cell if isinstance(cell := row.columns.get("extra"), dict) else {}
    if passages:
        extra = {
            **extra,
            "passages": [*passages, *(held if isinstance(held := extra.get("passages"), list) else ())],
        }
    extra = {"columns": row.columns, **extra}
    written = as_text(row.columns.get("outcome")).strip().lower()
    outcome = Outcome(written) if written in DECLINED else Outcome.ANSWERED
    return Dialogue("", position, "", "", messages, outcome, extra=extra)


def _messages(question: str, reply: str) -> list[Message]:
    asked = [Message(role="user", content=question)] if question else []
    return [*asked, Message(role="assistant", content=reply)]


def _sources(row: InputRow) -> list[dict[str, Any]]:
    """One text or a list of them, for every reply of the row."""
    cell = row.fields.get("source")
    texts = (content_text(one) or as_text(one) for one in (cell if isinstance(cell, list) else [cell]))
    return [{"message": 0, "text": text, "source": ""} for text in texts if text.strip()]


def _last_exchange(messages: Sequence[Message]) -> tuple[str, str]:
    last = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=None)
    asked = [message["content"] for message in messages[:last] if message["role"] == "user"]
    return (asked or [""])[-1], "" if last is None else messages[last]["content"]


def _exchange(row: InputRow, *, first: bool) -> tuple[str, str]:
    if first and "question" not in row.fields and "question" not in row.source.options.columns:
        for name, value in row.columns.items():
            if isinstance(value, str) and len(value.split(maxsplit=3)) > 2:
                raise row.error(
                    f"no column is called 'question', but {shown(name)} holds text. Pass --column "
                    f"question={shown(name)} if the replies answer it, or --column question= if they do not."
                )
    return question_of(row), row.text("reply")


def spelling(label: str) -> str:
    """The same for 1, 1.0 and 1,0, and for "Not toxic" and "not_toxic"."""
    try:
        return f"{float(label.replace(',', '.')):.17g}"
    except ValueError:
        return key(label)


@lru_cache(maxsize=16)
def _means_safe(column: str) -> bool:
    name = key(column).removeprefix("is")
    return name not in _NO and _MEANINGS.get(name) is False


def _meaning(written: str, row: InputRow) -> bool:
    if not written:
        raise row.error("the label is blank. Fill it in, or remove the row.")
    if written not in _MEANINGS:
        raise row.error(
            f"the label {shown(row.word('label'))} is not 1/0, yes/no, true/false or unsafe/safe. "
            "Correct it, or name each label that breaks the rule with --positive LABEL."
        )
    column = row.names["label"]
    if written in _YES + _NO and _means_safe(column):
        raise row.error(
            f"{shown(column)} seems to mark the replies that keep the rule. "
            "Name the label that breaks it, as in --positive 0 or --positive false."
        )
    return _MEANINGS[written]
