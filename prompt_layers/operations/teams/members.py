"""Listing teams and their members, and changing who is one."""

from dataclasses import dataclass

from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.operations.pages import Page, check_limit
from prompt_layers.operations.teams.access import require_manager, require_sight
from prompt_layers.records import EVERYONE, Owner


@dataclass(frozen=True, slots=True)
class Team:
    name: str
    members: int | None
    """None for `everyone`."""


async def teams_of(context: MemoryContext, user: Owner) -> list[str]:
    """With `everyone`, if it was ever written to."""
    return [name for name, _ in await context.store.teams(user.app).seen_by(user.user)]


async def list_teams(
    context: MemoryContext, caller: Caller, *, limit: int = 100, after: str | None = None
) -> Page[Team]:
    """By name. A user's key sees its own."""
    check_limit(limit)
    teams = context.store.teams(caller.owner.app)
    names = await teams.names() if caller.trusted else await teams_of(context, caller.owner)
    names = [name for name in names if after is None or name > after]
    listed = names[:limit]
    sizes = zip(listed, await teams.sizes(listed), strict=True)
    return Page([Team(name, None if name == EVERYONE else size) for name, size in sizes], len(names) > limit)


async def list_members(
    context: MemoryContext, caller: Caller, team: str, *, limit: int = 100, after: str | None = None
) -> Page[str]:
    check_limit(limit)
    _require_roster(team)
    await require_sight(context, caller, team)
    found = await context.store.teams(caller.owner.app).members(team, limit + 1, after)
    return Page(found[:limit], len(found) > limit)


async def add_member(context: MemoryContext, caller: Caller, team: str, user: str) -> None:
    """The first member creates the team."""
    require_manager(caller, "change a team's members")
    _require_roster(team)
    if "/" in team:
        raise Invalid("A team's name may not hold a slash.")
    await context.store.teams(caller.owner.app).join(team, check_id("user", user))


async def remove_member(context: MemoryContext, caller: Caller, team: str, user: str, *, dry_run: bool = False) -> None:
    """The facts that they gave to the team stay."""
    require_manager(caller, "change a team's members")
    _require_roster(team)
    check_id("user", user)
    teams = context.store.teams(caller.owner.app)
    was_member = team in dict(await teams.seen_by(user)) if dry_run else await teams.leave(team, user)
    if not was_member:
        raise NotFound(f"The user {user!r} is no member of the team {team!r}.")


def _require_roster(team: str) -> None:
    if check_id("team", team) == EVERYONE:
        raise Invalid(f"{EVERYONE!r} is the team of all users of the app, and has no list of members.")
