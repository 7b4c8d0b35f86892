"""Carrying out a deletion.

It begins by setting tombstones and starting a new generation: from then on no turn or job can add the thing. Then the
conversations are swept in batches, and the facts go last. So one that fails midway can be asked for again.
"""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Stale
from prompt_layers.facts import sweep, tombstones
from prompt_layers.facts.effects import Effect
from prompt_layers.facts.ledger import Ledger
from prompt_layers.facts.sweep import Sweep
from prompt_layers.facts.targets import DeletionTarget
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.operations.conversations.stored_form import THREAD_CHARS
from prompt_layers.operations.forgetting import sweeping
from prompt_layers.operations.forgetting.sweeping import Derived
from prompt_layers.operations.retrying import retrying
from prompt_layers.records import Conversation, Fact, Insight, Message, Owner, Tombstone
from prompt_layers.store.change import MOST_TURNS
from prompt_layers.store.keys import digest

_YIELD_SECONDS = 0.005

Aim = Callable[[Ledger], DeletionTarget]
"""Gives the target for the facts as they stand. It may raise, and then nothing is deleted."""


@dataclass(frozen=True, slots=True)
class Passage:
    conversation: Conversation
    message: Message
    left: Message | None
    """What stays of it."""


@dataclass(frozen=True, slots=True)
class Report:
    """What went, or would. The lists hold only what the caller may see; the counts are whole."""

    facts: Sequence[Fact] = ()
    insights: Sequence[Insight] = ()
    passages: Sequence[Passage] = ()
    """The messages that were removed or lost sentences."""
    fact_count: int = 0
    insight_count: int = 0
    message_count: int = 0
    conversation_count: int = 0
    """Those that went whole."""
    messages_in_whole: int = 0
    """The part of `message_count` that is in those conversations."""
    touched: int = 0
    """Conversations that lost anything."""
    mentions: int = 0
    """Messages that stay, though they hold a distinctive word of a deleted fact. Only those that the caller sees."""
    kept: Sequence[Fact] = ()
    """Facts that matched, but that the caller may not remove."""
    effect: Effect | None = field(default=None, compare=False, repr=False)
    """Set by a dry run. It covers all scopes, so it is for building a prompt and not for showing."""
    spared: Sequence[str] = ()
    """The texts of messages that stay because they were unticked."""

    @property
    def empty(self) -> bool:
        return not (self.fact_count or self.insight_count or self.touched)


def sync_tag(scope: str, key: str) -> str:
    return digest(16, scope, key)


async def delete(
    context: MemoryContext, caller: Caller, aim: Aim, *, dry_run: bool, synced_at: float | None = None
) -> Report:
    """`synced_at` is the time up to which a sync may not bring back a removed system fact; by default, now."""
    user = context.store.user(caller.owner)
    if dry_run or (await user.account()).created_at is None:
        derived = await sweeping.read_derived(context, caller.owner)
        return await _Deletion(context, caller, aim(derived.ledger), derived).run(0)
    target = await retrying(lambda: _begin(context, caller.owner, aim))
    report = await _Deletion(context, caller, target, None).run(synced_at or context.clock())
    await deleted(context, caller.owner)
    return report


async def _begin(context: MemoryContext, owner: Owner, aim: Aim) -> DeletionTarget:
    user = context.store.user(owner)
    account = await user.account()
    target = aim(Ledger(await user.facts(), context.clock()))
    new = await asyncio.to_thread(_tombstones, context, target)
    if not target.conversations:
        new = [replace(each, pending=True) for each in new]
    change = user.change(account)
    change.deletes()
    change.set_tombstones(tombstones.joined(account.tombstones, new))
    await change.commit()
    return target


def _tombstones(context: MemoryContext, target: DeletionTarget) -> list[Tombstone]:
    fingerprinter, now = Fingerprinter(context.store.secret), context.clock()
    found = [
        tombstones.for_topic(fingerprinter, trace, scope, now)
        for scope in target.topic_scopes
        for trace in target.topics
    ]
    for each in target.facts:
        if each.fact.id in target.selection.unticked:
            continue
        tombstone = tombstones.for_fact(fingerprinter, each.wordings, each.names, each.fact.scope, now)
        found.append(
            replace(tombstone, other_scopes=not each.only_own_scope, with_conversation=bool(target.conversations))
        )
    return [tombstones.sparing(fingerprinter, each, target.spared_texts) for each in found]


class _Deletion:
    def __init__(
        self, context: MemoryContext, caller: Caller, target: DeletionTarget, simulated: Derived | None
    ) -> None:
        """With `simulated`, nothing is written, and the changes are made to that."""
        self._context, self._caller, self._target, self._simulated = context, caller, target, simulated
        self._user = context.store.user(caller.owner)
        self._named = {each.fact.id: each.fact for each in target.facts}
        """As they were before any of their origins went."""
        self._swept: list[Sweep] = []
        self._mentions: dict[str, int] = {}
        self._spared: list[str] = []
        self._gone_facts: list[Fact] = []
        self._gone_insights: list[Insight] = []

    async def run(self, synced_at: float) -> Report:
        if self._target.conversations:
            conversations = await self._user.conversations(sorted(self._target.conversations))
        elif self._target.facts or self._target.topics:
            conversations = await self._user.all_conversations()
        else:
            conversations = []
        async for batch in self._batches(conversations):
            try:
                await self._write(batch)
            except Stale:
                for found in batch:
                    await retrying(functools.partial(self._sweep_again, found.conversation.ref))
        await retrying(lambda: self._finish(synced_at))
        return self._report()

    async def _batches(self, conversations: Sequence[Conversation]) -> AsyncIterator[list[Sweep]]:
        """A conversation that is too large for one batch is a batch of its own."""
        batch: list[Sweep] = []
        size, paused = 0, time.monotonic()
        async for conversation, turns, _ in self._user.contents(conversations):
            if sum(len(message.text) for turn in turns for message in turn.messages) > THREAD_CHARS:
                found = await asyncio.to_thread(sweep.sweep_conversation, self._target, conversation, turns)
            else:
                found = sweep.sweep_conversation(self._target, conversation, turns)
            if conversation.scope in self._caller.scopes:
                self._mentions[conversation.ref] = found.mentions
            self._spared += found.spared
            if found.changes:
                if batch and size + sweeping.weight(found) > MOST_TURNS:
                    yield batch
                    batch, size = [], 0
                batch.append(found)
                size += sweeping.weight(found)
            if time.monotonic() - paused > _YIELD_SECONDS:
                await asyncio.sleep(0)
                paused = time.monotonic()
        if batch:
            yield batch

    async def _sweep_again(self, ref: str) -> None:
        """For a conversation that changed since it was read."""
        # Origins that an earlier piece has dealt with are struck off the facts.
        known = {fact.id: fact for fact in await self._user.facts()}
        facts = tuple(replace(each, fact=known.get(each.fact.id, each.fact)) for each in self._target.facts)
        self._target = replace(self._target, facts=facts)
        async for batch in self._batches(await self._user.conversations([ref])):
            await self._write(batch)

    async def _write(self, batch: Sequence[Sweep]) -> None:
        heads = {found.conversation.ref: found.conversation for found in batch}
        steps = [[piece] for piece in sweeping.pieces(batch[0])] if len(batch) == 1 else [list(batch)]
        for step in steps:
            change = self._user.change(await self._user.account())
            change.deletes()
            change.expect_unchanged()
            derived = self._simulated or await sweeping.read_derived(self._context, self._caller.owner)
            await sweeping.sweep_derived(self._context, self._caller.owner, derived, step, self._target)
            for found in step:
                ref = found.conversation.ref
                heads[ref] = sweeping.plan(change, found, heads[ref])
            if not self._simulated:
                derived.write(change)
                await change.commit()
                self._note(derived)
            self._swept += [found for found in step if not found.keeps]

    async def _finish(self, synced_at: float) -> None:
        account = await self._user.account()
        derived = self._simulated or await sweeping.read_derived(self._context, self._caller.owner)
        derived.gone_facts += await asyncio.to_thread(sweep.sweep_facts, self._target, derived.ledger)
        for insight in list(derived.insights.values()):
            if self._target.is_in(insight.text, insight.scope):
                derived.remove_insight(insight.id)
        if not self._simulated and account.created_at is not None:
            change = self._user.change(account)
            change.deletes()
            derived.write(change)
            # One that was lifted meanwhile, as the user said it anew, stays lifted.
            own = {replace(each, at=0) for each in await asyncio.to_thread(_tombstones, self._context, self._target)}
            settled = [
                replace(t, pending=False) if replace(t, at=0, pending=False) in own else t for t in account.tombstones
            ]
            change.set_tombstones(settled)
            for fact in derived.gone_facts:
                if fact.source == "system" and fact.key and fact.superseded_by is None:
                    change.set_synced(sync_tag(fact.scope, fact.key), max(synced_at, fact.confirmed_at))
            await change.commit()
        self._note(derived)

    def _note(self, derived: Derived) -> None:
        self._gone_facts += [self._named.get(fact.id, fact) for fact in derived.gone_facts]
        self._gone_insights += derived.gone_insights

    def _report(self) -> Report:
        scopes = self._caller.scopes
        passages = []
        for found in self._swept:
            if found.conversation.scope in scopes:
                left = {message.id: message for turn in found.turns.values() for message in turn.messages}
                passages += [Passage(found.conversation, each, left.get(each.id)) for each in found.messages]
        return Report(
            facts=[fact for fact in self._gone_facts if fact.scope in scopes],
            insights=[insight for insight in self._gone_insights if insight.scope in scopes],
            passages=passages,
            fact_count=len(self._gone_facts),
            insight_count=len(self._gone_insights),
            message_count=sum(len(found.messages) for found in self._swept),
            conversation_count=sum(found.whole for found in self._swept),
            messages_in_whole=sum(len(found.messages) for found in self._swept if found.whole),
            touched=len({found.conversation.ref for found in self._swept}),
            mentions=sum(self._mentions.values()),
            effect=self._simulated.effect(self._swept) if self._simulated else None,
            spared=self._spared,
        )


async def deleted(context: MemoryContext, owner: Owner) -> None:
    for callback in context.on_deletion:
        await callback(owner)
