"""Erasing a user, or a team."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.operations.facts.listing import read_ledger
from prompt_layers.operations.forgetting.deletion import Report, deleted
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.teams import access, departures
from prompt_layers.records import Conversation
from prompt_layers.store.change import MOST_TURNS


async def erase(context: MemoryContext, caller: Caller, *, dry_run: bool = False) -> Report:
    """Everything, in all scopes. A user's own key leaves system facts, which are the app's to remove."""
    caller.require_whole_user("erase the user")
    user = context.store.user(caller.owner)
    conversations = await user.all_conversations()
    messages = sum([len(turn.messages) async for _, turns, _ in user.contents(conversations) for turn in turns])

    async def begin() -> None:
        change = user.change(await user.account())
        change.begin_erasure()
        await change.commit()

    async def take(batch: Sequence[Conversation]) -> None:
        change = user.change(await user.account())
        change.erase_conversations(each.ref for each in batch)
        await change.commit()

    if not dry_run:
        await departures.depart(context, caller.owner)
    if not dry_run and len(conversations) > MOST_TURNS:
        await retrying(begin)
        for start in range(0, len(conversations), MOST_TURNS):
            await retrying(functools.partial(take, conversations[start : start + MOST_TURNS]))

    async def attempt() -> Report:
        account = await user.account()
        ledger, insights = await read_ledger(context, caller), await user.insights()
        kept = [] if caller.trusted else [fact for fact in ledger.active() if fact.source == "system"]
        if not dry_run:
            change = user.change(account)
            change.erase()
            if kept:
                change.register()
                change.put_facts(replace(f, origins=tuple(o for o in f.origins if not o.message_id)) for f in kept)
            await change.commit()
        return Report(
            fact_count=len(ledger.facts) - len(kept),
            insight_count=len(insights),
            message_count=messages,
            conversation_count=len(conversations),
            messages_in_whole=messages,
            touched=len(conversations),
            kept=kept,
        )

    report = await retrying(attempt)
    if not dry_run:
        await deleted(context, caller.owner)
    return report


async def erase_team(context: MemoryContext, caller: Caller, team: str, *, dry_run: bool = False) -> Report:
    """Its facts, in all scopes, and its list of members."""
    access.require_manager(caller, "delete a team")
    owner = (await access.for_team(context, caller, team, writes=not dry_run)).owner
    store = context.store.user(owner)

    async def attempt() -> Report:
        await access.require_sight(context, caller, team)
        change = store.change(await store.account())
        facts = await store.facts()
        if not dry_run:
            change.erase()
            await change.commit()
            await deleted(context, owner)
        return Report(facts=facts, fact_count=len(facts))

    return await retrying(attempt)
