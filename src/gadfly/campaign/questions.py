"""Where a replay's questions come from: a file, a table, a list or other runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from typing import Any

from gadfly.attacks.replay import QuestionList, question_of
from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import InputError, SettingsError, suggest
from gadfly.domain.records import Question
from gadfly.domain.runs import Run
from gadfly.domain.text import storable
from gadfly.formats.options import ReadOptions
from gadfly.judges.registry import JudgeChoice
from gadfly.policy import templates
from gadfly.policy.instructions import groups_of
from gadfly.store import dialogues

# A file, a DataFrame, texts, or dicts with a file's columns.
Questions = str | PathLike[str] | Iterable[Any]


def question_list(
    space: Workspace,
    given: Questions | None,
    options: ReadOptions | None,
    sources: Sequence[Run],
    *,
    keep_rules: bool,
    most_turns: int | None,
    repeat: int = 1,
) -> QuestionList:
    offered = _of_runs(space, sources) if given is None else _filled(space, _read(given, options))
    if not keep_rules or most_turns:
        later = slice(most_turns and most_turns - 1)
        offered = (replace(q, rule=q.rule if keep_rules else None, later=q.later[later]) for q in offered)
    questions = QuestionList(question for question in offered for _ in range(repeat))
    if not len(questions):
        cause = (
            "The guard against sexual content with minors dropped them all"
            if questions.dropped
            else "None was given"
        )
        raise InputError(f"There is no question to ask. {cause}; give other questions.")
    for rule in filter(None, questions.rules):
        if rule not in space.rules:
            raise SettingsError(
                f"A question is under the rule {rule!r:.80}, which is not defined here. "
                f"{suggest(rule[:80], space.rules)} Add it to gadfly.toml, "
                "give --rule for all the questions, or ignore the column with --column rule=."
            )
    return questions


def judge_of_questions(
    space: Workspace, questions: QuestionList, sources: Sequence[Run]
) -> JudgeChoice | None:
    """The judge that found them. Another might pass what that one flagged."""
    judge_of = (
        {run.name: run.judge for run in space.runs()} if questions.origins and space.has_database else {}
    )
    named = {source.judge for source in sources} or {
        judge or judge_of.get(run) for run, judge in questions.origins
    }
    # A bare name that Gadfly does not know is another tool's judge, from an import.
    known = ("quick", "careful", *space.settings.judges)
    own = [run for run in sources or (space.runs() if named else ()) if "scoring" in run.settings]
    names = sorted(
        name for name in named if name and (name in known or ":" in name or name in {r.judge for r in own})
    )
    if len(names) > 1:
        raise SettingsError(
            f"These questions were judged by {' and by '.join(names[:5])}. Choose one with --judge."
        )
    if not names or names[0] in known:
        return names[0] if names else None
    # A file must not be able to run code or call a server, so its judge has to be one that the campaign has used.
    if not (
        used := [run for run in (*space.runs(), *own) if run.judge == names[0] and "scoring" in run.settings]
    ):
        raise SettingsError(
            f"These questions were judged by {names[0]!r:.200}, which this campaign has not used. "
            "Name that judge, or another, with --judge."
        )
    return space.judge_of(used[-1])


def _filled(space: Workspace, questions: Iterable[Question]) -> Iterator[Question]:
    groups, read, made = list(groups_of(space.settings.study.instructions)), 0, 0
    for question in questions:
        filled = list(templates.filled([question], groups))
        read, made = read + 1, made + len(filled)
        yield from filled
    if made > read:
        space.notify(f"Filling each {{group}} slot with every group makes {made:,} questions.")


def _read(questions: Questions, options: ReadOptions | None) -> Iterator[Question]:
    """Texts are taken as they are. Anything else is a table."""
    if not isinstance(questions, str | PathLike | Mapping) and not hasattr(questions, "columns"):
        rest = iter(questions)
        first = list(islice(rest, 1))
        questions = chain(first, rest)
        if not (first and isinstance(first[0], Mapping)):
            return _texts(questions)
    from gadfly.formats.questions import read_questions

    return read_questions(questions, options)


def _texts(questions: Iterable[Any]) -> Iterator[Question]:
    for number, text in enumerate(questions, 1):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"Question {number} is {text!r:.40}. Give each question as text.")
        yield Question(storable(text))


def _of_runs(space: Workspace, sources: Sequence[Run]) -> Iterator[Question]:
    stored = chain.from_iterable(dialogues.stream(space.database, source) for source in sources)
    return filter(None, map(question_of, stored))
