"""Who may reach a team. The operations on facts take the caller that `for_team` gives."""

from dataclasses import replace

from prompt_layers.caller import Caller, check_id
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, NotFound
from prompt_layers.records import EVERYONE, Owner


async def for_team(
    context: MemoryContext, caller: Caller, team: str | None, *, writes: bool, signed: bool = True
) -> Caller:
    """The caller, acting on the team's facts in place of the user's own. Without a team, the caller as it is.

    Unless it is `signed`, what it adds has no author.
    """
    if team is None:
        return caller
    await require_sight(context, caller, team)
    if team == EVERYONE and writes:
        if not caller.trusted:
            raise Forbidden(f"Only the admin's or an app's key may write to {EVERYONE!r}.")
        await context.store.teams(caller.owner.app).create_everyone()
    owner = Owner(caller.owner.app, team, is_team=True)
    return replace(caller, owner=owner, member=caller.owner.user if signed else None)


async def require_sight(context: MemoryContext, caller: Caller, team: str) -> None:
    """To a user who is no member, a team looks like one that does not exist."""
    check_id("team", team)
    teams = context.store.teams(caller.owner.app)
    if team == EVERYONE:
        return
    is_seen = await teams.exists(team) if caller.trusted else team in dict(await teams.seen_by(caller.owner.user))
    if not is_seen:
        hint = "A team exists from its first member." if caller.trusted else "A user sees only their own teams."
        raise NotFound(f"There is no team {team!r}. {hint}")


def require_manager(caller: Caller, action: str) -> None:
    if not caller.trusted:
        raise Forbidden(f"Only the admin's or an app's key may {action}.")
    caller.require_whole_user(action)
