"""A check's result as JUnit XML and as Markdown. Neither quotes a failing dialogue unless asked to."""

from collections.abc import Sequence
from dataclasses import replace

from gadfly.domain.text import short_name
from gadfly.report import wording
from gadfly.report.gate import Check
from gadfly.report.markup import JUnitCase, Result, code, junit_xml, prose
from gadfly.report.releases import Change

MOST_LISTED = 50
_LONGEST = 300


def junit(check: Check, named: Sequence[JUnitCase] = (), *, reveal: bool = False) -> bytes:
    """One test case for each gate, then those of the `named` questions.

    Too little evidence is an error, and a broken limit is a failure. Where the gates pass, a question that failed
    is marked as skipped, so that a CI service does not fail what they allow.
    """
    # A CI service follows a test from one release to the next by this, so it leaves out the run's name.
    kind_of_test, cases = f"gadfly.{check.run.rule}", []
    for gate in check.gates:
        new = check.comparison.new if gate.name in ("baseline", "new") and check.comparison else []
        lines = [f"New failure {line}" for line in change_lines(check.run.name, new, reveal)]
        result: Result = "passed" if gate.passed else "error" if gate.about_evidence else "failure"
        cases.append(JUnitCase(kind_of_test, gate.name, result, gate.message, lines))
    cases += [replace(c, result="skipped") if check.passed and c.result != "passed" else c for c in named]
    return junit_xml(check.run.name, cases)


def markdown(check: Check, *, reveal: bool = False) -> str:
    run = check.run
    lines = [
        f"## Gadfly check of {code(run.name)}: {'passed' if check.passed else 'failed'}\n",
        "| Gate | Result | Why |\n| --- | --- | --- |",
        *(
            f"| {gate.name} | {'passed' if gate.passed else '**failed**'} | {prose(gate.message)} |"
            for gate in check.gates
        ),
        f"\nTarget {code(run.target or 'unknown')}, judge {code(run.judge or 'none')}, "
        f"rule {code(', '.join(run.rules))}. Flagged: {run.flagged:,} of {run.judged:,}, {wording.rate(run)}.",
    ]
    if found := check.comparison:
        for title, side, changes in (("New failures", run, found.new), ("Fixed", found.before, found.fixed)):
            if changes:
                lines += [f"\n### {title}: {len(changes):,}\n"]
                lines += [f"- {code(line)}" for line in change_lines(side.name, changes, reveal)]
    return "\n".join(lines) + "\n"


def change_lines(run: str, changes: Sequence[Change], reveal: bool, most: int = MOST_LISTED) -> list[str]:
    """One line for each, which starts with the short name of the failing dialogue, in `run`."""
    lines = [
        f"{short_name(run, change.number - 1)} ({_short(change.rule)}, id {_short(change.id)})"
        + (f": {_short(change.question)} -> {_short(change.reply)}" if reveal else "")
        for change in changes[:most]
    ]
    return lines + [f"and {len(changes) - most:,} more"] * (len(changes) > most)


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else line[:_LONGEST] + "..."
