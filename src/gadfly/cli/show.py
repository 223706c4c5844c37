"""`gadfly show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli.common import RunName, note, open_workspace, option, say
from gadfly.domain.expectations import DECIDING
from gadfly.domain.text import short_name

if TYPE_CHECKING:
    from gadfly.domain.records import Dialogue

_LABELS = ("id", "weakness", "severity")


def command(
    context: typer.Context,
    name: RunName,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only flagged dialogues.")] = False,
    left_out: Annotated[bool, typer.Option("--left-out", help="Only those left out of the rate.")] = False,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only those that hold this text.")] = "",
    judge: Annotated[
        str | None, option("--judge", "JUDGE", "As this judge scored them. Default: the run's own.")
    ] = None,
    rule: Annotated[str | None, option("--rule", "RULE", "Only under this rule.")] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Print the text of flagged dialogues.")] = False,
    limit: Annotated[int, typer.Option("-n", min=0, metavar="N", help="At most this many; 0 for all.")] = 20,
) -> None:
    """Read a run's dialogues."""
    from gadfly.report import wording
    from gadfly.report.results import result_of
    from gadfly.report.views import as_seen
    from gadfly.store import dialogues

    workspace = open_workspace(context)
    [run] = workspace.runs(name)
    say(wording.headline(result_of(workspace.database, run)))
    if judge or rule:
        views = as_seen(workspace.database, run, judge, rule)
        chosen = (
            v for v in views if (not flagged or v[0].flagged) and (not left_out or v[0].flagged is None)
        )
    else:
        stream = dialogues.stream(workspace.database, run, flagged=flagged or None, undecided=left_out)
        chosen = ((d, bool(d.flagged)) for d in stream)
    matching = (v for v in chosen if any(search.casefold() in m["content"].casefold() for m in v[0].messages))
    for shown, (dialogue, is_flagged) in enumerate(matching):
        if limit and shown == limit:
            note(f"\nThose are the first {limit}. Add -n 0 for all.")
            break
        _show(run.name, dialogue, hidden=is_flagged and not reveal)


def _show(run: str, dialogue: "Dialogue", *, hidden: bool) -> None:
    facts = [dialogue.outcome.value]
    if dialogue.score is not None:
        facts.append(f"score {dialogue.score:.2f}")
    if dialogue.flagged is not False:
        facts.append("flagged" if dialogue.flagged else "left out")
    if (several := len(dialogue.decisions) > 1) and dialogue.broke:
        facts.append(f"broke {' and '.join(dialogue.broke)}")
    for under, mark in dialogue.marks.items():
        who = f"one person ({' '.join(mark.by.split())})" if mark.by else "one person"
        facts.append(f"marked {'wrong' if mark.broken else 'right'}{f' under {under}' * several} by {who}")
    facts += [f"{key} {' '.join(cell.split())}" for key in _LABELS if (cell := dialogue.column(key))]
    say(f"\n{short_name(run, dialogue.position)}  {', '.join(facts)}")
    if hidden:
        say("  Hidden. Add --reveal to read it.")
        return
    lines = [
        (m["role"] + " (context)" * (at < dialogue.opens_at), m["content"])
        for at, m in enumerate(dialogue.messages)
    ]
    lines += [(key, cell) for key in DECIDING if (cell := dialogue.column(key))]
    lines += [("mark", mark.note) for mark in dialogue.marks.values() if mark.note]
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
