"""What a user, or a model on their behalf, gives to one of their teams."""

from dataclasses import replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import FactConflict, FactRefused, Forbidden, NotFound
from prompt_layers.facts.conflicts import Refuse
from prompt_layers.facts.drafting import NewFact
from prompt_layers.facts.ledger import Saved
from prompt_layers.language.commands import Remember
from prompt_layers.operations.facts.revising import UserFacts, revise
from prompt_layers.operations.facts.saving import save_fact
from prompt_layers.operations.teams.access import for_team
from prompt_layers.operations.teams.members import teams_of
from prompt_layers.records import EVERYONE, Origin

# It does not quote the other fact: a notice is kept in the debug record, past the user's membership.
_CONTRADICTS = "It contradicts a fact of the team that cannot be replaced from here."


async def team_meant(context: MemoryContext, caller: Caller, named: str) -> str:
    """The user's team of that name in any case, or without a name their only one. Raises `FactRefused`."""
    if named.casefold() == EVERYONE:
        return EVERYONE
    own = [team for team in await teams_of(context, caller.owner) if team != EVERYONE]
    if named in own:
        return named
    fitting = [team for team in own if not named or team.casefold() == named.casefold()]
    if len(fitting) == 1:
        return fitting[0]
    if not own:
        raise FactRefused("The user is in no team.")
    raise FactRefused(f"The user must say again which of their teams it is for: {', '.join(own)}.")


async def share(
    context: MemoryContext, caller: Caller, team: str, command: Remember, timezone: str | None, *, dry_run: bool
) -> Saved:
    """With the user's rights, whatever the key. Raises `FactRefused`."""
    if not (await context.store.user(caller.owner).account()).switches.saved_memory:
        raise FactRefused("The user has switched saved memory off.")
    # It names no conversation, since the other members may not open one.
    origin = Origin(quote=command.quote or None, key=caller.key_id)
    new = NewFact(
        command.text, "user", caller.scope, origin, kind=command.kind, timezone=timezone, author=caller.owner.user
    )

    def edit(facts: UserFacts) -> Saved:
        result = save_fact(facts, new, replace=context.config.on_conflict == "replace")
        if isinstance(result, Refuse):
            raise FactRefused(_CONTRADICTS)
        return result

    try:
        member = await for_team(context, replace(caller, authority="user"), team, writes=True)
        return await revise(context, member, edit, chat=True, dry_run=dry_run)
    except (Forbidden, NotFound) as refusal:
        raise FactRefused(str(refusal)) from None
    except FactConflict:
        raise FactRefused(_CONTRADICTS) from None
