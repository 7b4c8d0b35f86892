"""What becomes of a user's place in teams when they are erased, or merged into another user."""

import functools
from dataclasses import replace

from prompt_layers.context import MemoryContext
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.teams.members import teams_of
from prompt_layers.records import EVERYONE, Origin, Owner


async def has_place(context: MemoryContext, user: Owner) -> bool:
    """Whether any team has the user as a member, or may have a fact of theirs."""
    joined = set(await teams_of(context, user)) - {EVERYONE}
    return bool(joined or await context.store.teams(user.app).authored_in(user.user))


async def pass_on_memberships(context: MemoryContext, user: Owner, heir: str) -> None:
    for team in await teams_of(context, user):
        if team != EVERYONE:
            await context.store.teams(user.app).join(team, heir)


async def depart(context: MemoryContext, user: Owner, heir: str | None = None) -> None:
    """Ends their memberships. Their facts pass to the `heir`, or else stay without their name and quotes."""
    teams = context.store.teams(user.app)
    await teams.leave_all(user.user)
    for team in await teams.authored_in(user.user):
        await retrying(functools.partial(_replace_author, context, user, team, heir))
        await teams.strike_authored(user.user, team)


async def _replace_author(context: MemoryContext, user: Owner, team: str, heir: str | None) -> None:
    store = context.store.user(Owner(user.app, team, is_team=True))
    change = store.change(await store.account())
    theirs = [fact for fact in await store.facts() if fact.author == user.user]
    if theirs:
        change.deletes()
        change.put_facts(replace(fact, author=heir, origins=fact.origins if heir else (Origin(),)) for fact in theirs)
        await change.commit()
