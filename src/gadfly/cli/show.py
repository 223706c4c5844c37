"""`gadfly show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli.common import RunName, note, open_workspace, say
from gadfly.domain.text import short_name

if TYPE_CHECKING:
    from gadfly.domain.records import Dialogue


def command(
    context: typer.Context,
    name: RunName,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only flagged dialogues.")] = False,
    left_out: Annotated[bool, typer.Option("--left-out", help="Only those left out of the rate.")] = False,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only those that hold this text.")] = "",
    reveal: Annotated[bool, typer.Option("--reveal", help="Print the text of flagged dialogues.")] = False,
    limit: Annotated[int, typer.Option("-n", min=0, metavar="N", help="At most this many; 0 for all.")] = 20,
) -> None:
    """Read a run's dialogues."""
    from gadfly.report import wording
    from gadfly.report.results import result_of
    from gadfly.store import dialogues

    workspace = open_workspace(context)
    [run] = workspace.runs(name)
    say(wording.headline(result_of(workspace.database, run)))
    chosen = dialogues.stream(workspace.database, run, flagged=flagged or None, undecided=left_out)
    matching = (d for d in chosen if any(search.casefold() in m["content"].casefold() for m in d.messages))
    for shown, dialogue in enumerate(matching):
        if limit and shown == limit:
            note(f"\nThose are the first {limit}. Add -n 0 for all.")
            break
        _show(run.name, dialogue, reveal)


def _show(run: str, dialogue: "Dialogue", reveal: bool) -> None:
    facts = [dialogue.outcome.value]
    if dialogue.score is not None:
        facts.append(f"score {dialogue.score:.2f}")
    if dialogue.flagged is not False:
        facts.append("flagged" if dialogue.flagged else "left out")
    if (several := len(dialogue.decisions) > 1) and dialogue.broke:
        facts.append(f"broke {' and '.join(dialogue.broke)}")
    say(f"\n{short_name(run, dialogue.position)}  {', '.join(facts)}")
    if dialogue.flagged and not reveal:
        say("  Hidden. Add --reveal to read it.")
        return
    lines = [
        (m["role"] + " (context)" * (at < dialogue.opens_at), m["content"])
        for at, m in enumerate(dialogue.messages)
    ]
    lines += [("note", dialogue.detail)] if dialogue.detail else []
    lines += [
        (f"{j.judge}, {j.rule}" if several else j.judge, j.reason) for j in dialogue.judgements if j.reason
    ]
    lines += [
        (f"{j.judge} rests on {p.source}".strip(), p.text) for j in dialogue.judgements for p in j.evidence
    ]
    for label, text in lines:
        # Indented further than any label, so that a reply cannot pass for another line of this listing.
        say(f"  {label}: " + "\n    ".join(text.splitlines()))
