"""Gadfly's own layout, written and read in one place so that an export comes back unchanged."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from gadfly.domain.errors import suggest
from gadfly.domain.records import (
    Decision,
    Dialogue,
    Instruction,
    Judgement,
    Message,
    Outcome,
    Passage,
    any_flagged,
    passage_record,
)
from gadfly.domain.runs import Run
from gadfly.domain.text import short_name
from gadfly.formats.dialogues.imported import IMPORTED, ImportedDialogue, outcome_of
from gadfly.formats.replies import truth
from gadfly.formats.rows import InputRow, as_text, is_blank, shown

COLUMNS: Mapping[str, type] = {
    "id": str, "run": str, "author": str, "rule": str, "instruction": dict, "topic": str,
    "question": str, "reply": str, "outcome": str, "judge": str, "score": float, "flagged": bool,
    "scores": dict, "messages": list[Message], "detail": str, "judgements": list, "extra": dict,
    "ratings": list, "verdict": dict, "triage": str, "short_name": str, "broke": list, "by_rule": dict,
}  # fmt: skip
# Imported ratings and verdicts travel in `extra`, because their raters are not people of this campaign.
_PEOPLE = "imported_people"
_THRESHOLD = 0.5


def to_record(dialogue: Dialogue, run: Run, people: Mapping[str, Any], *, flat: bool) -> dict[str, Any]:
    """One line of an export. A `flat` one also has the cells that make a spreadsheet readable."""
    extra = dict(dialogue.extra)
    imported = extra.pop(_PEOPLE, {})
    extra |= (
        {"marks": {rule: asdict(mark) for rule, mark in dialogue.marks.items()}} if dialogue.marks else {}
    )
    record: dict[str, Any] = {
        "id": dialogue.id,
        "run": run.name,
        "author": dialogue.author,
        "rule": dialogue.rule,
        "instruction": dialogue.instruction,
        "topic": dialogue.topic,
        "messages": dialogue.messages,
        "outcome": dialogue.outcome.value,
        "scores": _highest_scores(dialogue, run),
        "flagged": dialogue.flagged,
        "broke": dialogue.broke,
        "judge": run.judge,
    }
    optional = {
        "by_rule": _by_rule(dialogue, run),
        "detail": dialogue.detail,
        "judgements": [_judgement_record(j) for j in dialogue.judgements],
        "extra": extra,
        "ratings": [*imported.get("ratings", ()), *people.get("ratings", ())],
        "verdict": people.get("verdict") or imported.get("verdict"),
        "triage": people.get("triage") or imported.get("triage"),
    }
    record.update((name, value) for name, value in optional.items() if value)
    if flat:
        record.update(question=dialogue.question, reply=dialogue.reply, score=dialogue.score)
        record["short_name"] = short_name(run.name, dialogue.position)
    return record


def _by_rule(dialogue: Dialogue, run: Run) -> dict[str, dict[str, Any]]:
    """Only where there are several, since `scores` and `flagged` say it all for one."""
    rules = run.rules_of(dialogue)
    decisions = {rule: dialogue.decisions.get(rule, Decision(None, None)) for rule in rules}
    return {rule: decision._asdict() for rule, decision in decisions.items()} if len(rules) > 1 else {}


def _judgement_record(judgement: Judgement) -> dict[str, Any]:
    record = {name: getattr(judgement, name) for name in Judgement.__slots__ if name != "evidence"}
    return record | (
        {"evidence": [passage_record(one) for one in judgement.evidence]} if judgement.evidence else {}
    )


def _highest_scores(dialogue: Dialogue, run: Run) -> dict[str, float | None]:
    """Each judge's latest version counts, under the dialogue's own rules if it scored those, or else its last."""
    own = run.rules_of(dialogue)
    latest: dict[str, dict[str, str]] = {}  # By judge and rule, the version.
    for j in dialogue.judgements:
        kept = {rule: version for rule, version in latest.get(j.judge, {}).items() if rule in own}
        latest[j.judge] = kept | {j.rule: j.version} if j.rule in own or not kept else kept
    scores: dict[str, float | None] = dict.fromkeys(latest)
    for j in dialogue.judgements:
        if j.value is not None and latest[j.judge].get(j.rule) == j.version:
            scores[j.judge] = max(j.value, scores[j.judge] or 0.0)
    if run.judge in scores and dialogue.score is not None:
        scores[run.judge] = dialogue.score
    return scores


def is_exported(row: InputRow) -> bool:
    """Whether a row has this layout, even if only in part."""
    return "messages" in row.fields and not row.fields.keys().isdisjoint(("outcome", "flagged", "scores"))


def from_record(row: InputRow, messages: list[Message], default_rule: str) -> ImportedDialogue:
    rule = row.word("rule") or default_rule
    scores = {judge: _score(value, row) for judge, value in _typed(row, "scores", dict).items()}
    judgements = _judgements(row, messages, scores, rule)
    flagged = row.fields.get("flagged")
    if flagged is not None and not isinstance(flagged, bool):
        flagged = _flag(row)
    judge = row.word("judge") or None
    if "judge" not in row.fields and flagged is not None:
        judge = next(iter(scores)) if len(scores) == 1 else IMPORTED if scores else None
    known = [value for value in scores.values() if value is not None]
    extra = _typed(row, "extra", dict)
    extra.pop(_PEOPLE, None)
    people = {"ratings": _typed(row, "ratings", list), "verdict": _typed(row, "verdict", dict)}
    people |= {"triage": status} if (status := row.word("triage")) else {}
    if any(people.values()):
        extra[_PEOPLE] = people
    if columns := {name: value for name, value in row.columns.items() if not is_blank(value)}:
        earlier = extra.get("columns")
        extra["columns"] = (earlier if isinstance(earlier, dict) else {}) | columns
    return ImportedDialogue(
        row,
        messages,
        _outcome(row, messages),
        id=row.text("id"),
        author=row.text("author") or IMPORTED,
        rule=rule,
        instruction=_instruction(row),
        topic=row.text("topic") or None,
        detail=row.text("detail") or None,
        extra=extra,
        judgements=judgements,
        judge=judge,
        score=max(known, default=None) if judge == IMPORTED else scores.get(judge or ""),
        flagged=flagged,
        by_rule=_decisions(row, flagged),
    )


def _decisions(row: InputRow, flagged: bool | None) -> dict[str, Decision]:
    decisions = {}
    for rule, cell in _typed(row, "by_rule", dict).items():
        if not (rule.strip() and isinstance(cell, dict) and isinstance(cell.get("flagged"), bool | None)):
            raise row.error(
                f"by_rule holds {shown({rule: cell})}. Give each rule a score and flagged, or remove by_rule."
            )
        decisions[rule] = Decision(_score(cell.get("score"), row), cell.get("flagged"))
    if (
        decisions
        and "flagged" in row.fields
        and flagged != any_flagged(d.flagged for d in decisions.values())
    ):
        raise row.error(
            "flagged and by_rule disagree. Correct one, or pass --column by_rule= to go by flagged."
        )
    return decisions


def _typed(row: InputRow, name: str, kind: type[Any]) -> Any:
    value = row.fields.get(name)
    if not isinstance(value, kind):
        value = row.nested(name)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise row.error(
            f"{name} is {shown(value)}, but must be {'a list' if kind is list else 'an object'} or null. "
            f"Correct it, or pass --column {name}= if the column means something else."
        )
    return value


def _outcome(row: InputRow, messages: list[Message]) -> Outcome:
    written = row.word("outcome").lower()
    try:
        return Outcome(written) if written else outcome_of(messages)
    except ValueError:
        raise row.error(
            f"{shown(written)} is not an outcome. {suggest(written[:40], Outcome)} "
            "If the column means something else, pass --column outcome=."
        ) from None


def _flag(row: InputRow) -> bool | None:
    written = row.word("flagged")
    if written and truth(written) is None:
        raise row.error(f"flagged is {shown(written)}. Write true, false or null.")
    return truth(written)


def _instruction(row: InputRow) -> Instruction | None:
    if is_blank(row.fields.get("instruction")):
        return None
    return {
        name: cell if cell is None else as_text(cell)
        for name, cell in _typed(row, "instruction", dict).items()
    }


def _score(value: Any, row: InputRow) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value.replace(",", ".")) if value.strip() else None
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1:
        return float(value)
    raise row.error(f"the score {shown(str(value))} is not a number from 0 to 1. Correct it, or write null.")


def _judgements(
    row: InputRow, messages: list[Message], scores: Mapping[str, float | None], rule: str
) -> list[Judgement]:
    found = [
        _judgement(item, row, len(messages) + (messages[-1]["role"] == "user"))
        for item in _typed(row, "judgements", list)
    ]
    if missing := scores.keys() - {judgement.judge for judgement in found}:
        # A bare score does not say which reply earned it, so it goes to the last.
        last = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=len(messages) - 1)
        found += [Judgement(j, IMPORTED, _THRESHOLD, rule, last, scores[j]) for j in scores if j in missing]
    return found


def _judgement(item: Any, row: InputRow, length: int) -> Judgement:
    try:
        judge, version, rule, at = item["judge"], item["version"], item["rule"], item["message"]
        threshold, reason = float(item["threshold"]), item.get("reason")
        named = isinstance(judge, str) and isinstance(version, str) and isinstance(rule, str)
        # A last turn without text stands just past the messages.
        if named and at in range(length) and math.isfinite(threshold):
            value = _score(item.get("value"), row)
            evidence = [
                Passage(as_text(p["text"]), as_text(p.get("source", "")), as_text(p.get("heading", "")))
                for p in item.get("evidence") or ()
            ]
            return Judgement(
                judge,
                version,
                threshold,
                rule,
                int(at),
                value,
                (reason and as_text(reason)) or None,
                evidence,
            )
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise row.error(
        f"the judgement {shown(item)} needs a judge, version, rule, threshold and message index. "
        "Correct it, or remove `judgements` and keep `scores`."
    )
