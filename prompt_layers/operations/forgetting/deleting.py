"""Deleting a fact, a conversation, an insight, a topic or a user. With `dry_run`, each only reports."""

from collections.abc import Sequence
from dataclasses import replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound
from prompt_layers.facts import targets
from prompt_layers.facts.fact_passages import FactPassages
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.selection import EVERYTHING, Selection
from prompt_layers.facts.targets import DeletionTarget, target_for
from prompt_layers.language import keywords
from prompt_layers.language.words import storable
from prompt_layers.operations.conversations.transcripts import find_conversation
from prompt_layers.operations.facts.listing import find_fact
from prompt_layers.operations.forgetting.deletion import Report, delete
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Conversation, Fact, Owner


async def delete_fact(context: MemoryContext, caller: Caller, fact_id: str, *, dry_run: bool = False) -> Report:
    def aim(ledger: Ledger) -> DeletionTarget:
        return _within_rights(target_for(ledger, [find_fact(ledger, caller, fact_id)]), caller)

    return await delete(context, caller, aim, dry_run=dry_run)


async def delete_conversation(
    context: MemoryContext, caller: Caller, conversation_id: str, *, dry_run: bool = False
) -> Report:
    conversation = await find_conversation(context, caller, conversation_id)
    caller.require_change(conversation.scope)
    everything = await context.store.user(caller.owner).all_conversations()
    stored = {each.id for each in everything if each.scope == conversation.scope}

    def came_only_from_it(fact: Fact) -> bool:
        # A "remember" whose request then failed leaves an origin in a conversation that was never stored.
        places = {o.conversation_id for o in fact.origins if o.conversation_id is None or o.conversation_id in stored}
        return fact.scope == conversation.scope and fact.source != "system" and places == {conversation.id}

    def aim(ledger: Ledger) -> DeletionTarget:
        facts = tuple(FactPassages(fact) for fact in ledger.facts.values() if came_only_from_it(fact))
        return DeletionTarget(facts, conversations=frozenset({conversation.ref}))

    return await delete(context, caller, aim, dry_run=dry_run)


async def delete_insight(context: MemoryContext, caller: Caller, insight_id: str, *, dry_run: bool = False) -> Report:
    """Its messages stay, and no later run makes an insight of them again."""
    user = context.store.user(caller.owner)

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


async def forget(
    context: MemoryContext,
    caller: Caller,
    text: str,
    *,
    dry_run: bool = False,
    fact_ids: Sequence[str] = (),
    selection: Selection = EVERYTHING,
) -> Report:
    """For a topic, the facts and sentences that name it. For a statement, those that make it. `fact_ids` go too."""
    if not 0 < len(text.strip()) <= limits.QUERY_CHARS:
        raise Invalid(f"Say what to forget, in at most {limits.QUERY_CHARS} characters.")
    text = storable(text).strip()
    scopes = tuple(filter(caller.may_change, caller.scopes))
    is_statement = targets.is_statement(text)
    # "My parrot is called Quillon" gives a name, and then the name is the topic.
    topics = keywords.given_names(text) if is_statement else keywords.topic_traces(text)
    kept: list[Fact] = []
    spared: Sequence[str] = ()
    if selection.unticked and not dry_run:
        # The tombstones are set before anything is read, and must know what stays.
        spared = (await forget(context, caller, text, dry_run=True, fact_ids=fact_ids, selection=selection)).spared

    def aim(ledger: Ledger) -> DeletionTarget:
        visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
        about = targets.facts_about(text, visible)
        about += [
            fact for fact in visible if (fact.id in fact_ids or keywords.holds(topics, fact.text)) and fact not in about
        ]
        if not (about or topics or is_statement or keywords.keys_named(text)):
            raise Invalid("The text names nothing in particular to forget.")
        kept[:] = [fact for fact in about if not _may_delete(fact, caller)]
        target = _within_rights(target_for(ledger, [fact for fact in about if fact not in kept]), caller)
        said = [FactPassages(Fact("", text, scope=scope), only_own_scope=True) for scope in scopes if is_statement]
        spared_texts = (*spared, *(fact.text for fact in visible if fact.id in selection.unticked))
        return DeletionTarget((*target.facts, *said), topics, scopes, selection=selection, spared_texts=spared_texts)

    return replace(await delete(context, caller, aim, dry_run=dry_run), kept=kept)


async def forget_everything(context: MemoryContext, caller: Caller, *, dry_run: bool = False) -> Report:
    """All facts and conversations that the caller sees and may change. Unlike `erase`, it leaves the settings."""
    everything = await context.store.user(caller.owner).all_conversations()
    refs = frozenset(each.ref for each in everything if each.scope in caller.scopes and caller.may_change(each.scope))
    kept: list[Fact] = []

    def aim(ledger: Ledger) -> DeletionTarget:
        visible = [fact for fact in ledger.facts.values() if fact.scope in caller.scopes]
        kept[:] = [fact for fact in visible if not _may_delete(fact, caller)]
        facts = tuple(FactPassages(fact, only_own_scope=True) for fact in visible if _may_delete(fact, caller))
        return DeletionTarget(facts, conversations=refs)

    return replace(await delete(context, caller, aim, dry_run=dry_run), kept=kept)


def _may_delete(fact: Fact, caller: Caller) -> bool:
    return caller.may_change(fact.scope) and caller.has_say_over(fact)


def _within_rights(target: DeletionTarget, caller: Caller) -> DeletionTarget:
    """An earlier version may be a system fact, or another member's."""
    return replace(target, facts=tuple(each for each in target.facts if caller.has_say_over(each.fact)))


async def expire_conversations(
    context: MemoryContext, owner: Owner, conversations: Sequence[Conversation], ended_by: float
) -> None:
    """For `RETENTION_DAYS`: they go with what was inferred from them. Stated facts stay, without their quotes.

    One that has gone on past `ended_by` meanwhile stays.
    """
    target = DeletionTarget(conversations=frozenset(each.ref for each in conversations), ended_by=ended_by)
    await delete(context, Caller(owner), lambda ledger: target, dry_run=False)
