"""The teams' part in `memory_user_edits`. In a chat the model only views their facts; over MCP it may change them."""

import asyncio
from dataclasses import replace
from datetime import tzinfo

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.operations.facts import editing, listing
from prompt_layers.operations.teams.access import for_team
from prompt_layers.operations.teams.shared_facts import shared_facts
from prompt_layers.operations.tools import tool_edits
from prompt_layers.operations.tools.excerpts import most_that_fit
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.prompt import team_memory
from prompt_layers.prompt.freeze import tagged


async def view(context: MemoryContext, caller: Caller, team: str | None, about: str, zone: tzinfo, tokens: int) -> str:
    """The facts of that team, or of all the user's teams; those that bear on `about` first. Empty if there are none."""
    teams = await context.store.teams(caller.owner.app).seen_by(caller.owner.user)
    shared = await shared_facts(context, caller, tuple(each for each in teams if team in (None, each[0])))

    def write() -> str:
        best = team_memory.ranked(shared, about, {})

        def render(count: int) -> str:
            text = context.templates.render("recall/team_facts", shared=best[:count], more=len(best) - count, zone=zone)
            return tagged(team_memory.NAME, text)

        most = min(len(best), tokens // team_memory.LEAST_TOKENS_A_FACT + 1)
        return render(most_that_fit(context, render, most, tokens))

    return await asyncio.to_thread(write) if shared else ""


async def change(
    context: MemoryContext, caller: Caller, team: str, command: str, text: str, fact_id: str | None
) -> Notice:
    """`add`, `replace` or `remove`, which retires."""
    member = await for_team(context, caller, team, writes=True)
    if command == "add":
        remember = replace(tool_edits.as_command(text, text), quote="", team=team)
        return await commands.remember_for_team(context, caller, remember, None, confirmed=True, dry_run=False)
    active = (await listing.list_facts(context, member, limit=limits.ACTIVE_FACTS)).items
    old = await asyncio.to_thread(tool_edits.pick, active, fact_id, text if command == "remove" else None)
    if command == "remove":
        return await tool_edits.remove(context, member, old)
    return Notice("shared", (await editing.edit_fact(context, member, old.id, text=text)).text, team)
