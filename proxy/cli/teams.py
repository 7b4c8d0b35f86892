"""`memstrata teams`."""

from typing import TYPE_CHECKING, Annotated

import typer

from prompt_layers import limits
from proxy.cli import deleting
from proxy.cli.deleting import DryRun
from proxy.cli.options import App, Json, Yes, caller_for, with_context
from proxy.cli.output import count, print_list, say, table

if TYPE_CHECKING:
    from prompt_layers.context import MemoryContext

Name = Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")]
Users = Annotated[list[str], typer.Argument(metavar="USER...", help="Their ids.")]


def list_(app: App = "default", as_json: Json = False) -> None:
    """List an app's teams."""
    from prompt_layers.operations.teams.members import Team, list_teams
    from proxy import views

    async def read(context: "MemoryContext") -> list[Team]:
        found: list[Team] = []
        while True:
            after = found[-1].name if found else None
            page = await list_teams(context, caller_for("default", app), limit=limits.PAGE_ITEMS, after=after)
            found += page.items
            if not page.has_more:
                return found

    teams = with_context(read)
    if as_json:
        print_list(views.Team.of(team).model_dump() for team in teams)
        return
    rows = [(team.name, "all users" if team.members is None else f"{team.members:,}") for team in teams]
    table(("Team", "Members"), rows, empty="No teams yet. `memstrata teams add TEAM USER` makes one.")


def members(team: Name, app: App = "default", as_json: Json = False) -> None:
    """List a team's members."""
    from prompt_layers.operations.teams.members import list_members
    from proxy import views

    async def read(context: "MemoryContext") -> list[str]:
        found: list[str] = []
        while True:
            after = found[-1] if found else None
            page = await list_members(context, caller_for("default", app), team, limit=limits.PAGE_ITEMS, after=after)
            found += page.items
            if not page.has_more:
                return found

    users = with_context(read)
    if as_json:
        print_list(views.Member.of(team, user).model_dump() for user in users)
    else:
        table(("User",), [(user,) for user in users], empty=f"The team {team!r} has no members.")


def add(team: Name, users: Users, app: App = "default") -> None:
    """Add users to a team. The first member creates it."""
    from prompt_layers.operations.teams.members import add_member

    async def change(context: "MemoryContext") -> None:
        for user in users:
            await add_member(context, caller_for("default", app), team, user)

    with_context(change)
    say(f"Added {count(len(set(users)), 'user')} to {team}.")


def remove(team: Name, users: Users, app: App = "default") -> None:
    """Take users out of a team. The facts that they gave to it stay."""
    from prompt_layers.operations.teams.members import remove_member

    async def change(context: "MemoryContext") -> None:
        # A misspelt name must not leave the list half done.
        for dry_run in (True, False):
            for user in set(users):
                await remove_member(context, caller_for("default", app), team, user, dry_run=dry_run)

    with_context(change)
    say(f"Removed {count(len(set(users)), 'user')} from {team}.")


def delete(team: Name, app: App = "default", dry_run: DryRun = False, yes: Yes = False, as_json: Json = False) -> None:
    """Delete a team, with its facts and its list of members."""
    from prompt_layers.operations.forgetting.erasing import erase_team

    caller = caller_for("default", app)
    deleting.delete(
        lambda context, dry_run: erase_team(context, caller, team, dry_run=dry_run),
        dry_run=dry_run,
        yes=yes,
        as_json=as_json,
    )
