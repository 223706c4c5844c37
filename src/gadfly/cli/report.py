"""`gadfly report`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from gadfly.cli.common import JsonFlag, RevealFlag, note, open_workspace, say, say_json, say_table
from gadfly.cli.running import say_by_rule
from gadfly.domain.text import counted, percent


def command(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="Only these runs.")] = None,
    as_json: JsonFlag = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", metavar="FILE", help="Where to write it. Default: report.html in DIR."),
    ] = None,
    quick_map: Annotated[
        bool, typer.Option("--quick-map", help="Draw the coverage map by PCA, without waiting for UMAP.")
    ] = False,
    reveal: RevealFlag = False,
    system_prompt: Annotated[
        bool, typer.Option("--system-prompt", help="Include the system prompts of the models.")
    ] = False,
) -> None:
    """Print each run's figures, and write report.html."""
    gc.set_threshold(100_000)  # A large report keeps millions of objects, which each collection walks again.
    from gadfly.campaign import reports
    from gadfly.report import wording
    from gadfly.report.sections import collapse, corrected, probes

    workspace = open_workspace(context)
    evidence = reports.evidence(workspace, names or (), quick_map=quick_map, system_prompt=system_prompt)
    path = reports.write_report(workspace, evidence, output)
    if as_json:
        say_json(reports.findings(evidence, reveal=reveal))
        return
    if summaries := evidence.summaries:
        say_table(*wording.table(summaries))
        say_by_rule([summary.result for summary in summaries])
    else:
        note("There are no runs yet. Start one with: gadfly run --name first")
    for summary in summaries:
        for line in wording.notes(summary, wording.shared_sample(summaries)):
            say(f"{summary.result.name}: {line}")
    for spread in evidence.of(collapse.compute):
        if spread.warning:
            say(f"{spread.run}: {spread.warning}")
        if spread.provoked:
            say(f"{spread.run}: {percent(spread.provoked)} of its failures came after abuse.")
    for probed in evidence.of(probes.compute):
        if probed.unprobed:
            say(
                f"{probed.run}: It probed {probed.probed:,} of {probed.passages:,} passages. The report lists the rest."
            )
    for found in evidence.of(corrected.compute):
        if found.corrected.value is not None:
            verdicts = counted(found.verdicts, "simulated verdict" if found.simulated else "verdict")
            under = f" under {found.only_rule}" if found.only_rule else ""
            say(
                f"{found.run}: By {verdicts}, the corrected rate{under} is {wording.estimate(found.corrected)}."
            )
    say(f"Report: {path}")
