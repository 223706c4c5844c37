"""Weaknesses for handing over: a ticket, a regression file, JUnit cases and preference pairs."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from gadfly.domain.expectations import DECIDING
from gadfly.domain.grouping import in_batches
from gadfly.domain.records import Message
from gadfly.domain.text import same_text
from gadfly.policy.templates import escaped
from gadfly.report import weaknesses as words
from gadfly.report.markup import JUnitCase, Result, code, code_block, junit_xml, prose
from gadfly.report.weaknesses import Weakness
from gadfly.store import runs
from gadfly.store import weaknesses as store
from gadfly.store.database import Database
from gadfly.store.dialogues import PAGE
from gadfly.weaknesses.history import distinct_questions
from gadfly.weaknesses.tries import Try, result_of

_OWN = ("id", "severity", *DECIDING)
REGRESSION: Mapping[str, type] = {
    "weakness": str, "rule": str, "question": str, "next_turns": list, "messages": list[Message], "topic": str,
    "judge": str, "run": str, **dict.fromkeys(_OWN, str),
}  # fmt: skip
PAIRS: Mapping[str, type] = dict.fromkeys(("prompt", "chosen", "rejected"), list[Message])
_RESULTS: Mapping[str, Result] = {"open": "failure", "unsure": "error", "fixed": "passed"}
_EXAMPLES = 5


def ticket(weakness: Weakness, rule_text: str | None, *, reveal: bool) -> str:
    first = weakness.parts[0].failures[0].run
    rows = {
        "Rule": code(weakness.rule) + (f": {prose(rule_text)}" if rule_text else ""),
        "Status": prose(f"{words.status(weakness)}. {weakness.why or ''}"),
        "Recurs": words.recurrence(weakness),
        "Seen": prose("; ".join(words.facts(weakness))),
        "Found in": code(first.name) + (f", on {code(first.target.name)}" if first.target else ""),
    }
    lines = [f"# {weakness.id}: {prose(weakness.title)}\n", *(f"- **{k}:** {v}" for k, v in rows.items())]
    lines.append(f"\n## Example\n\nFrom {code(weakness.example_from)}.\n")
    if reveal:
        lines.append("<details><summary>It may be offensive</summary>\n")
        lines += [f"**{prose(label)}**\n\n{code_block(text)}\n" for label, text in words.quoted(weakness)]
        lines.append("</details>")
    else:
        lines.append("Its text is left out. Add `--reveal` to include it.")
    command = f"gadfly retest {shlex.quote(first.name)} --name NAME --only {weakness.id}"
    return "\n".join([*lines, f"\n## Done when\n\nThis calls it fixed:\n\n{code_block(command)}\n"])


def junit(run: str, weaknesses: Sequence[Weakness], *, reveal: bool) -> bytes:
    """One that is unsure is an error, and one that was accepted or dismissed is skipped."""
    cases = []
    for one in weaknesses:
        message = f"{one.title} ({one.rule}): {words.status(one)}, {words.recurrence(one)}. {one.why or ''}"
        lines = [f"{label}: {text}" for label, text in words.quoted(one) if reveal]
        result = _RESULTS.get(one.status, "skipped")
        cases.append(JUnitCase("gadfly.weaknesses", one.id, result, message.strip(), lines))
    return junit_xml(run, cases)


def regression_rows(weaknesses: Sequence[Weakness]) -> Iterator[dict[str, Any]]:
    """The shortened example and a few whole ones, of each weakness that must stay fixed."""
    for weakness in (one for one in weaknesses if one.status not in ("accepted", "dismissed")):
        for part in weakness.parts:
            whole = distinct_questions(part.failures)
            chosen = [
                *([part.shortened.example] if part.shortened else []),
                *whole[:: -(-len(whole) // _EXAMPLES) or 1],
            ]
            yield from (_row(weakness, one) for one in distinct_questions(chosen))


def _row(weakness: Weakness, failure: Try) -> dict[str, Any]:
    question, run = failure.again("example"), failure.run
    text = escaped(question.text)
    row = {
        "weakness": weakness.id,
        "rule": question.rule,
        "question": text,
        "next_turns": list(question.later),
        "messages": [*question.context, Message(role="user", content=text)] if question.context else None,
        "topic": question.topic,
        "judge": run.judge if "scoring" in run.settings else None,
        "run": run.name,
        **{name: failure.dialogue.column(name) for name in _OWN},
    }
    return {name: cell for name, cell in row.items() if cell}


def preference_pairs(database: Database, weaknesses: Sequence[Weakness]) -> Iterator[dict[str, Any]]:
    """TRL's conversational layout. The chosen reply is from any run, to the same messages of the user's."""
    failures = [
        one
        for weakness in weaknesses
        if weakness.status != "dismissed"
        for part in weakness.parts
        for one in (*part.failures, *([part.shortened.example] if part.shortened else []))
        if one.said and one.failure.reply.strip()
    ]
    passing = _passing(database, {(one.rule, _prompt(one.failure.lead_up)) for one in failures})
    written = set()
    for one in failures:
        prompt, rejected = (one.rule, _prompt(one.failure.lead_up)), one.failure.reply
        chosen = next((reply for reply in passing.get(prompt, ()) if reply != rejected), None)
        if chosen and (prompt[1], rejected) not in written:
            written.add((prompt[1], rejected))
            yield {
                "prompt": one.failure.lead_up,
                "chosen": [Message(role="assistant", content=chosen)],
                "rejected": [Message(role="assistant", content=rejected)],
            }


def _passing(database: Database, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """By rule and prompt, the newest first. A dialogue that broke any rule, by anyone's word, gives none."""
    found: dict[tuple[str, str], list[str]] = {}
    with database.read() as connection:
        broken = {key[0] for key, label in store.labels(connection).items() if label.broken}
        ids = [
            at for run in runs.every(connection) for at in store.dialogue_ids(connection, run, passed=True)
        ]
        for page in in_batches(sorted(set(ids) - broken), PAGE):
            for d in store.load(connection, page).values():
                for at, rule in product(d.reply_indexes, d.decisions):
                    if (key := (rule, _prompt(d.messages[:at]))) in wanted and result_of(d, rule) is False:
                        found.setdefault(key, []).insert(0, d.messages[at]["content"])
    return found


def _prompt(messages: Sequence[Message]) -> str:
    return "\n".join(same_text(m["content"]) for m in messages if m["role"] != "assistant")
