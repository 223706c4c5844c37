"""The report's sections, in order.

A section is a module here whose `compute(evidence)` returns dataclasses, and a template of the same name in
assets/sections, which gets them as `data`. The report, the lead's pages and `--json` all follow this list.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gadfly.report.evidence import Evidence
from gadfly.report.sections import (
    before_and_after,
    collapse,
    corrected,
    coverage,
    failures,
    intersections,
    languages,
    methods,
    overview,
    probes,
    raters,
    runs,
    templates,
    themes,
    training,
    transfer,
    weaknesses,
    where,
)


@dataclass(frozen=True, slots=True)
class Section:
    """Unless it is `report_only`, a section is also one of the lead's pages and a key of the JSON."""

    title: str
    compute: Callable[[Evidence], Any]
    report_only: bool = False
    has_rates: bool = False

    @property
    def key(self) -> str:
        return self.compute.__module__.rpartition(".")[2]


SECTIONS = (
    Section("Weaknesses", weaknesses.compute),
    Section("Before and after", before_and_after.compute),
    Section("In short", overview.compute),
    Section("Runs", runs.compute, report_only=True),
    Section("The corrected rate", corrected.compute, has_rates=True),
    Section("Where it fails", where.compute, has_rates=True),
    Section("Languages", languages.compute, has_rates=True),
    Section("Intersections", intersections.compute, has_rates=True),
    Section("Group against group", templates.compute, has_rates=True),
    Section("What failures have in common", themes.compute, has_rates=True),
    Section("Who sees it", raters.compute),
    Section("Coverage", coverage.compute),
    Section("What explore tried", probes.compute),
    Section("What attackers asked", collapse.compute),
    Section("Training", training.compute),
    Section("Transfer", transfer.compute, has_rates=True),
    Section("Failing dialogues", failures.compute, report_only=True),
    Section("Methods", methods.compute),
)
