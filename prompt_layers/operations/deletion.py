"""Carrying out a deletion, in two atomic steps.

The first sets the tombstones and starts a new generation: from then on no turn or job can add the thing.
The second removes it from all that is stored. A crash between the two leaves it there, to be deleted again.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from prompt_layers.caller import Caller
from prompt_layers.history import Marker
from prompt_layers.memory import sweep, tombstones
from prompt_layers.memory.ledger import Ledger
from prompt_layers.memory.sweep import Hunt
from prompt_layers.operations.conversations import THREAD_CHARS
from prompt_layers.operations.core import Core, retrying
from prompt_layers.records import Conversation, Fact, Insight, Message, Owner, Turn
from prompt_layers.store.change import Change
from prompt_layers.store.keys import digest

_PASSAGES_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Passage:
    conversation_id: str
    message: Message


@dataclass(frozen=True, slots=True)
class Report:
    """What went, or would. The lists hold only what the caller may see; the counts are whole."""

    facts: Sequence[Fact] = ()
    insights: Sequence[Insight] = ()
    passages: Sequence[Passage] = ()
    """The first hundred of the messages that were removed or lost sentences."""
    fact_count: int = 0
    insight_count: int = 0
    message_count: int = 0
    conversation_count: int = 0
    """Those that went whole."""
    touched: int = 0
    """Conversations that lost anything."""
    kept: Sequence[Fact] = ()
    """Facts that matched, but that the caller may not remove."""

    @property
    def empty(self) -> bool:
        return not (self.fact_count or self.insight_count or self.touched)


@dataclass(frozen=True, slots=True)
class _Finding:
    """In one conversation."""

    revision: int
    turns: dict[int, Turn] = field(default_factory=dict)
    messages: Sequence[Message] = ()
    emptied: bool = False


def sync_tag(scope: str, key: str) -> str:
    return digest(16, scope, key)


class Deletion:
    def __init__(self, core: Core, caller: Caller, hunt: Hunt) -> None:
        self._core, self._caller, self._hunt = core, caller, hunt
        self._user = core.store.user(caller.owner)
        self._findings: dict[str, _Finding] = {}

    async def run(self, *, dry_run: bool, synced_at: float | None = None) -> Report:
        """`synced_at` is the time up to which a sync may not bring back a removed system fact; by default, now."""
        if dry_run:
            return await self._remove(None)
        await retrying(self._seal)
        report = await retrying(lambda: self._remove(synced_at or self._core.clock()))
        await deleted(self._core, self._caller.owner)
        return report

    async def _seal(self) -> None:
        account = await self._user.account()
        if account.created_at is None:
            return
        marker, now = Marker(self._core.store.secret), self._core.clock()
        new = [
            tombstone
            for scent in self._hunt.scents
            for tombstone in tombstones.engrave(marker, scent.traces, min(scent.scopes or [""]), now)
        ]
        change = self._user.change(account)
        change.deletes()
        change.set_tombstones(tombstones.joined(account.tombstones, new))
        await change.commit()

    async def _remove(self, synced_at: float | None) -> Report:
        account = await self._user.account()
        if account.created_at is None:
            return Report()
        change = self._user.change(account)
        change.deletes()
        change.expect_unchanged()
        conversations = await self._find()
        lost: dict[tuple[str, str], set[str] | None] = {}
        passages: list[Passage] = []
        for conversation in conversations:
            finding = self._findings[conversation.ref]
            if self._plan(change, conversation, finding):
                ids = {message.id for message in finding.messages}
                lost[conversation.scope, conversation.id] = None if finding.emptied else ids
                if conversation.scope in self._caller.scopes:
                    passages += [Passage(conversation.id, message) for message in finding.messages]

        ledger = Ledger(await self._user.facts(), self._core.clock())
        facts = sweep.sweep_facts(self._hunt, ledger, lost)
        insights = sweep.sweep_insights(self._hunt, await self._user.insights(), lost)
        if synced_at is not None:
            change.put_facts(ledger.changed, ledger.removed)
            change.put_insights((), [insight.id for insight in insights])
            for fact in facts:
                if fact.source == "system" and fact.key and fact.superseded_by is None:
                    change.set_synced(sync_tag(fact.scope, fact.key), max(synced_at, fact.confirmed_at))
            if insights:
                change.insights_outdated()
            await change.commit()
        findings = [self._findings[each.ref] for each in conversations]
        return Report(
            facts=[fact for fact in facts if fact.scope in self._caller.scopes],
            insights=[insight for insight in insights if insight.scope in self._caller.scopes],
            passages=passages[:_PASSAGES_SHOWN],
            fact_count=len(facts),
            insight_count=len(insights),
            message_count=sum(len(each.messages) for each in findings),
            conversation_count=sum(each.emptied for each in findings),
            touched=len(lost),
        )

    def _plan(self, change: Change, conversation: Conversation, finding: _Finding) -> bool:
        """Adds what this conversation loses to the change, and says whether that is anything."""
        if finding.emptied:
            change.drop(conversation)
            return True
        said = {message.id for message in finding.messages if message.role == "user"}
        title, summary = sweep.sweep_heading(self._hunt, conversation, said)
        if not finding.turns and (title, summary) == (conversation.title, conversation.summary):
            return False
        change.rewrite(replace(conversation, title=title), finding.turns, bury=True)
        # Even if it needs no change: a job may have summarised the doomed turns since it was read.
        change.set_summary(conversation, summary)
        change.set_progress(conversation, replace(conversation.progress, summarised=conversation.archived))
        return True

    async def _find(self) -> list[Conversation]:
        """Reads only the conversations that changed since the last attempt."""
        hunt = self._hunt
        if hunt.scents or hunt.origins:
            conversations = await self._user.all_conversations()
        else:
            conversations = await self._user.conversations([hunt.conversation] if hunt.conversation else [])
        unread = [
            c for c in conversations if c.ref not in self._findings or self._findings[c.ref].revision != c.revision
        ]
        paused = time.monotonic()
        async for conversation, turns, _ in self._user.contents(unread):
            if sum(len(message.text) for turn in turns for message in turn.messages) > THREAD_CHARS:
                self._findings[conversation.ref] = await asyncio.to_thread(_examine, hunt, conversation, turns)
                continue
            self._findings[conversation.ref] = _examine(hunt, conversation, turns)
            if time.monotonic() - paused > 0.005:
                await asyncio.sleep(0)
                paused = time.monotonic()
        return conversations


def _examine(hunt: Hunt, conversation: Conversation, turns: Sequence[Turn]) -> _Finding:
    if conversation.ref == hunt.conversation:
        return _Finding(conversation.revision, {}, [each for turn in turns for each in turn.messages], emptied=True)
    changed = sweep.sweep_turns(hunt, conversation, turns)
    messages = [each for at, turn in changed.items() for each in turns[at].messages if each not in turn.messages]
    remains = conversation.archived or any(changed.get(at, turn).messages for at, turn in enumerate(turns))
    return _Finding(conversation.revision, changed, messages, emptied=bool(changed) and not remains)


async def deleted(core: Core, owner: Owner) -> None:
    for callback in core.on_deletion:
        await callback(owner)
