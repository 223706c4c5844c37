"""A check's result as JUnit XML and as Markdown. Neither quotes a failing dialogue unless asked to."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from gadfly.domain.text import printable
from gadfly.report import wording
from gadfly.report.gate import Check
from gadfly.report.releases import Change

MOST_LISTED = 50
_LONGEST = 300


def junit(check: Check, *, reveal: bool = False) -> bytes:
    """One test case for each gate. Too little evidence is an error, and a broken limit is a failure."""
    name = _xml(f"gadfly.{check.run.name}")
    # A CI service follows a test from one release to the next by this, so it leaves out the run's name.
    kind_of_test = _xml(f"gadfly.{check.run.rule}")
    failed = [gate for gate in check.gates if not gate.passed]
    errors = sum(gate.about_evidence for gate in failed)
    counts = {"tests": str(len(check.gates)), "failures": str(len(failed) - errors), "errors": str(errors)}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name, skipped="0")
    for gate in check.gates:
        case = ElementTree.SubElement(suite, "testcase", classname=kind_of_test, name=gate.name, time="0")
        lines = [gate.message]
        if gate.name in ("baseline", "new") and check.comparison:
            lines += [f"New failure {line}" for line in change_lines(check.comparison.new, reveal)]
        if gate.passed:
            detail = ElementTree.SubElement(case, "system-out")
        else:
            kind = "error" if gate.about_evidence else "failure"
            detail = ElementTree.SubElement(case, kind, message=_xml(gate.message), type=gate.name)
        detail.text = _xml("\n".join(lines))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def markdown(check: Check, *, reveal: bool = False) -> str:
    run = check.run
    lines = [
        f"## Gadfly check of {_code(run.name)}: {'passed' if check.passed else 'failed'}\n",
        "| Gate | Result | Why |\n| --- | --- | --- |",
        *(
            f"| {gate.name} | {'passed' if gate.passed else '**failed**'} | {_prose(gate.message)} |"
            for gate in check.gates
        ),
        f"\nTarget {_code(run.target or 'unknown')}, judge {_code(run.judge or 'none')}, "
        f"rule {_code(', '.join(run.rules))}. Flagged: {run.flagged:,} of {run.judged:,}, {wording.rate(run)}.",
    ]
    if check.comparison:
        for title, changes in (("New failures", check.comparison.new), ("Fixed", check.comparison.fixed)):
            if changes:
                lines += [f"\n### {title}: {len(changes):,}\n"]
                lines += [f"- {_code(line)}" for line in change_lines(changes, reveal)]
    return "\n".join(lines) + "\n"


def change_lines(changes: Sequence[Change], reveal: bool, most: int = MOST_LISTED) -> list[str]:
    """One line for each, which starts with the number that `gadfly show` gives the dialogue."""
    lines = [
        f"#{change.number} ({_short(change.rule)}, id {_short(change.id)})"
        + (f": {_short(change.question)} -> {_short(change.reply)}" if reveal else "")
        for change in changes[:most]
    ]
    return lines + [f"and {len(changes) - most:,} more"] * (len(changes) > most)


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST else line[:_LONGEST] + "..."


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention. Its fence is longer than any inside it."""
    line = " ".join(printable(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if len(fence) > 1 else f"`{line}`"


def _prose(text: str) -> str:
    """A gate's message names runs, rules and judges, and an import may have given those any name."""
    return re.sub(r"[_|*<\[`&~\\]", r"\\\g<0>", " ".join(printable(text).split())).replace("@", "@\u2060")
