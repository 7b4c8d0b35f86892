"""The routes of teams and their members. Their facts are reached by the routes of facts, with `team`."""

from typing import Annotated

from fastapi import Depends, Request

from prompt_layers.caller import Caller
from prompt_layers.operations.forgetting import erasing
from prompt_layers.operations.teams import members
from proxy import views
from proxy.auth.identity import identify_app
from proxy.routes.dependencies import After, DryRun, Limit, WithContext, errors, guarded_router

router = guarded_router("/v1/memory/teams", "Teams")


async def _app_caller(request: Request) -> Caller:
    return await identify_app(request)


AppAsker = Annotated[Caller, Depends(_app_caller)]


@router.get("")
async def list_teams(
    context: WithContext, caller: AppAsker, limit: Limit = 100, after: After = None
) -> views.List[views.Team]:
    """By name. A user's key sees its own teams."""
    page = await members.list_teams(context, caller, limit=limit, after=after)
    return views.List[views.Team].of(page, views.Team.of)


@router.delete("/{team}", responses=errors(404))
async def delete_team(context: WithContext, caller: AppAsker, team: str, dry_run: DryRun) -> views.Deletion:
    """With its facts and its list of members. For the admin's or the app's key."""
    report = await erasing.erase_team(context, caller, team, dry_run=dry_run)
    return views.Deletion.of(report, context.clock(), dry_run=dry_run)


@router.get("/{team}/members", responses=errors(404))
async def list_members(
    context: WithContext, caller: AppAsker, team: str, limit: Limit = 100, after: After = None
) -> views.List[views.Member]:
    """By id."""
    page = await members.list_members(context, caller, team, limit=limit, after=after)
    return views.List[views.Member].of(page, lambda user: views.Member.of(team, user))


@router.put("/{team}/members/{user:path}")
async def add_member(context: WithContext, caller: AppAsker, team: str, user: str) -> views.Member:
    """The first member creates the team. For the admin's or the app's key."""
    await members.add_member(context, caller, team, user)
    return views.Member.of(team, user)


@router.delete("/{team}/members/{user:path}", responses=errors(404))
async def remove_member(context: WithContext, caller: AppAsker, team: str, user: str, dry_run: DryRun) -> views.Member:
    """The facts that they gave to the team stay. For the admin's or the app's key."""
    await members.remove_member(context, caller, team, user, dry_run=dry_run)
    return views.Member.of(team, user)
