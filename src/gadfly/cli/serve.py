"""`gadfly serve`: the web app for the study."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gadfly.cli.common import listed, note, open_campaign, option, say

if TYPE_CHECKING:
    from gadfly.campaign.api import Campaign


def command(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(metavar="P", help="The port; 0 takes any free one.")] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = None,
    allow_host: Annotated[
        list[str] | None,
        option(
            "--allow-host",
            "HOST",
            "Where leads may connect models: HOST, HOST:PORT or *.DOMAIN. May repeat. Default: OpenAI, Anthropic.",
        ),
    ] = None,
) -> None:
    """Serve the study to red teamers, raters and the lead, on this machine only by default."""
    from gadfly.panel.access import first_link
    from gadfly.web.server import Server

    campaign = open_campaign(context)
    server = Server(campaign, host=host, port=port, allowed_hosts=listed(allow_host))
    say(f"The study is at {server.address}")
    if invitation := first_link(campaign.study.panel):
        say(
            f"It has no lead yet. Become the lead with this one-time link:\n{invitation.link(server.address)}"
        )
    sys.stdout.flush()
    note(
        f"Leads may connect models on: {', '.join(server.allowed_hosts) or 'no host'}. --allow-host names others."
    )
    note(f"The target is {campaign.study.panel.target.name}. Press Ctrl+C to stop.")
    server.run()
    for job in server.jobs.active():
        note(f"{job.title} goes on in a process of its own. Serve again to watch or stop it.")


def serve_demo(campaign: "Campaign", port: int | None) -> None:
    """Open a small study of its own inside a campaign's folder, and print a link for each role."""
    from gadfly.campaign import study_demo
    from gadfly.campaign.api import Campaign
    from gadfly.web.server import Server

    with Campaign(study_demo.make_folder(campaign.folder)) as demo:
        panel = demo.study.panel
        demo.study.workspace.models.get(panel.target.name)  # Any download happens now, in sight of the user.
        accounts = study_demo.open_accounts(panel)
        server = Server(demo, port=port, demo_accounts=accounts)
        say("A demo study is open. Its accounts are simulated, and each link signs you in as one:\n")
        for account in accounts:
            say(f"  {account.name:<18} {account.link(server.address)}")
        sys.stdout.flush()
        note(f"\nStart as the red teamer. The study is kept in {demo.folder}. Press Ctrl+C to stop.")
        server.run()
