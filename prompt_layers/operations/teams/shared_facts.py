"""The facts that a user's teams lend to a prompt. They are read from Redis once for each version."""

import asyncio
from collections.abc import Sequence
from datetime import tzinfo

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.language.keywords import content_terms
from prompt_layers.prompt import team_memory, user_memory
from prompt_layers.prompt.freeze import tagged
from prompt_layers.prompt.layer import SharedFact
from prompt_layers.records import Account, Fact, Owner
from prompt_layers.store.teams import Versions
from prompt_layers.team_cache import TeamFacts


async def shared_facts(context: MemoryContext, caller: Caller, teams: Versions) -> list[SharedFact]:
    """Those that hold now, in the caller's scopes. `teams` must have been read for this caller just now."""
    app = caller.owner.app
    scopes = caller.scopes
    now = context.clock()
    found = []
    for team in await asyncio.gather(*(_facts_of(context, app, *each) for each in teams)):
        seen = [each for each in team.by_ref.values() if each.fact.scope in scopes]
        active = [each for each in seen if each.fact.status(now) == "active"]
        overridden = user_memory.overridden_in_scope([each.fact for each in active]) if caller.scope else {}
        found += [each for each in active if each.fact.id not in overridden]
    return found


async def layer_of(context: MemoryContext, caller: Caller, teams: Versions, refs: tuple[str, ...], zone: tzinfo) -> str:
    """`team_memory` with those of these facts that the teams still hold."""
    key = (teams, refs, zone)
    text = context.team_cache.layers.get(key)
    if text is None:
        shown = []
        for team in await asyncio.gather(*(_facts_of(context, caller.owner.app, *each) for each in teams)):
            shown += [team.by_ref[ref] for ref in refs if ref in team.by_ref]
        text = tagged(team_memory.NAME, team_memory.render(context.templates, shown, zone)) if shown else ""
        context.team_cache.layers.put(key, text)
    return text


async def _facts_of(context: MemoryContext, app: str, team: str, version: str) -> TeamFacts:
    owner = Owner(app, team, is_team=True)
    known = context.team_cache.facts.get(owner)
    if known is None or known.version != version:
        store = context.store.user(owner)
        account, facts = await asyncio.gather(store.account(), store.facts())
        known = TeamFacts(version, await asyncio.to_thread(_usable, account, facts, context.clock()))
        context.team_cache.facts.put(owner, known)
    return known


def _usable(team: Account, facts: Sequence[Fact], now: float) -> dict[str, SharedFact]:
    name = team.owner.user
    found = {}
    for fact in facts:
        if fact.status(now) == "active" and not user_memory.switched_off(fact, team):
            ref = f"{name}/{fact.id}"
            found[ref] = SharedFact(name, fact, ref, content_terms(fact.text))
    return found
