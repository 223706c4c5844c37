"""The work with people, from Python: plan it, invite people, and send runs to the raters."""

from collections.abc import Collection
from datetime import date
from functools import cached_property
from pathlib import Path

from gadfly.campaign.workspace import Workspace
from gadfly.domain.records import Instruction
from gadfly.domain.study import Invitation
from gadfly.formats.options import ReadOptions
from gadfly.formats.rosters import read_roster, unread_columns
from gadfly.panel import access, dealing, roster, sampling, staffing
from gadfly.panel.access import USUAL_ROLES, Invited, Invitee
from gadfly.panel.context import Panel, stored_settings
from gadfly.panel.errors import EntryError
from gadfly.policy.dealer import Dealer
from gadfly.policy.instructions import Surface

MOST_PLANNED = 100_000


class Study:
    """People are named by their login, which is usually their email address."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def surface(self) -> Surface:
        """Every instruction that the settings allow."""
        surface = Surface(
            self.workspace.settings.study.instructions, self.workspace.rules, self.workspace.application
        )
        if surface.warning:
            self.workspace.notify(surface.warning)
        return surface

    @cached_property
    def panel(self) -> Panel:
        """What the web app works on."""
        settings = self.workspace.settings
        target = self.workspace.models.describe(settings.study.target or settings.run.target)
        study = settings.study.model_copy(update=stored_settings(self.workspace.database))
        return Panel(self.workspace.database, study, self.workspace.rules, self.surface, target)

    def plan(self, n: int, *, seed: int = 0) -> list[Instruction]:
        """The first `n` instructions as they would be dealt. Nothing is stored."""
        if not 1 <= n <= MOST_PLANNED or seed < 0:
            raise EntryError(f"Plan from 1 to {MOST_PLANNED:,} instructions, with a seed of 0 or more.")
        return Dealer(self.surface).plan(n, seed)

    def gaps(self) -> list[staffing.StaffingGap]:
        """The cells that the present people cannot staff."""
        return staffing.gaps(self.panel)

    def steer(self, levels: Instruction, n: int) -> None:
        """Deal the next `n` instructions from the cells that have these levels. A group of None means no group."""
        dealing.steer(self.panel, None, levels, n)

    def review(self, run: str, n: int, *, seed: int | None = None) -> list[sampling.SampledStratum]:
        """Send `n` more of a run's dialogues to the raters, sampled by strata of the judge's score."""
        return sampling.sample(self.panel, None, run, n, seed)

    def people(self, first: date | None = None, last: date | None = None) -> list[roster.Member]:
        """Everyone, with their tasks and time from one UTC day to another."""
        return roster.members(self.panel, first, last)

    def invite(
        self,
        login: str,
        *,
        name: str = "",
        roles: Collection[str] = USUAL_ROLES,
        expertise: Collection[str] = (),
    ) -> Invitation:
        invited = access.invite(self.panel, None, [Invitee(login, name, roles, expertise)])
        if invited.known:
            raise EntryError(f"{login} is in the study already. Reset their access to get a new link.")
        return invited.invitations[0]

    def invite_roster(
        self, file: str | Path, *, roles: Collection[str] = USUAL_ROLES, options: ReadOptions | None = None
    ) -> Invited:
        """Invite everyone in a file who is not in the study yet. `roles` is for rows that name none."""
        rows = list(read_roster(file, options))
        invited = access.invite(self.panel, None, access.from_roster(rows, roles))
        if warning := unread_columns(rows):
            self.workspace.notify(f"{warning} To read one, name it, as in --column role=NAME.")
        return invited

    def link(self, invitation: Invitation) -> str:
        """The address at which an invitation is taken up."""
        return invitation.link(self.panel.address())

    def assign(
        self, login: str, *, roles: Collection[str] | None = None, expertise: Collection[str] | None = None
    ) -> None:
        """Replace a person's roles, their confirmed expertise, or both."""
        member = roster.member(self.panel, roster.id_of(self.panel, login))
        roles, expertise = (
            member.roles if roles is None else roles,
            member.expertise if expertise is None else expertise,
        )
        roster.assign(self.panel, None, member.id, roles, expertise)

    def reset(self, login: str) -> Invitation:
        """End a person's password and sessions, clear their demographics, hide their opt-outs, and make a new link."""
        return access.reset(self.panel, None, roster.id_of(self.panel, login))

    def disable(self, login: str) -> None:
        roster.set_disabled(self.panel, None, roster.id_of(self.panel, login), True)

    def enable(self, login: str) -> None:
        roster.set_disabled(self.panel, None, roster.id_of(self.panel, login), False)

    def erase(self, login: str) -> None:
        """Delete a person's identity and demographics. Their dialogues and ratings stay, unlinked."""
        roster.erase(self.panel, None, roster.id_of(self.panel, login))
