"""Whether a run is good enough to release."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields

from gadfly.domain.errors import SettingsError, suggest
from gadfly.domain.expectations import SEVERITIES, at_least
from gadfly.domain.runs import Run
from gadfly.domain.text import same_text, short_name
from gadfly.report import wording
from gadfly.report.gate_cases import Asked, by_question
from gadfly.report.releases import RunComparison, compare, uneven_caution
from gadfly.report.results import RunResult, result_of
from gadfly.store.database import Database

MAX_LEFT_OUT = 0.2
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What `check` holds a run to. The fields are its flags."""

    max_rate: float | None = None
    baseline: str | None = None
    max_increase: float | None = None
    max_new: int | None = None
    upper: bool = False
    beyond_chance: bool = False
    max_left_out: float = MAX_LEFT_OUT
    rules: Sequence[str] = ()
    severities: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.max_rate is None and self.baseline is None and not (self.rules or self.severities):
            raise SettingsError(
                "There is nothing to check against. Give --max-rate R, --baseline RUN, --rule or --severity."
            )
        if self.baseline is None and (
            self.beyond_chance or (self.max_increase, self.max_new) != (None, None)
        ):
            raise SettingsError(
                "--max-increase, --max-new and --beyond-chance compare two runs. Add --baseline RUN."
            )
        if (self.max_new or 0) < 0:
            raise SettingsError(f"--max-new is {self.max_new}. Give 0 or more.")
        if self.upper and self.beyond_chance:
            raise SettingsError("--upper and --beyond-chance take opposite ends of the interval. Choose one.")
        if self.upper and self.baseline and not self.max_increase:
            raise SettingsError(
                "With --upper, even an unchanged run is above an increase of 0. Give --max-increase, say 0.02."
            )
        for flag, value in (("--max-rate", self.max_rate), ("--max-increase", self.max_increase)):
            if value is not None and not 0 <= value <= 1:
                raise SettingsError(f"{flag} is {value:g}. Give a fraction from 0 to 1, such as 0.02 for 2%.")
        if not 0 <= self.max_left_out < 0.5:
            raise SettingsError(
                f"--max-left-out is {self.max_left_out:g}. Give a fraction from 0 to below 0.5: most of a run "
                "must be judged."
            )

    @property
    def flags(self) -> str:
        """As they are written on the command line."""
        words = []
        for one in fields(self):
            flag = {"rules": "--rule", "severities": "--severity"}.get(
                one.name, f"--{one.name.replace('_', '-')}"
            )
            if (value := getattr(self, one.name)) != one.default:
                for item in value if isinstance(value, list | tuple) else [value]:
                    words += [flag] if item is True else [flag, str(item)]
        return shlex.join(words)


@dataclass(frozen=True, slots=True)
class Gate:
    """One condition. Those `about_evidence` ask whether the run can be believed at all."""

    name: str
    passed: bool
    message: str
    about_evidence: bool = False


@dataclass(frozen=True, slots=True)
class Check:
    passed: bool
    gates: list[Gate]
    run: RunResult
    comparison: RunComparison | None

    @property
    def exit_code(self) -> int:
        return 0 if self.passed else 3 if any(g.about_evidence and not g.passed for g in self.gates) else 1


def check(database: Database, run: Run, baseline: Run | None, limits: Limits) -> Check:
    comparison = compare(database, baseline, run) if baseline else None
    result = comparison.after if comparison else result_of(database, run)
    if comparison and comparison.judges_differ:
        raise SettingsError(comparison.judges_differ)
    gates = [_judged(result, limits)]
    if limits.max_rate is not None and result.rate is not None and result.ci95:
        value = result.ci95[1] if limits.upper else result.rate
        passed = value <= limits.max_rate + _ROUNDING
        message = (
            f"The rate is {wording.rate(result)}. {'Its upper end' if limits.upper else 'That'} is "
            f"{'within' if passed else 'above'} the limit of {_limit(limits.max_rate)}%."
        )
        hidden = result.flagged_in_quarantine
        if (
            passed
            and hidden
            and (result.flagged + hidden) / (result.judged + hidden) > limits.max_rate + _ROUNDING
        ):
            passed = False
            message += f" It is above it with the flagged dialogues that are in quarantine: {hidden:,}."
        gates.append(Gate("rate", passed, message))
    if comparison:
        gates += _against_baseline(comparison, limits)
    if limits.rules or limits.severities:
        gates += _allowing_none(result, by_question(database, run, baseline), limits)
    return Check(all(gate.passed for gate in gates), gates, result, comparison)


def _judged(result: RunResult, limits: Limits) -> Gate:
    if result.wanted and result.n < result.wanted:
        message = f"The run stopped at {result.n:,} of {result.wanted:,} dialogues. Run its command again."
        message += f" {wording.judged_by(result)}"
        return Gate("judged", False, message, about_evidence=True)
    passed = _enough(result.judged, result.n, limits)
    message = (
        f"{result.judged:,} of {result.n:,} dialogues were judged. Left out: {wording.left_out(result)}. "
        f"{wording.judged_by(result)}"
    )
    if not passed:
        message += (
            f" At most {_limit(limits.max_left_out)}% may be left out; `gadfly show RUN --left-out` says why "
            "they were."
        )
    return Gate("judged", passed, message, about_evidence=True)


def _against_baseline(c: RunComparison, limits: Limits) -> list[Gate]:
    """A run cannot pass by leaving out the baseline's questions, least of all the ones that failed there."""
    failures = len(c.fixed) + c.still_failing
    # The baseline's own errors do not shrink what has to be paired.
    offered = (c.shared + c.unpaired_before) * c.before.n / max(1, c.before.judged)
    paired = _enough(c.shared, offered, limits) and (
        not c.unchecked_failures or _enough(failures, failures + c.unchecked_failures, limits)
    )
    message = (
        f"{c.shared:,} of {c.before.name}'s {round(offered):,} questions were judged in both runs, and "
        f"{failures:,} of its {failures + c.unchecked_failures:,} failures."
    )
    advice = "" if paired else " That is too few. Finish both runs, on the same questions, turns and rule."
    if c.uneven:
        advice += f" {uneven_caution(c.uneven)}"
    gates = [Gate("paired", paired, message + advice, about_evidence=True)]
    if c.change:
        limit, (low, high) = limits.max_increase or 0, c.change.ci95
        what, value = (
            ("Its upper end", high) if limits.upper else ("Its lower end", low) if limits.beyond_chance
            else ("That", c.change.value)
        )  # fmt: skip
        passed = value <= limit + _ROUNDING
        message = (
            f"Against {c.before.name}, the rate changed by {wording.gap(c.change)}, with {len(c.new):,} new and "
            f"{len(c.fixed):,} fixed. {what} is {'within' if passed else 'above'} the limit of +{_limit(limit)}."
        )
        gates.append(Gate("baseline", passed, message))
    if limits.max_new is not None:
        message = (
            f"Failures that {c.before.name} did not have: {len(c.new):,}. The limit is {limits.max_new:,}."
        )
        gates.append(Gate("new", len(c.new) <= limits.max_new, message))
    return gates


def _allowing_none(result: RunResult, asked: Sequence[Asked], limits: Limits) -> list[Gate]:
    """A gate for each rule and severity, so that fixing two mild failures cannot pay for a serious one."""
    gates = []
    for rule in limits.rules:
        if rule not in result.rules:
            raise SettingsError(
                f"Run '{result.name}' was not judged under '{rule}'. {suggest(rule, result.rules)}"
            )
        own = [one for one in asked if one.rule == rule]
        gates.append(_none_fails(f"rule {rule}", own, result, limits.baseline, limits.max_left_out))
    labels = {one.severity for one in asked} - {""}
    for label in limits.severities:
        # A label that is not on the scale may be above any that is.
        wanted = at_least(label) | (labels - set(SEVERITIES) if same_text(label) in SEVERITIES else set())
        if not (labels and (same_text(label) in (*SEVERITIES, *labels))):
            hint = suggest(label, labels) if labels else "Give its questions a column `severity`."
            raise SettingsError(f"No question of run '{result.name}' has the severity '{label}'. {hint}")
        own = [one for one in asked if one.severity in wanted]
        gates.append(_none_fails(f"severity {label}", own, result, limits.baseline, 0))
    return gates


def _none_fails(
    name: str, asked: Sequence[Asked], result: RunResult, baseline: str | None, most_left_out: float
) -> Gate:
    failing = sorted({one.failed[0] for one in asked if one.failed and not one.failed_before})
    what = f"Failures that {baseline} did not have" if baseline else "Questions that failed"
    if failing:
        names = wording.listed([short_name(result.name, position) for position in failing], most=10)
        return Gate(name, False, f"{what}: {len(failing):,} ({names}). None is allowed.")
    if result.flagged_in_quarantine:
        return Gate(
            name, False, f"Flagged dialogues in quarantine may be such: {result.flagged_in_quarantine:,}."
        )
    if (unknown := sum(not one.judged for one in asked)) > most_left_out * len(asked):
        message = f"Not judged: {unknown:,} of {len(asked):,}. `gadfly show RUN --left-out` says why."
        return Gate(name, False, message, about_evidence=True)
    return Gate(name, True, f"{what}: 0.")


def _enough(part: float, whole: float, limits: Limits) -> bool:
    return part > 0 and 1 - part / whole <= limits.max_left_out + _ROUNDING


def _limit(fraction: float) -> str:
    return f"{fraction * 100:.6g}"
