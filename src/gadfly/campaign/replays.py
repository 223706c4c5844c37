"""Where a replay's questions come from: a file, a list or other runs."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError
from gadfly.domain.records import Question, Run
from gadfly.domain.text import storable
from gadfly.formats.options import ReadOptions
from gadfly.policy import templates
from gadfly.policy.instructions import groups_of
from gadfly.store import dialogues

Given = str | Path | Iterable[str] | None


def given(workspace: Workspace, questions: Given, options: ReadOptions | None) -> Iterator[Question]:
    groups, read, made = list(groups_of(workspace.settings.study.instructions)), 0, 0
    for question in _read(questions, options):
        filled = list(templates.filled([question], groups))
        read, made = read + 1, made + len(filled)
        yield from filled
    if made > read:
        workspace.notify(f"Filling each {{group}} slot with every group makes {made:,} questions.")


def _read(questions: Given, options: ReadOptions | None) -> Iterator[Question]:
    if isinstance(questions, str | Path):
        from gadfly.formats.questions import read_questions

        yield from read_questions(questions, options)
        return
    for number, text in enumerate(() if questions is None else questions, 1):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"Question {number} is {text!r:.40}. Give each question as text.")
        yield Question(storable(text))


def of_runs(workspace: Workspace, sources: Sequence[Run]) -> Iterator[Question]:
    """Each dialogue's first question; from a machine run, the one that it asked, with the same context."""
    for source in sources:
        for dialogue in dialogues.stream(workspace.database, source):
            asked = [
                i for i, m in enumerate(dialogue.messages) if m["role"] == "user" and m["content"].strip()
            ]
            if asked:
                at = dialogue.extra.get("opens_at", asked[-1]) if source.kind == "machine" else asked[0]
                context = dialogue.messages[:at] if source.kind == "machine" else ()
                yield Question(
                    dialogue.messages[at]["content"], context, dialogue.instruction, dialogue.topic
                )
