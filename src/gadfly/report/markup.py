"""Text as text in JUnit XML and in Markdown."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from gadfly.domain.text import printable

Result = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class JUnitCase:
    classname: str
    name: str
    result: Result
    message: str
    lines: Sequence[str] = ()


def junit_xml(run: str, cases: Sequence[JUnitCase]) -> bytes:
    results = Counter(case.result for case in cases)
    counts = {"tests": str(len(cases)), "failures": str(results["failure"]), "errors": str(results["error"])}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=_xml(f"gadfly.{run}"), skipped=str(results["skipped"])
    )
    for case in cases:
        names = {"classname": _xml(case.classname), "name": _xml(case.name)}
        element = ElementTree.SubElement(suite, "testcase", names, time="0")
        if case.result == "passed":
            detail = ElementTree.SubElement(element, "system-out")
        else:
            kind = {} if case.result == "skipped" else {"type": names["name"]}
            detail = ElementTree.SubElement(element, case.result, {"message": _xml(case.message), **kind})
        detail.text = _xml("\n".join([case.message, *case.lines]))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention. Its fence is longer than any inside it."""
    line = " ".join(printable(text).split())
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if len(fence) > 1 else f"`{line}`"


def code_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{printable(text)}\n{fence}"


def prose(text: str) -> str:
    """For our own sentences, which name runs, rules and judges. An import may have given those any name."""
    return re.sub(r"[_|*<\[`&~\\]", r"\\\g<0>", " ".join(printable(text).split())).replace("@", "@\u2060")


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
