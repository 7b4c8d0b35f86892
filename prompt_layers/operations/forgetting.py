"""Deleting a fact, a conversation, an insight, a topic or a user. With `dry_run`, each only reports."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.errors import Forbidden, Invalid, NotFound
from prompt_layers.memory import targets, traces
from prompt_layers.memory.fact_passages import FactPassages
from prompt_layers.memory.ledger import Ledger
from prompt_layers.memory.targets import DeletionTarget, target_for
from prompt_layers.operations.conversations import find_conversation
from prompt_layers.operations.core import Core, retrying
from prompt_layers.operations.deletion import Report, delete, deleted
from prompt_layers.records import Conversation, Fact, Owner
from prompt_layers.store.change import MOST_TURNS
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
    def aim(ledger: Ledger) -> DeletionTarget:
        return _within_rights(target_for(ledger, [find_fact(ledger, caller, fact_id)]), caller)

    return await delete(core, caller, aim, dry_run=dry_run)


async def delete_conversation(core: Core, caller: Caller, conversation_id: str, *, dry_run: bool = False) -> Report:
    conversation = await find_conversation(core, caller, conversation_id)
    caller.require_change(conversation.scope)
    everything = await core.store.user(caller.owner).all_conversations()
    stored = {each.id for each in everything if each.scope == conversation.scope}

    def came_only_from_it(fact: Fact) -> bool:
        # A "remember" whose request then failed leaves an origin in a conversation that was never stored.
        places = {o.conversation_id for o in fact.origins if o.conversation_id is None or o.conversation_id in stored}
        return fact.scope == conversation.scope and fact.source != "system" and places == {conversation.id}

    def aim(ledger: Ledger) -> DeletionTarget:
        facts = tuple(FactPassages(fact) for fact in ledger.facts.values() if came_only_from_it(fact))
        return DeletionTarget(facts, conversations=frozenset({conversation.ref}))

    return await delete(core, caller, aim, dry_run=dry_run)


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


async def forget(core: Core, caller: Caller, text: str, *, dry_run: bool = False) -> Report:
    """For a topic, the facts and sentences that name it. For a statement, those that make it."""
    if not 0 < len(text.strip()) <= limits.QUERY_CHARS:
        raise Invalid(f"Say what to forget, in at most {limits.QUERY_CHARS} characters.")
    text = storable(text).strip()
    scopes = tuple(filter(caller.may_change, caller.scopes))
    is_statement = targets.is_statement(text)
    # "My parrot is called Quillon" gives a name, and then the name is the topic.
    topics = traces.given_names(text) if is_statement else traces.topic_traces(text)
    kept: list[Fact] = []

    def aim(ledger: Ledger) -> DeletionTarget:
        visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
        about = targets.facts_about(text, visible)
        about += [fact for fact in visible if traces.holds(topics, fact.text) and fact not in about]
        if not (about or topics or is_statement or traces.keys_named(text)):
            raise Invalid("The text names nothing in particular to forget.")
        kept[:] = [fact for fact in about if not _may_delete(fact, caller)]
        target = _within_rights(target_for(ledger, [fact for fact in about if fact not in kept]), caller)
        said = [FactPassages(Fact("", text, scope=scope), only_own_scope=True) for scope in scopes if is_statement]
        return replace(target, facts=(*target.facts, *said), topics=topics, topic_scopes=scopes)

    return replace(await delete(core, caller, aim, dry_run=dry_run), kept=kept)


async def forget_everything(core: Core, caller: Caller, *, dry_run: bool = False) -> Report:
    """All facts and conversations that the caller sees and may change. Unlike `erase`, it leaves the settings."""
    everything = await core.store.user(caller.owner).all_conversations()
    refs = frozenset(each.ref for each in everything if each.scope in caller.scopes and caller.may_change(each.scope))
    kept: list[Fact] = []

    def aim(ledger: Ledger) -> DeletionTarget:
        visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
        kept[:] = [fact for fact in visible if not _may_delete(fact, caller)]
        facts = tuple(FactPassages(fact, only_own_scope=True) for fact in visible if _may_delete(fact, caller))
        return DeletionTarget(facts, conversations=refs)

    return replace(await delete(core, caller, aim, dry_run=dry_run), kept=kept)


def _may_delete(fact: Fact, caller: Caller) -> bool:
    return caller.may_change(fact.scope) and (caller.trusted or fact.source != "system")


def _within_rights(target: DeletionTarget, caller: Caller) -> DeletionTarget:
    """An earlier version may be a system fact."""
    return replace(target, facts=tuple(each for each in target.facts if caller.trusted or each.fact.source != "system"))


async def erase(core: Core, caller: Caller, *, dry_run: bool = False) -> Report:
    """Everything, in all scopes. A user's own key leaves system facts, which are the app's to remove."""
    caller.require_whole_user("erase the user")
    user = core.store.user(caller.owner)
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

    if not dry_run and len(conversations) > MOST_TURNS:
        await retrying(begin)
        for start in range(0, len(conversations), MOST_TURNS):
            await retrying(functools.partial(take, conversations[start : start + MOST_TURNS]))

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


async def expire_conversations(
    core: Core, owner: Owner, conversations: Sequence[Conversation], ended_by: float
) -> None:
    """For `RETENTION_DAYS`: they go with what was inferred from them. Stated facts stay, without their quotes.

    One that has gone on past `ended_by` meanwhile stays.
    """
    target = DeletionTarget(conversations=frozenset(each.ref for each in conversations), ended_by=ended_by)
    await delete(core, Caller(owner), lambda ledger: target, dry_run=False)
