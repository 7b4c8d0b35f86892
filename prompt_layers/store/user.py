"""Reading one user's or team's memory, in all scopes. The operations check who may see what."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from prompt_layers.config import Config
from prompt_layers.records import Account, Citation, Conversation, Fact, Insight, Owner, Turn, Usage
from prompt_layers.store import codec, keys
from prompt_layers.store.change import MOST_RECORDS, Change
from prompt_layers.store.connection import Connection
from prompt_layers.store.team_change import TeamChange

_CONVERSATIONS_A_TRIP = 500
_TURNS_A_TRIP = 2_000
_REFS_A_COMMAND = 5_000
_TURNS_A_COMMAND = 500
"""Redis serves nobody else during a command, so a long conversation is read in several."""


class Window(NamedTuple):
    """A conversation's turns from `start` up to `stop`, which must be greater."""

    ref: str
    start: int
    stop: int


class UserStore:
    def __init__(self, connection: Connection, config: Config, clock: Callable[[], float], owner: Owner) -> None:
        self.connection = connection
        self.config = config
        self.owner = owner
        self._clock = clock
        self.keys = keys.UserKeys(keys.uid_of(owner))

    def change(self, account: Account) -> Change:
        if self.owner.is_team:
            return TeamChange(self.connection, self.keys, account, self._clock())
        change = Change(self.connection, self.keys, account, self._clock())
        change.purges_milvus = self.config.milvus_uri is not None
        return change

    async def account(self) -> Account:
        async with self.connection.session() as redis:
            return codec.account(self.owner, await redis.hgetall(self.keys.account), self.config)

    async def chosen_switches(self) -> set[str]:
        """The names of those that were set for this user, and so do not follow the app's defaults."""
        async with self.connection.session() as redis:
            names = [name.decode() for name in await redis.hkeys(self.keys.account)]
        return {name.removeprefix("switch:") for name in names if name.startswith("switch:")}

    async def facts(self) -> list[Fact]:
        """Of every status, oldest first."""
        async with self.connection.session() as redis:
            found = await redis.hvals(self.keys.named("facts"))
        return sorted(map(codec.fact, found), key=lambda fact: (fact.created_at, fact.id))

    async def insights(self) -> list[Insight]:
        async with self.connection.session() as redis:
            return [codec.insight(each) for each in await redis.hvals(self.keys.named("insights"))]

    async def dismissed(self) -> set[Citation]:
        """The messages of the insights that the user deleted."""
        async with self.connection.session() as redis:
            found = await redis.smembers(self.keys.named("dismissed"))
        return {msgspec.json.decode(each, type=Citation) for each in found}

    async def synced(self) -> dict[str, float]:
        """The latest `as_of` for each synced key's tag."""
        async with self.connection.session() as redis:
            found = await redis.hgetall(self.keys.named("synced"))
        return {tag.decode(): float(as_of) for tag, as_of in found.items()}

    async def buried(self, names: Sequence[str], scope: str) -> dict[str, float]:
        """When each of these turn hashes or conversation refs was deleted from the scope, if it was."""
        fields: list[str] = []
        for name in names:
            # Refs, and the turns of store format 1, are stored without a scope.
            fields += (name, keys.buried_field(name, scope))
        async with self.connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for start in range(0, len(fields), 2 * _TURNS_A_TRIP):
                pipeline.hmget(self.keys.named("buried"), fields[start : start + 2 * _TURNS_A_TRIP])
            times = list(chain.from_iterable(await pipeline.execute()))
        pairs = zip(names, times[::2], times[1::2], strict=True)
        return {name: max(float(bare or 0), float(scoped or 0)) for name, bare, scoped in pairs if bare or scoped}

    async def held(self, scope: str, exchanges: Sequence[str]) -> list[bool]:
        """For each of these exchange hashes, whether a conversation of the scope has it."""
        tag = keys.scope_tag(scope)
        async with self.connection.session() as redis:
            found = await redis.hmget(self.keys.named("exchanges"), [each + tag for each in exchanges])
        return list(map(bool, found))

    async def all_buried(self) -> AsyncIterator[dict[str, float]]:
        """The raw fields, in batches. One may come twice."""
        cursor = 0
        while True:
            async with self.connection.session() as redis:
                cursor, found = await redis.hscan(self.keys.named("buried"), cursor, count=MOST_RECORDS)
            yield {name.decode(): float(at) for name, at in found.items()}
            if not cursor:
                return

    async def usage(self, scopes: Iterable[str]) -> Usage:
        async with self.connection.session() as redis:
            return codec.usage([await redis.hgetall(self.keys.scoped("usage", scope)) for scope in scopes])

    async def conversation(self, ref: str) -> Conversation | None:
        async with self.connection.session() as redis:
            return codec.conversation(ref, await redis.hmget(self.keys.conversation(ref), codec.CONVERSATION_FIELDS))

    async def conversations(self, refs: Sequence[str]) -> list[Conversation]:
        """Those that exist, in the order given."""
        found: list[Conversation | None] = []
        for start in range(0, len(refs), _CONVERSATIONS_A_TRIP):
            batch = refs[start : start + _CONVERSATIONS_A_TRIP]
            async with self.connection.session() as redis:
                pipeline = redis.pipeline(transaction=False)
                for ref in batch:
                    pipeline.hmget(self.keys.conversation(ref), codec.CONVERSATION_FIELDS)
                found += map(codec.conversation, batch, await pipeline.execute())
        return [each for each in found if each]

    async def marks(self, ref: str) -> str:
        async with self.connection.session() as redis:
            return bytes(await redis.hget(self.keys.conversation(ref), "marks") or b"").decode()

    async def marks_of(self, refs: Sequence[str]) -> dict[str, str]:
        async with self.connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for ref in refs:
                pipeline.hget(self.keys.conversation(ref), "marks")
            found = await pipeline.execute()
        return {ref: bytes(marks or b"").decode() for ref, marks in zip(refs, found, strict=True)}

    async def turns(self, ref: str, start: int = 0, stop: int | None = None) -> list[Turn]:
        if stop is None:
            async with self.connection.session() as redis:
                stop = int(await redis.llen(self.keys.turns(ref)))
        [(turns, _)] = await self.windows([Window(ref, start, stop)])
        return turns

    async def windows(
        self, windows: Sequence[Window], *, vectors: bool = False
    ) -> list[tuple[list[Turn], list[bytes]]]:
        """Each window's turns and, if asked for, its vectors."""
        names = [self.keys.turns, self.keys.vectors] if vectors else [self.keys.turns]
        async with self.connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for ref, start, stop in windows:
                for name in names:
                    for first in range(start, stop, _TURNS_A_COMMAND):
                        pipeline.lrange(name(ref), first, min(first + _TURNS_A_COMMAND, stop) - 1)
            answers = iter(await pipeline.execute())
            found = []
            for ref, start, stop in windows:
                commands = len(range(start, stop, _TURNS_A_COMMAND))
                turns = list(chain.from_iterable(islice(answers, commands)))
                embedded = list(chain.from_iterable(islice(answers, commands))) if vectors else []
                has_rounds = any(map(codec.has_rounds, turns))
                rounds = await redis.lrange(self.keys.rounds(ref), 0, -1) if has_rounds else []
                found.append((codec.turns(turns, start, rounds), embedded))
        return found

    async def vectors(self, ref: str, start: int = 0, stop: int | None = None) -> list[bytes]:
        """One value a turn. The list ends where indexing has got to."""
        if stop is not None and stop <= start:
            return []
        async with self.connection.session() as redis:
            return list(await redis.lrange(self.keys.vectors(ref), start, -1 if stop is None else stop - 1))

    async def vector_count(self, ref: str) -> int:
        async with self.connection.session() as redis:
            return int(await redis.llen(self.keys.vectors(ref)))

    async def contents(
        self, conversations: Sequence[Conversation], *, vectors: bool = False
    ) -> AsyncIterator[tuple[Conversation, list[Turn], list[bytes]]]:
        """Each conversation with its turns and, if asked for, its vectors, a bounded batch a trip."""
        start = 0
        while start < len(conversations):
            stop = start
            size = 0
            while stop < len(conversations) and size < _TURNS_A_TRIP and stop - start < _CONVERSATIONS_A_TRIP:
                size += conversations[stop].turns
                stop += 1
            batch = conversations[start:stop]
            found = await self.windows([Window(each.ref, 0, each.turns) for each in batch], vectors=vectors)
            for each, (turns, embedded) in zip(batch, found, strict=True):
                yield each, turns, embedded
            start = stop

    async def changed_since(self, sequence: int = 0) -> dict[str, int]:
        """The ref and sequence number of each conversation that changed after `sequence`. 0 gives all."""
        found: dict[str, int] = {}
        while True:
            async with self.connection.session() as redis:
                key = self.keys.named("changed")
                page = await redis.zrangebyscore(key, f"({sequence}", "+inf", 0, _REFS_A_COMMAND, withscores=True)
            found |= {ref.decode(): int(at) for ref, at in page}
            if len(page) < _REFS_A_COMMAND:
                return found
            sequence = int(page[-1][1])

    async def all_conversations(self) -> list[Conversation]:
        return await self.conversations(list(await self.changed_since()))

    async def conversation_count(self) -> int:
        async with self.connection.session() as redis:
            return int(await redis.zcard(self.keys.named("changed")))

    async def pending(self, limit: int) -> list[str]:
        """The refs of conversations with work to be done, the longest waiting first."""
        async with self.connection.session() as redis:
            return [ref.decode() for ref in await redis.zrange(self.keys.named("pending"), 0, limit - 1)]

    async def listed(
        self,
        scopes: Iterable[str],
        limit: int,
        *,
        after: Conversation | None = None,
        since: float | None = None,
        until: float | None = None,
        oldest_first: bool = False,
    ) -> list[Conversation]:
        """By the time of their last message, newest first. `after` continues that order."""
        low = "-inf" if since is None else since
        high = "+inf" if until is None else until
        found: list[tuple[float, str]] = []
        async with self.connection.session() as redis:
            for scope in scopes:
                key = self.keys.scoped("listed", scope)
                count = limit
                if after:
                    high = after.updated_at
                    count += await redis.zcount(key, high, high)
                if oldest_first:
                    rows = await redis.zrangebyscore(key, low, high, start=0, num=count, withscores=True)
                else:
                    rows = await redis.zrevrangebyscore(key, high, low, start=0, num=count, withscores=True)
                found += [(at, ref.decode()) for ref, at in rows]
        if after:
            found = [each for each in found if each < (after.updated_at, after.ref)]
        return await self.conversations([ref for _, ref in sorted(found, reverse=not oldest_first)[:limit]])
