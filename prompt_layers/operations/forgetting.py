"""Deleting a fact, a conversation, an insight, a topic or a user. With `dry_run`, each only reports."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Forbidden, Invalid, NotFound
from prompt_layers.memory import sweep, traces
from prompt_layers.memory.ledger import Ledger
from prompt_layers.memory.sweep import Hunt, Scent, hunt_for
from prompt_layers.operations.conversations import find_conversation
from prompt_layers.operations.core import Core, retrying
from prompt_layers.operations.deletion import Deletion, Report, deleted
from prompt_layers.records import Conversation, Fact, Owner
from prompt_layers.words import storable


def find_fact(ledger: Ledger, caller: Caller, fact_id: str) -> Fact:
    """One that the caller may change."""
    fact = ledger.facts.get(fact_id)
    if fact is None or fact.scope not in caller.scopes:
        raise NotFound("There is no such fact.")
    caller.require_change(fact.scope)
    if fact.source == "system" and not caller.trusted:
        raise Forbidden("A system fact can be changed only with the admin's or an app's key.")
    return fact


async def read_ledger(core: Core, caller: Caller) -> Ledger:
    return Ledger(await core.store.user(caller.owner).facts(), core.clock())


async def delete_fact(core: Core, caller: Caller, fact_id: str, *, dry_run: bool = False) -> Report:
    ledger = await read_ledger(core, caller)
    hunt = hunt_for(ledger, [find_fact(ledger, caller, fact_id)])
    return await Deletion(core, caller, _sparing(hunt, ledger, caller)).run(dry_run=dry_run)


async def delete_conversation(core: Core, caller: Caller, conversation_id: str, *, dry_run: bool = False) -> Report:
    conversation = await find_conversation(core, caller, conversation_id)
    caller.require_change(conversation.scope)
    ledger = await read_ledger(core, caller)
    stored = {
        each.id for each in await core.store.user(caller.owner).all_conversations() if each.scope == conversation.scope
    }

    def came_only_from_it(fact: Fact) -> bool:
        # A "remember" whose request then failed leaves an origin in a conversation that was never stored.
        places = {o.conversation_id for o in fact.origins if o.conversation_id is None or o.conversation_id in stored}
        return fact.scope == conversation.scope and fact.source != "system" and places == {conversation.id}

    doomed = [fact for fact in ledger.facts.values() if came_only_from_it(fact)]
    hunt = replace(hunt_for(ledger, doomed, gently=True), conversation=conversation.ref)
    return await Deletion(core, caller, _sparing(hunt, ledger, caller)).run(dry_run=dry_run)


async def delete_insight(core: Core, caller: Caller, insight_id: str, *, dry_run: bool = False) -> Report:
    """Its messages stay, and no later run makes an insight of them again."""
    user = core.store.user(caller.owner)

    async def attempt() -> Report:
        change = user.change(await user.account())
        found = [each for each in await user.insights() if each.id == insight_id and each.scope in caller.scopes]
        if not found:
            raise NotFound("There is no such insight.")
        caller.require_change(found[0].scope)
        if not dry_run:
            change.deletes()
            change.put_insights((), [insight_id])
            change.dismiss(found[0].sources)
            await change.commit()
        return Report(insights=found, insight_count=1)

    return await retrying(attempt)


async def forget(core: Core, caller: Caller, text: str, *, dry_run: bool = False, only_facts: bool = False) -> Report:
    """Removes the facts and passages about `text`. `only_facts` follows just the facts that it names."""
    if not 0 < len(text.strip()) <= limits.QUERY_CHARS:
        raise Invalid(f"Say what to forget, in at most {limits.QUERY_CHARS} characters.")
    text = storable(text)
    ledger = await read_ledger(core, caller)
    topic = () if only_facts else traces.topic_traces(text)
    visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
    about = list(traces.aim(text, visible))
    if exact := [fact for fact in about if traces.singles_out(text, fact)]:
        # Others may hold the target's words too: "I live in Lyon" is in "My sister lives in Lyon".
        others = [f for f in visible if f not in exact and f.source != "inferred" and f.status(ledger.now) == "active"]
        about = [fact for fact in about if fact not in others]
        topic = tuple(trace for trace in topic if not any(traces.holds([trace], fact.text) for fact in others))
    about += [fact for fact in visible if traces.holds(topic, fact.text) and fact not in about]
    if not about and not topic and not only_facts:
        raise Invalid("The text names nothing in particular to forget.")
    kept = [f for f in about if not caller.may_change(f.scope) or (f.source == "system" and not caller.trusted)]
    hunt = hunt_for(ledger, [fact for fact in about if fact not in kept])
    if topic:
        hunt = replace(hunt, scents=(*hunt.scents, Scent(topic, tuple(filter(caller.may_change, caller.scopes)))))
    if not hunt.scents:
        return Report(kept=kept)
    return replace(await Deletion(core, caller, _sparing(hunt, ledger, caller)).run(dry_run=dry_run), kept=kept)


def _sparing(hunt: Hunt, ledger: Ledger, caller: Caller) -> Hunt:
    """An earlier version may be a system fact."""
    facts = (ledger.facts[fact_id] for fact_id in hunt.facts)
    return replace(hunt, facts=frozenset(fact.id for fact in facts if caller.trusted or fact.source != "system"))


async def erase(core: Core, caller: Caller, *, dry_run: bool = False) -> Report:
    """Everything, in all scopes. A user's own key leaves system facts, which are the app's to remove."""
    caller.require_whole_user("erase the user")
    user = core.store.user(caller.owner)
    conversations = await user.all_conversations()
    messages = sum([len(turn.messages) async for _, turns, _ in user.contents(conversations) for turn in turns])

    async def attempt() -> Report:
        account = await user.account()
        ledger, insights = await read_ledger(core, caller), await user.insights()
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
            touched=len(conversations),
            kept=kept,
        )

    report = await retrying(attempt)
    if not dry_run:
        await deleted(core, caller.owner)
    return report


async def expire_conversations(core: Core, owner: Owner, conversations: Sequence[Conversation]) -> None:
    """For `RETENTION_DAYS`: they go with what was inferred from them. Stated facts stay, without their quotes.

    Raises `Stale` if one of them has changed since it was read.
    """
    user = core.store.user(owner)
    change = user.change(await user.account())
    ledger = Ledger(await user.facts(), core.clock())
    lost: sweep.Lost = {(each.scope, each.id): None for each in conversations}
    sweep.sweep_facts(Hunt(), ledger, lost)
    insights = sweep.sweep_insights(Hunt(), await user.insights(), lost)
    change.deletes()
    change.expect_unchanged()
    for conversation in conversations:
        change.drop(conversation)
    change.put_facts(ledger.changed, ledger.removed)
    if insights:
        change.put_insights((), [insight.id for insight in insights])
        change.insights_outdated()
    await change.commit()
    await deleted(core, owner)
