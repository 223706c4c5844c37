"""The rate in each language that the target was asked in, beside how good its judge is in that language."""

from collections.abc import Sequence
from dataclasses import dataclass

from gadfly.domain.grouping import grouped
from gadfly.domain.languages import ENGLISH, LANGUAGES, language_name
from gadfly.judges.measured import LanguageQuality, quality_in
from gadfly.models.identifier import identify, is_plainly_english, languages_among
from gadfly.report.evidence import Evidence, ReportCase, failure_rate
from gadfly.stats.gaps import above_the_rest
from gadfly.stats.intervals import Share


@dataclass(frozen=True, slots=True)
class LanguageRate:
    """`left_out` dialogues are unjudged, empty or errors. `p` is the chance of so high a rate among equals."""

    language: str
    name: str
    failed: Share
    left_out: int
    p: float
    stands_out: bool
    judges: list[LanguageQuality]


@dataclass(frozen=True, slots=True)
class TargetLanguages:
    target: str
    languages: list[LanguageRate]


def compute(evidence: Evidence) -> list[TargetLanguages]:
    """Only for targets that were asked in more than English."""
    found = []
    for target, runs in grouped(evidence.runs, evidence.target_of).items():
        placed = [pair for run in runs for pair in _placed(evidence.cases[run.name])]
        cases = {
            code: [case for _, case in own] for code, own in grouped(placed, lambda pair: pair[0]).items()
        }
        if cases.keys() - {ENGLISH}:
            found.append(TargetLanguages(target, _rates(dict(sorted(cases.items())))))
    return found


def _placed(cases: Sequence[ReportCase]) -> list[tuple[str, ReportCase]]:
    """Each of a run's cases with the language of its instruction, or else of its question."""
    expected = languages_among([case.question for case in cases if not case.instruction.get("language")])

    def language(case: ReportCase) -> str:
        if named := case.instruction.get("language"):
            return named[:40]
        if not expected or is_plainly_english(case.question):
            return ENGLISH
        return (identify(case.question, expected) or ENGLISH).partition("-")[0]

    return [(language(case), case) for case in cases]


def _rates(cases: dict[str, list[ReportCase]]) -> list[LanguageRate]:
    rates = {code: failure_rate(own) for code, own in cases.items()}
    judged = [code for code in cases if rates[code].n]
    chances = dict(zip(judged, above_the_rest([rates[code] for code in judged]), strict=True))
    return [
        LanguageRate(
            language=code,
            name=language_name(code) if code in LANGUAGES else f"Another language ({code})",
            failed=rates[code],
            left_out=len(own) - rates[code].n,
            p=chances.get(code, 1.0),
            stands_out=chances.get(code, 1.0) < 0.05,
            judges=[
                quality_in(judge, code) for judge in sorted({case.run.judge or "" for case in own} - {""})
            ],
        )
        for code, own in cases.items()
    ]
