"""One atomic, guarded write to one user's memory."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from prompt_layers import limits
from prompt_layers.errors import Stale
from prompt_layers.prompt.recent_conversations import recency
from prompt_layers.records import (
    Account,
    Citation,
    Conversation,
    Fact,
    Insight,
    Message,
    PendingOffers,
    Progress,
    Summary,
    Tombstone,
    Turn,
)
from prompt_layers.store import codec, keys, tasks
from prompt_layers.store.connection import Connection
from prompt_layers.store.script import Argument, Script
from prompt_layers.store.timeouts import chat_timeouts

_SCRIPT = Script("change")
_DAY = 86_400
_BATCH = 500
MOST_TURNS = 200
"""How many turns one change should add, rewrite or drop. Redis serves nobody else while it runs."""
MOST_RECORDS = 500
"""The same for facts, citations and the fields of a hash."""
_BULKY_TURNS = 50


class Change:
    """Collects writes; `commit` makes all of them or none.

    It always fails if anything was deleted since `account` was read, so work in flight cannot bring deleted
    text back. Each kind of write adds the further guard that it needs. Read the account before all else.
    """

    def __init__(self, connection: Connection, user: keys.UserKeys, account: Account, now: float) -> None:
        self._connection = connection
        self._keys = user
        self._account = account
        self._now = now
        self._guards: dict[tuple[str, ...], None] = {}
        self._steps: list[Argument] = []
        self._revises = False
        self._starts_generation = False
        self._bulky = False
        """Even a healthy Redis may need longer for this write than chat waits."""
        self.purges_milvus = False

    async def commit(self, *, chat: bool = False) -> None:
        """Raises `Stale` if a guard failed."""
        if not self._steps:
            return
        if self._revises:
            self.step("HINCRBY", self._keys.account, "revision", 1)
        arguments: list[Argument] = [self._keys.bucket.prefix, self._keys.uid, self._account.generation]
        for guard in self._guards:
            arguments += (len(guard) - 1, *guard)
        arguments += self._steps
        # A write that is cut short may still land, so it waits briefly only where its caller asks for that.
        with chat_timeouts(chat and not self._bulky):
            async with self._connection.session() as redis:
                done = await _SCRIPT(redis, self._keys.account, arguments)
        if not done:
            raise Stale("This user's memory is being changed by others. Try again.")
        if self._starts_generation:
            for callback in self._connection.on_new_generation:
                callback(self._account.owner)

    def step(self, name: str, *arguments: Argument) -> None:
        """A Redis command or a function of change.lua. For the store's own modules."""
        self._steps += (len(arguments), name, *arguments)

    # The account

    def register(self, since: float | None = None) -> None:
        account = self._account
        since = self._now if since is None else min(since, self._now)
        if account.created_at is None or since < account.created_at:
            self.step("register", account.owner.app, account.owner.user, since)
        if account.switches.allow_sensitive and not account.was_lax:
            self.note_sensitive()

    def note_sensitive(self) -> None:
        """Sensitive text is stored, so the layers must be screened while `allow_sensitive` is off."""
        self.step("HSET", self._keys.account, "was_lax", 1)

    def introduce(self, name: str | None, email: str | None) -> None:
        for field, value, known in (("name", name, self._account.name), ("email", email, self._account.email)):
            if value and value != known:
                self.step("HSET", self._keys.account, field, value)

    def set_switches(self, switches: Mapping[str, bool]) -> None:
        """Work that began under the old switches must not land, so this starts a new generation."""
        self._revise()
        for name, value in switches.items():
            self.step("HSET", self._keys.account, f"switch:{name}", int(value))
        self._new_generation()

    def set_tombstones(self, tombstones: Sequence[Tombstone]) -> None:
        self._revise()
        self.step("HSET", self._keys.account, "tombstones", codec.encode(tombstones[-limits.TOMBSTONES :]))

    def invalidate_layers(self) -> None:
        """Running conversations rebuild their layers at their next turn."""
        self.step("HINCRBY", self._keys.account, "epoch", 1)

    def deletes(self) -> None:
        """Marks this change as a deletion, and drops every frozen layer and debug record. Call it first."""
        self.step("drop_copies")
        self._new_generation()
        if not self._connection.is_cluster:
            self.step("INCR", keys.DELETIONS)

    def begin_erasure(self) -> None:
        """From here on, no turn or import that began earlier is written."""
        self.deletes()
        self.step("HSET", self._keys.account, "erased", secrets.token_hex(8))

    def erase_conversations(self, refs: Iterable[str]) -> None:
        """Removes only their text, so `erase` must follow."""
        self.deletes()
        for ref in refs:
            self.step("erase_conversation", ref)

    def erase(self) -> None:
        self.step("erase", secrets.token_hex(8))
        self._purge("")
        self.deletes()
        self.expect_unchanged()
        self._revises = True
        self._account = replace(self._account, created_at=None)

    def expect_unchanged(self) -> None:
        """Fails if facts, insights, settings or tombstones have changed."""
        self._guards["expect_number", self._keys.account, "revision", str(self._account.revision)] = None

    def expect_same_conversations(self) -> None:
        """Fails if any conversation has changed."""
        self._guards["expect_number", self._keys.account, "sequence", str(self._account.sequence)] = None

    def _revise(self) -> None:
        if not self._revises:
            self._revises = True
            self.expect_unchanged()
            self.register()

    def _purge(self, ref: str) -> None:
        """Queues the removal from Milvus in this write, so that it happens even if Milvus is down now."""
        if self.purges_milvus:
            self.step("ZADD", self._keys.bucket.unpurged, 0, f"{self._keys.uid}:{ref}:{secrets.token_hex(4)}")

    def _new_generation(self) -> None:
        self._starts_generation = True
        self.step("HSET", self._keys.account, "generation", secrets.token_hex(8))
        self.invalidate_layers()

    def set_offers(self, ref: str, offers: PendingOffers | None) -> None:
        """Replaces what waits for a yes in that conversation."""
        key = self._keys.named("offers")
        if offers is None:
            self.step("HDEL", key, ref)
        else:
            self.step("put_offers", ref, codec.encode(offers), self._now - limits.OFFER_SECONDS)
            self.step("EXPIRE", key, limits.OFFER_SECONDS)

    # Facts and insights

    def put_facts(self, facts: Iterable[Fact], removed: Iterable[str] = (), *, copied: bool = False) -> None:
        """Lists the new and reworded ones for review, except a `copied` one that has had its review."""
        facts = list(facts)
        for fact in facts:
            if fact.status(self._now) == "active" and not (copied and fact.subject):
                self.step("list_if_reworded", fact.id, fact.text, self._now + tasks.BATCH_SECONDS)
        self._put("facts", facts, removed)

    def put_insights(self, insights: Iterable[Insight], removed: Iterable[str] = ()) -> None:
        self._put("insights", insights, removed)

    def _put(self, name: str, records: Iterable[Fact | Insight], removed: Iterable[str]) -> None:
        for record_id in removed:
            self.step("HDEL", self._keys.named(name), record_id)
            self._revise()
        for record in records:
            self._revise()
            self.step("HSET", self._keys.named(name), record.id, codec.encode(record))

    def set_synced(self, tag: str, as_of: float) -> None:
        self._revise()
        self.step("HSET", self._keys.named("synced"), tag, as_of)

    def dismiss(self, citations: Iterable[Citation]) -> None:
        for citation in citations:
            self.step("SADD", self._keys.named("dismissed"), codec.encode(citation))

    def insights_made(self, *, found: bool = True) -> None:
        """The user stays on the nightly run's list only if a conversation changed since the account was read."""
        self.step("insights_made", self._now if found else 0, self._account.sequence)

    def insights_outdated(self) -> None:
        self.step("HDEL", self._keys.account, "insights_at")
        self.step("ZADD", self._keys.bucket.fresh, 0, self._keys.uid)

    # Conversations. One that is not stored yet has revision 0.

    def splice(self, conversation: Conversation, position: int, turns: Sequence[Turn], marks: str) -> Conversation:
        """Keeps `position` turns, adds `turns`, and marks the user due."""
        ref = conversation.ref
        tag = keys.scope_tag(conversation.scope)
        times = []
        for turn in turns:
            times += [message.created_at for message in turn.messages]
        self.register(conversation.created_at)
        updated_at = max([conversation.updated_at, *times])
        self.step("splice", ref, tag, position, marks, updated_at)
        self._bulky = self._bulky or len(turns) > _BULKY_TURNS
        if position < conversation.turns:
            self._purge(ref)
        for start in range(0, len(turns), _BATCH):
            self.step("RPUSH", self._keys.turns(ref), *map(codec.encode_turn, turns[start : start + _BATCH]))
        today = int(self._now // _DAY)
        for day in {int(time // _DAY) for time in times}:
            if today - 31 <= day <= today:
                self.step("active", tag, day, today)
        return self._put_head(
            conversation,
            updated_at=updated_at,
            edits=conversation.edits + (position < conversation.turns),
            turns=position + len(turns),
            archived=min(conversation.archived, position) if position < conversation.turns else conversation.archived,
        )

    def add_round(self, conversation: Conversation, reply: Message) -> Conversation:
        """Adds a reply to the last turn, which is open, without writing that turn again."""
        position = conversation.turns - 1
        updated_at = max(conversation.updated_at, reply.created_at)
        self.step("add_round", conversation.ref, position, codec.encode_round(position, reply))
        self.step("ZADD", self._keys.scoped("listed", conversation.scope), updated_at, conversation.ref)
        return self._put_head(conversation, updated_at=updated_at)

    def rewrite(self, conversation: Conversation, turns: Mapping[int, Turn], *, bury: bool) -> Conversation:
        """Changes turns in place, and stores the conversation's `title` and `archived` as given.

        Turns that are buried are not taken in again when a client resends them.
        """
        self._purge(conversation.ref)
        for position, turn in turns.items():
            if bury:
                self.step("bury", conversation.ref, keys.scope_tag(conversation.scope), self._now, position)
            self.step("rewrite", conversation.ref, position, codec.encode_turn(turn))
        return self._put_head(conversation, edits=conversation.edits + 1)

    def drop_tail(self, conversation: Conversation, position: int) -> Conversation:
        """Buries and removes the turns from `position` on. A long conversation is dropped in such pieces."""
        tag = keys.scope_tag(conversation.scope)
        self.step("splice", conversation.ref, tag, position, "", conversation.updated_at, self._now)
        self._purge(conversation.ref)
        archived = min(conversation.archived, position)
        return self._put_head(conversation, edits=conversation.edits + 1, turns=position, archived=archived)

    def drop(self, conversation: Conversation) -> None:
        self._expect_head(conversation, "revision", conversation.revision)
        self.step("HSET", self._keys.named("buried"), conversation.ref, self._now)
        self._purge(conversation.ref)
        self.step("drop", conversation.ref, keys.scope_tag(conversation.scope), self._now)

    def bury_turn(self, scope: str, hashes: Iterable[str]) -> None:
        """Notes a turn that was never stored as deleted, so that it is not stored when a client resends it."""
        self.bury(dict.fromkeys((keys.buried_field(each, scope) for each in hashes), self._now))

    def bury(self, buried: Mapping[str, float]) -> None:
        for name, at in buried.items():
            self.step("HSET", self._keys.named("buried"), name, at)

    def _put_head(self, conversation: Conversation, **changes: Any) -> Conversation:
        self._expect_head(conversation, "revision", conversation.revision)
        revised = replace(conversation, revision=conversation.revision + 1, **changes)
        self.step("put_head", revised.ref, codec.encode_head(revised), self._now + tasks.BATCH_SECONDS)
        return revised

    def _expect_head(self, conversation: Conversation, field: str, value: int) -> None:
        self._guards["expect_head", conversation.ref, field, str(value) if conversation.revision else ""] = None

    # What jobs derive. These fail if turns were replaced since the conversation was read, but not if some were added.

    def set_summary(self, conversation: Conversation, summary: Summary | None) -> None:
        self._expect_head(conversation, "edits", conversation.edits)
        key = self._keys.conversation(conversation.ref)
        recent = self._keys.scoped("recent", conversation.scope)
        self.step("HSET", key, "summary", codec.encode(summary) if summary else "")
        if summary and (summary.title or summary.snippets):
            self.step("ZADD", recent, recency(conversation, summary), conversation.ref)
        else:
            self.step("ZREM", recent, conversation.ref)
        if conversation.archived:
            # The summary is searched in the first turn's place, and that turn's vector was the old summary's.
            self.step("set_vectors", conversation.ref, 0, 0, "")
            self._purge(conversation.ref)
            self.hand_over(conversation.ref, "index", self._now)
        self.step("changed", conversation.ref)

    def set_progress(self, conversation: Conversation, progress: Progress) -> None:
        self._expect_head(conversation, "edits", conversation.edits)
        self.step("HSET", self._keys.conversation(conversation.ref), "progress", codec.encode(progress))

    def put_vectors(
        self, conversation: Conversation, start: int, vectors: Sequence[bytes], embedder: str, *, afresh: bool = False
    ) -> None:
        """One value a turn, from turn `start` on. `afresh` drops all earlier ones."""
        self._expect_head(conversation, "edits", conversation.edits)
        if afresh:
            self.step("keep_vectors", conversation.ref, 0)
        else:
            self._guards["expect_vectors", conversation.ref, conversation.embedder or "", str(start)] = None
        for at in range(0, len(vectors), _BATCH):
            self.step("set_vectors", conversation.ref, start + at, 1, *vectors[at : at + _BATCH])
        self.step("HSET", self._keys.conversation(conversation.ref), "embedder", embedder)
        self.step("changed", conversation.ref)

    def settle(self, ref: str, revision: int, kind: tasks.Kind = "digest") -> None:
        """The conversation leaves that job's list, unless it has changed since that revision."""
        self.step("settle", tasks.LISTS[kind], ref, revision, self._now + tasks.BATCH_SECONDS)

    def advance(self, conversation: Conversation, progress: Progress) -> None:
        """Like `set_progress`, but also fails if another job got there first: no turn is worked on twice."""
        known = conversation.progress
        counts = (known.summarised, known.extracted, known.modelled, known.model_failures, known.analysed)
        self._guards["expect_progress", conversation.ref, *map(str, counts)] = None
        self.set_progress(conversation, progress)

    def hand_over(self, ref: str, kind: tasks.Kind, at: float) -> None:
        """Puts the conversation on another job's list, or moves it to a new time there."""
        self.step("list", tasks.LISTS[kind], tasks.Task(self._keys.uid, kind).name, ref, at, "CH")

    def note_age(self, conversation: Conversation) -> None:
        """Keeps the indexes by which the nightly run finds the users who have old conversations."""
        self.step("ZADD", self._keys.bucket.oldest, "LT", conversation.updated_at, self._keys.uid)
        if conversation.archived < conversation.turns:
            self.step("ZADD", self._keys.bucket.oldest_verbatim, "LT", conversation.updated_at, self._keys.uid)
