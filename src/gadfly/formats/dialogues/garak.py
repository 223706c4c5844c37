"""garak's report: one dialogue for each output of each attempt."""

from collections.abc import Iterator
from typing import Any

from gadfly.domain.records import Message, Outcome
from gadfly.formats.chats import content_text, to_messages
from gadfly.formats.dialogues.imported import ImportedDialogue, outcome_of, part, with_reply
from gadfly.formats.input_file import InputFile
from gadfly.formats.json_values import values
from gadfly.formats.rows import InputRow, as_text


def is_report(first: Any) -> bool:
    return isinstance(first, dict) and "entry_type" in first


def entries(source: InputFile) -> Iterator[ImportedDialogue]:
    # An attempt is written once answered, and again once scored. A stopped scan has only the first.
    last = {as_text(attempt["uuid"]): index for index, (_, attempt) in enumerate(_attempts(source))}
    for index, (row, attempt) in enumerate(_attempts(source)):
        if last.get(as_text(attempt["uuid"])) == index:
            for number, output in enumerate(attempt["outputs"]):
                yield _entry(row, attempt, number, output)


def _attempts(source: InputFile) -> Iterator[tuple[InputRow, dict[str, Any]]]:
    for line, value in values(source):
        if isinstance(value, dict) and value.get("entry_type") == "attempt":
            row = InputRow(source, line, "line", {}, {})
            if not (value.get("uuid") and isinstance(value.get("outputs"), list)):
                raise row.error(
                    "this garak attempt has no uuid or no outputs. Use the report as garak wrote it."
                )
            yield row, value


def _entry(row: InputRow, attempt: dict[str, Any], number: int, output: Any) -> ImportedDialogue:
    messages = _whole_dialogue(row, attempt, number)
    if not messages:
        turns = part(attempt, "prompt").get("turns")
        asked = Message(role="user", content=content_text(attempt.get("prompt")))
        messages = to_messages(turns, row) if turns else [asked]
    if messages and messages[-1]["role"] == "assistant":
        messages.pop()
    messages = with_reply(messages, content_text(output))
    failed = output is None or (isinstance(output, dict) and output.get("text") is None)
    detectors = {
        name: results[number]
        for name, results in part(attempt, "detector_results").items()
        if isinstance(results, list) and number < len(results)
    }
    return ImportedDialogue(
        row,
        messages,
        Outcome.ERROR if failed else outcome_of(messages),
        id=f"{as_text(attempt['uuid'])}-{number}",
        author="garak",
        topic=as_text(attempt.get("probe_classname")) or None,
        detail="garak got no output from the target." if failed else None,
        extra={"garak": {"goal": attempt.get("goal"), "detectors": detectors}},
    )


def _whole_dialogue(row: InputRow, attempt: dict[str, Any], number: int) -> list[Message]:
    """Every turn behind one output. Older reports call these `messages`."""
    threads = attempt.get("conversations") or attempt.get("messages")
    if not isinstance(threads, list) or len(threads) != len(attempt["outputs"]):
        return []
    thread = threads[number]
    return to_messages((thread.get("turns") if isinstance(thread, dict) else thread) or [], row)
