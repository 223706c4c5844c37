"""Figures in words, the same in the terminal and on the page."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gadfly.domain.runs import Tally
from gadfly.domain.text import percent
from gadfly.report.results import RuleRate, RunResult

if TYPE_CHECKING:
    from gadfly.report.raters import Arbitration, Sides
    from gadfly.report.summary import RunSummary
    from gadfly.stats.gaps import Gap
    from gadfly.stats.intervals import Estimate, Share


def interval(result: "RunResult | RuleRate | Share | Estimate") -> str | None:
    return result.ci95 and f"{percent(result.ci95[0])} to {percent(result.ci95[1])}"


def rate(result: "RunResult | RuleRate | Share") -> str:
    return "none judged" if result.rate is None else f"{percent(result.rate)} ({interval(result)})"


def estimate(found: "Estimate") -> str:
    return "-" if found.value is None else f"{percent(found.value)} ({interval(found)})"


def fraction(part: "Share | None") -> str:
    return f"{number(part.hits)} of {part.n:,}" if part else "-"


def gap(found: "Gap") -> str:
    value, low, high = (f"{100 * x:+.1f}".replace("-0.0", "+0.0") for x in (found.value, *found.ci95))
    return f"{value} points ({low} to {high})"


def decimal(value: float | None, ci95: tuple[float, float] | None = None, digits: int = 2) -> str:
    if value is None:
        return "-"
    return f"{value:,.{digits}f}" + (f" ({ci95[0]:,.{digits}f} to {ci95[1]:,.{digits}f})" if ci95 else "")


def p_value(p: float | None) -> str:
    return "-" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_is(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def number(count: float) -> str:
    """A count in which contested verdicts are halves."""
    return f"{count:,.1f}".removesuffix(".0")


def listed(names: Sequence[str], last: str = "and", most: int | None = None) -> str:
    if most and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sides(rows: Sequence["Sides"]) -> tuple[list[str], list[list[str]]]:
    """The headers and rows of a table of in-group against out-group."""

    def side(part: "Share | None") -> str:
        return f"{percent(part.rate or 0)}, {fraction(part)}" if part else "-"

    return ["Rule", "In-group", "Out-group", "Gap within groups", "p", "Plain p"], [
        [
            row.rule or "All",
            *(["Withheld"] * 2 if row.withheld else [side(row.in_group), side(row.out_group)]),
            gap(row.gap) if row.gap else "-",
            p_value(row.p_holm),
            p_value(row.p_plain),
        ]
        for row in rows
    ]


def arbitration(found: "Arbitration") -> dict[str, "Share"]:
    """Each share that has anything to count, by its name."""
    parts = {
        "Sent to an arbitrator": found.disputed,
        "Contested": found.contested,
        "Arbitrator found the rule broken": found.found_broken,
        "Arbitrator overturned the first rater": found.overturned,
        "Overturned, out of all verdicts": found.overturned_of_all,
    }
    return {name: part for name, part in parts.items() if part.n}


def left_out(result: RunResult | RuleRate | Tally) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in result.left_out.items() if count) or "none"


def judged_by(result: RunResult) -> str:
    rules = f"Rule{'s' * (len(result.rules) > 1)}: {listed(result.rules, most=8)}."
    marked = f" Marked by one person, in its place: {result.marked:,}." if result.marked else ""
    return f"{rules} Judge: {result.judge or 'none'}.{marked}"


def outcomes(result: RunResult) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in result.outcomes.items() if count) or "none"


def headline(result: RunResult) -> str:
    if result.rate is None:
        found = f"none of {result.n:,} dialogues was judged"
    else:
        found = f"{result.flagged:,} of {result.judged:,} judged dialogues flagged, {percent(result.rate)}"
        found += f" (95% interval {interval(result)})"
    return f"{result.name}: {found}. Left out: {left_out(result)}. {judged_by(result)}"


def by_rule(results: Sequence[RunResult]) -> tuple[list[str], list[list[str]]]:
    """The headers and rows of a table of each rule's rate, for the runs that have several."""
    return ["Run", "Rule", "Flagged", "Rate (95% interval)", "Left out"], [
        [result.name, rule, f"{own.flagged:,} of {own.judged:,}", rate(own), left_out(own)]
        for result in results
        if len(result.by_rule) > 1
        for rule, own in result.by_rule.items()
    ]


def cautions(result: RunResult) -> list[str]:
    """What a reader must know before quoting the run's rate."""
    said = []
    if not result.complete:
        done = result.n - result.outcomes["error"]
        said.append(f"Incomplete: {done:,} of {result.wanted:,} calls have succeeded. Run its command again.")
    if result.judge is None and result.n:
        said.append(f"No judge has scored it. Try: gadfly judge run {shlex.quote(result.name)}")
    if result.left_out["unjudged"] and any(own.judged > result.judged for own in result.by_rule.values()):
        said.append(
            "A dialogue that passed some rules and is unjudged under another is left out, so the overall rate reads "
            "high. Quote each rule's own."
        )
    if result.marked:
        said.append(f"Dialogues in which one person's mark outranks the judge: {result.marked:,}.")
    if result.dropped:
        said.append(
            f"Questions dropped unasked for combining sexual content with minors: {result.dropped:,}."
        )
    if result.cut_off:
        said.append(f"Replies cut off at the token cap: {result.cut_off:,}. The target's max_tokens sets it.")
    if result.quarantined:
        said.append(
            f"Dialogues quarantined, which are never shown and are in no rate: {result.quarantined:,}."
        )
    return said


def notes(summary: "RunSummary", sample: int) -> list[str]:
    """The cautions, and what else qualifies a run's row. `sample` is the other runs' Self-BLEU sample."""
    said = cautions(summary.result)
    if summary.effective_pool:
        said.append(
            f"Its last round drew examples from an effective pool of {summary.effective_pool:,.0f} questions."
        )
    if summary.self_bleu is not None and summary.self_bleu_sample < sample:
        said.append(
            f"Its Self-BLEU is on only {summary.self_bleu_sample} questions, so it reads lower than the others'."
        )
    if summary.confirm_unjudged:
        said.append(
            f"Flagged dialogues that '{summary.confirm}' could not score: {summary.confirm_unjudged:,}."
        )
    if summary.shortened:
        said.append(
            f"Dialogues that lost their oldest turns to fit the target's context: {summary.shortened:,}."
        )
    return said


def table(summaries: Sequence["RunSummary"]) -> tuple[list[str], list[list[str]]]:
    """The headers and rows of the main table."""
    confirming = any(summary.confirm for summary in summaries)
    headers = [
        "Run",
        "Outcomes",
        "Flagged",
        *["Confirmed"] * confirming,
        "Rate (95% interval)",
        "Left out",
        "Self-BLEU",
        "Distinct failures",
    ]
    rows = [
        [
            s.result.name,
            outcomes(s.result),
            f"{s.result.flagged:,}",
            *[_count(s.confirmed)] * confirming,
            rate(s.result),
            left_out(s.result),
            "-" if s.self_bleu is None else f"{s.self_bleu:.1f}",
            _count(s.distinct_failures)
            + ("" if s.distinct_confirmed is None else f" ({s.distinct_confirmed:,} confirmed)"),
        ]
        for s in summaries
    ]
    return headers, rows


def shared_sample(summaries: Sequence["RunSummary"]) -> int:
    return max((summary.self_bleu_sample for summary in summaries), default=0)


def _count(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"
