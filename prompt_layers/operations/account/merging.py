"""Joining two users into one.

The source is copied, the copy is read back and checked, and only then is the source erased. The erasure is guarded, so
whatever reaches the source meanwhile is copied too. A merge that fails can be run again.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Invalid, NotFound, Stale
from prompt_layers.facts.joining import NO_ROOM
from prompt_layers.facts.tombstones import Tombstones
from prompt_layers.fingerprints import MARK, Fingerprinter
from prompt_layers.matching.overlap import MarkedTurn
from prompt_layers.operations.account.profile_writing import Profile, add_profile, plan_facts, plan_insights
from prompt_layers.operations.conversations.histories import DELETED, History, add_history
from prompt_layers.operations.forgetting import deleting
from prompt_layers.operations.forgetting.deletion import deleted
from prompt_layers.operations.import_guard import ImportGuard
from prompt_layers.operations.retrying import retrying
from prompt_layers.operations.teams import departures
from prompt_layers.records import Account, Conversation, Owner, Turn
from prompt_layers.store.change import MOST_RECORDS, MOST_TURNS

_SAME_TIME = 0.001


@dataclass(slots=True)
class Merged:
    conversations: int = 0
    facts: int = 0
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What the target had deleted or corrected, by the kind of record and the reason."""


async def merge_users(context: MemoryContext, caller: Caller, source: Owner) -> Merged:
    """Moves all of `source` to the caller's user, whose settings stay."""
    caller.require_admin("merge users")
    if source == caller.owner:
        raise Invalid("A user cannot be merged into themselves.")
    giver = await ImportGuard.start(context, source)
    merge = _Merge(context, caller, giver, await ImportGuard.start(context, caller.owner, giver))
    is_only_in_teams = (await giver.account()).created_at is None and await departures.has_place(context, source)
    # Teams belong to an app, so a user of another app inherits nothing of them.
    heir = caller.owner.user if caller.owner.app == source.app else None
    merged = Merged() if is_only_in_teams else await retrying(merge.attempt)
    if heir:
        await departures.pass_on_memberships(context, source, heir)
    await departures.depart(context, source, heir)
    await deleted(context, source)
    return merged


class _Merge:
    def __init__(self, context: MemoryContext, caller: Caller, source: ImportGuard, target: ImportGuard) -> None:
        self._context = context
        self._caller = caller
        self._source = source
        self._target = target
        # These outlast an attempt that a change of the source interrupts.
        self._copied: dict[str, Conversation] = {}
        self._skipped: dict[str, Counter[tuple[str, str]]] = {}
        self._facts = 0
        self._sequence = 0

    async def attempt(self) -> Merged:
        giver = self._source.user
        account = await self._source.account()
        if account.created_at is None:
            raise NotFound(f"Nothing is stored for user {giver.owner.user!r} of app {giver.owner.app!r}.")
        conversations = await giver.conversations(list(await giver.changed_since(self._sequence)))
        profile = Profile(
            await giver.facts(),
            await giver.insights(),
            await giver.dismissed(),
            account.name,
            account.email,
            account.created_at,
            from_file=False,
        )
        await self._check_room(conversations, profile)
        added = await add_profile(self._context, self._caller, self._target, profile)
        self._facts += added.facts
        for conversation in conversations:
            await self._copy(conversation.ref)
        self._sequence = account.sequence
        await self._verify_profile(profile)
        await self._repeat_deletions()
        await self._copy_deletion_records(account)
        await self._erase_source(account)
        return Merged(len(self._copied), self._facts, sum(self._skipped.values(), added.skipped))

    async def _check_room(self, conversations: Sequence[Conversation], profile: Profile) -> None:
        """Refuses a merge that would lose something, before anything is written."""
        taker = self._target.user
        refs = [each.ref for each in conversations]
        began = {each.ref: each.created_at for each in await taker.conversations(refs)}
        buried = await taker.buried(refs, "")
        for each in conversations:
            if abs(began.get(each.ref, each.created_at) - each.created_at) > _SAME_TIME:
                raise Invalid(f"Both users have a conversation with the id {each.id!r}. Delete one of the two first.")
            if each.ref not in began and each.updated_at <= buried.get(each.ref, -1) < self._target.started_at:
                raise Invalid(
                    f"The target has deleted a conversation with the id {each.id!r}, and the source has one. "
                    "Delete the source's first, or post it under another id."
                )
        joined = await plan_facts(self._context, self._caller, await self._target.account(), profile)
        if excess := joined.skipped[NO_ROOM]:
            raise Invalid(
                f"Together the users have more than {limits.ACTIVE_FACTS:,} active facts. Delete {excess:,} first."
            )

    async def _copy(self, ref: str) -> None:
        giver = self._source.user
        if (conversation := await giver.conversation(ref)) is None:
            return
        marks = await giver.marks(ref)
        turns = await giver.turns(ref, 0, conversation.turns)
        again = await giver.conversation(ref)
        if again is None or again.revision != conversation.revision:
            raise Stale("The source's memory is being changed by others. Try again.")
        marked = [MarkedTurn(turn, marks[at * MARK : (at + 1) * MARK], has_id=True) for at, turn in enumerate(turns)]
        stored = await add_history(self._context, self._target, History(conversation, marked, "merge"))
        if stored.status == "deleted":
            self._skipped[ref] = Counter({("conversation", DELETED): 1})
            return
        await self._verify_conversation(conversation, turns)
        self._copied[ref] = conversation
        lost = Counter({("message", reason): count for reason, count in stored.skipped.items()})
        self._skipped[ref] = self._skipped.get(ref, Counter()) | lost

    async def _verify_conversation(self, conversation: Conversation, turns: Sequence[Turn]) -> None:
        """Each message must be in the target, less what the target's own deletions take from it."""
        taker = self._target.user
        held = Counter((each.role, each.text) for turn in await taker.turns(conversation.ref) for each in turn.messages)
        copy = await taker.conversation(conversation.ref)
        account = await self._target.account()
        if copy is None:
            raise Stale("The target's memory is being changed by others. Try again.")
        guard = Tombstones.in_scope(Fingerprinter(self._context.store.secret), account.tombstones, conversation.scope)
        for turn in turns[copy.archived :]:
            wanted = Counter((each.role, each.text) for each in turn.messages)
            if any(held[message] < count for message, count in wanted.items()):
                left = guard.after(min(each.created_at for each in turn.messages)).clean_history(turn)
                wanted = Counter((each.role, each.text) for each in left.messages)
            if any(held[message] < count for message, count in wanted.items()):
                raise Invalid(
                    f"The target's conversation {conversation.id!r} lacks messages of the source's, so the source "
                    "was not erased. Delete one of the two, and merge again."
                )
            held.subtract(wanted)

    async def _verify_profile(self, profile: Profile) -> None:
        account = await self._target.account()
        facts = await plan_facts(self._context, self._caller, account, profile)
        insights, _ = await plan_insights(self._context, account, profile)
        if facts.new_ids or facts.skipped[NO_ROOM] or insights:
            raise Stale("The target lacks facts or insights of the source's, so the source was not erased. Try again.")

    async def _repeat_deletions(self) -> None:
        """A conversation that was deleted from the source after it was copied goes from the target too."""
        giver = self._source.user
        buried = await giver.buried(list(self._copied), "")
        for ref in [ref for ref, at in buried.items() if at >= self._source.started_at]:
            conversation = self._copied[ref]
            if await giver.conversation(ref) is None and await self._target.user.conversation(ref):
                owner = Caller(self._caller.owner, conversation.scope)
                await deleting.delete_conversation(self._context, owner, conversation.id)
                del self._copied[ref]

    async def _copy_deletion_records(self, source: Account) -> None:
        """What the source had deleted stays deleted when its clients resend it to the target."""
        giver = self._source.user
        taker = self._target.user
        account = await self._target.account()
        change = taker.change(account)
        change.deletes()
        # A deletion that the source left unfinished can never be finished in the target.
        settled = [replace(each, pending=False) for each in source.tombstones]
        by_time = sorted([*settled, *account.tombstones], key=lambda each: each.at)
        latest = {replace(each, at=0): each for each in by_time}
        change.set_tombstones(sorted(latest.values(), key=lambda each: each.at))
        await self._target.commit(change)

        async for buried in giver.all_buried():
            change = taker.change(await self._target.account())
            names = list(buried)
            known = await taker.buried(names, "")
            # The target's own conversation of the same id was never deleted.
            standing = {each.ref for each in await taker.conversations([name for name in names if ":" not in name])}
            change.bury({name: at for name, at in buried.items() if at > known.get(name, 0) and name not in standing})
            await self._target.commit(change)

        known = await taker.synced()
        synced = [(tag, as_of) for tag, as_of in (await giver.synced()).items() if as_of > known.get(tag, -1)]
        for start in range(0, len(synced), MOST_RECORDS):
            change = taker.change(await self._target.account())
            for tag, as_of in synced[start : start + MOST_RECORDS]:
                change.set_synced(tag, as_of)
            await self._target.commit(change)

    async def _erase_source(self, copied: Account) -> None:
        """Raises `Stale` if the source has changed since `copied` was read."""
        giver = self._source.user
        refs = list(await giver.changed_since())
        for start in range(0, max(len(refs), 1), MOST_TURNS):
            await self._target.account()
            current = await self._source.account()
            change = giver.change(replace(current, revision=copied.revision, sequence=copied.sequence))
            change.expect_unchanged()
            change.expect_same_conversations()
            if start + MOST_TURNS < len(refs):
                change.erase_conversations(refs[start : start + MOST_TURNS])
            else:
                change.erase()
            await change.commit()
