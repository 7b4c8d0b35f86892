"""The index for large installations. Milvus proposes turns; they are read from Redis and ranked as ever.

Milvus gets no text. Its filters are made of hexadecimal hashes and numbers alone, never of what a user wrote.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace

import numpy as np

from prompt_layers.context import MemoryContext
from prompt_layers.errors import Stale
from prompt_layers.search import entries, passages
from prompt_layers.search.milvus_client import MilvusServer, Row
from prompt_layers.search.query import Filter, Meaning, Query
from prompt_layers.search.reading import Reader
from prompt_layers.search.segment import Block, Part, Segment, build
from prompt_layers.search.turn_range import TurnRange
from prompt_layers.store import keys
from prompt_layers.store import search as store
from prompt_layers.store.user import UserStore, Window

_PROPOSALS = 50
_CONTEXT_TURNS = 2
_BACKLOG_CONVERSATIONS, _BACKLOG_TURNS = 50, 500
"""So much may await a worker and still be read for each search. Beyond it the local index serves, by keyword."""
_WRITE_SECONDS = 300
_CLAUSES = 64
_TERMS_A_ROW = 6_000
"""So many fit the field."""


class MilvusIndex:
    def __init__(self, server: MilvusServer, context: MemoryContext, name: str) -> None:
        self._server, self._context, self._name = server, context, name

    @property
    def _prefix(self) -> str:
        """Two stores may share one Milvus."""
        return f"memstrata_{keys.digest(12, 'milvus', self._context.store.secret)}_"

    @property
    def _collection(self) -> str:
        return self._prefix + keys.digest(12, self._name)

    async def parts(
        self, user: UserStore, query: Query, meaning: Meaning | None, only: Filter, limit: int
    ) -> Sequence[Part] | None:
        """What is worth ranking, or None if too much of the user's history is not in Milvus yet."""
        # The backlog is read first: a turn that a worker takes off it meanwhile is in Milvus by then.
        if (backlog := await self._backlog(user)) is None:
            return None
        proposed = await self._proposals(user, query, meaning, only, max(_PROPOSALS, 2 * limit))
        around = [Window(ref, max(turn - _CONTEXT_TURNS, 0), turn + _CONTEXT_TURNS + 1) for ref, turn in proposed]
        turn_ranges = await _read(user, _united([*backlog, *around]), self._name)
        if meaning:
            turn_ranges = await self._with_vectors(user, turn_ranges)
        return [Part.whole(await asyncio.to_thread(_segment, turn_ranges))]

    async def _backlog(self, user: UserStore) -> list[Window] | None:
        refs = await store.awaiting_index(user, _BACKLOG_CONVERSATIONS)
        if len(refs) > _BACKLOG_CONVERSATIONS:
            return None
        windows = []
        for each in await user.conversations(refs):
            done = await user.vector_count(each.ref) if each.embedder == self._name else 0
            windows += [Window(each.ref, max(done - _CONTEXT_TURNS, 0), each.turns)] if each.turns else []
            windows += [Window(each.ref, 0, 1)] if each.archived else []
        return windows if sum(each.stop - each.start for each in windows) <= _BACKLOG_TURNS else None

    async def _proposals(
        self, user: UserStore, query: Query, meaning: Meaning | None, only: Filter, count: int
    ) -> set[tuple[str, int]]:
        where = f'owner == "{user.keys.uid}" and scope in {_listed("s" + keys.scope_tag(each) for each in only.scopes)}'
        where += _between(only.since, only.until)
        if only.other_than:
            where += f' and (ref != "{only.other_than}" or turn < {only.but_first})'
        periods = query.time.periods[:3] if query.time else ()
        filters = [where + _between(each.start, each.end + each.slack) for each in periods]
        fields = ["ref", "turn"]
        if query.browses:
            found = [await self._server.rows(self._collection, f"{each} and passage == 0", fields) for each in filters]
            found = [sorted(rows, key=lambda row: row["turn"])[:count] for rows in found]
        else:
            vector, terms = meaning.vector.tolist() if meaning else None, _spelled(term.code for term in query.terms)
            searches = (
                self._server.search(self._collection, f, vector, terms, count, fields) for f in [where, *filters]
            )
            found = await asyncio.gather(*searches)
        return {(row["ref"], row["turn"]) for rows in found for row in rows}

    async def _with_vectors(self, user: UserStore, turn_ranges: Sequence[TurnRange]) -> list[TurnRange]:
        found: dict[tuple[str, int, int], list[Row]] = defaultdict(list)
        for at in range(0, len(turn_ranges), _CLAUSES):
            anywhere = " or ".join(map(_within, turn_ranges[at : at + _CLAUSES]))
            where, fields = f'owner == "{user.keys.uid}" and ({anywhere})', ["ref", "turn", "mark", "passage", "vector"]
            for row in await self._server.rows(self._collection, where, fields):
                found[row["ref"], row["turn"], row["mark"]].append(row)

        def with_rows(ref: str, position: int, value: bytes) -> bytes:
            if not value:
                return value
            entry = entries.unpack(value)
            rows = sorted(found.get((ref, position, entry.fingerprint), []), key=lambda row: row["passage"])
            if len(rows) != entry.passage_rows()["embedded"].sum():
                return value
            vectors = entries.quantise(np.array([row["vector"] for row in rows], np.float32))
            return entry._replace(vectors=vectors.tobytes()).packed()

        def filled(turn_range: TurnRange) -> TurnRange:
            ref = turn_range.conversation.ref
            return replace(turn_range, entries=[with_rows(ref, at, value) for at, _, value in turn_range.each()])

        return await asyncio.to_thread(lambda: [filled(each) for each in turn_ranges])

    @contextlib.asynccontextmanager
    async def writing(self, user: UserStore, turn_range: TurnRange) -> AsyncIterator[TurnRange]:
        """Writes the vectors to Milvus, and gives what Redis is to keep in their place."""
        uid, conversation = user.keys.uid, turn_range.conversation
        # A deletion may be purged before this write lands, and this process may not live to find out.
        doubt = await store.add_purge(
            self._context.store, uid, conversation.ref, self._context.clock() + _WRITE_SECONDS
        )
        if rows := await asyncio.to_thread(_rows, uid, turn_range):
            await self._server.upsert(self._collection, rows)
        kept = [value and entries.unpack(value)._replace(vectors=b"").packed() for value in turn_range.entries]
        try:
            yield replace(turn_range, entries=kept)
        except Stale:
            await self._settle([doubt])
            raise
        await store.strike_off(self._context.store, [doubt])

    async def purge(self, uid: str | None = None) -> None:
        """Carries out the listed purges: one user's, or everyone's."""
        by_user: dict[str, list[store.Purge]] = defaultdict(list)
        for each in await store.due_purges(self._context.store, self._context.clock(), uid):
            by_user[each.uid].append(each)
        for purges in by_user.values():
            for at in range(0, len(purges), _CLAUSES):
                await self._settle(purges[at : at + _CLAUSES])

    async def _settle(self, purges: Sequence[store.Purge]) -> None:
        """Deletes the rows whose text Redis does not hold, those of earlier embedders included."""
        uid, refs = purges[0].uid, {each.ref for each in purges}
        where = f'owner == "{uid}"' + ("" if "" in refs else f" and ref in {_listed(refs)}")
        for collection in await self._server.collections(self._prefix):
            # Rows are read before Redis, so that each row's turn is known to Redis unless it was deleted.
            rows = await self._server.rows(collection, where, ["id", "ref", "turn", "mark"])
            held = await self._held(uid, sorted({row["ref"] for row in rows}))
            stale = [row["id"] for row in rows if (row["ref"], row["turn"], row["mark"]) not in held]
            for at in range(0, len(stale), 1_000):
                await self._server.delete(collection, f'owner == "{uid}" and id in {_listed(stale[at : at + 1_000])}')
        await store.strike_off(self._context.store, purges)

    async def _held(self, uid: str, refs: Sequence[str]) -> set[tuple[str, int, int]]:
        held: set[tuple[str, int, int]] = set()
        if owner := await self._context.store.owner_of(uid):
            user = self._context.store.user(owner)
            async for conversation, turns, _ in user.contents(await user.conversations(refs)):
                for at, said, _ in TurnRange(conversation, 0, turns).each():
                    held.add((conversation.ref, at, passages.fingerprint([each.text for each in said])))
        return held


def _rows(uid: str, turn_range: TurnRange) -> list[Row]:
    """One for each embedded passage, with its terms and those of the passages up to the next such."""
    conversation = turn_range.conversation
    rows = []
    for turn, said, value in turn_range.each():
        if not value:
            continue
        entry = entries.unpack(value)
        passage_rows = entry.passage_rows()
        numbers = np.flatnonzero(passage_rows["embedded"])
        first_terms = np.cumsum(passage_rows["terms"], dtype=np.int64) - passage_rows["terms"]
        terms = np.split(np.frombuffer(entry.terms, entries.TERM), first_terms[numbers[1:]])
        times = np.repeat(
            [each.created_at for each in said], np.frombuffer(entry.messages, entries.MESSAGE)["passages"]
        )
        for number, own_terms, vector in zip(numbers.tolist(), terms, entry.vector_rows(), strict=True):
            row = {
                # With the mark in it, a purge of the old text cannot hit the text that replaced it.
                "id": f"{uid}:{conversation.ref}:{turn}:{entry.fingerprint:x}:{number}",
                "owner": uid,
                "scope": "s" + keys.scope_tag(conversation.scope),
                "ref": conversation.ref,
                "turn": turn,
                "passage": number,
                "mark": entry.fingerprint,
                "at": math.floor(times[number]),
                "terms": _spelled(np.unique(own_terms)[:_TERMS_A_ROW].tolist()),
                "vector": (vector / 127).tolist(),
            }
            rows.append(row)
    return rows


async def _read(user: UserStore, windows: Sequence[Window], index: str) -> list[TurnRange]:
    conversations = {each.ref: each for each in await user.conversations(sorted({each.ref for each in windows}))}
    windows = [each for each in windows if each.ref in conversations]
    ranges = []
    for window, (turns, stored) in zip(windows, await user.windows(windows, vectors=True), strict=True):
        conversation = conversations[window.ref]
        if turns:
            ranges.append(
                TurnRange(conversation, window.start, turns, stored if conversation.embedder == index else ())
            )
    return ranges


def _segment(turn_ranges: Sequence[TurnRange]) -> Segment:
    reader = Reader()
    blocks = []
    for each in turn_ranges:
        blocks.append(Block(each.conversation.ref, each.conversation.scope, each.start, reader.completed(each)))
    return build(blocks)


def _united(windows: Iterable[Window]) -> list[Window]:
    united: list[Window] = []
    for window in sorted(windows):
        if united and united[-1].ref == window.ref and window.start <= united[-1].stop:
            united[-1] = united[-1]._replace(stop=max(window.stop, united[-1].stop))
        else:
            united.append(window)
    return united


def _spelled(codes: Iterable[int]) -> str:
    return " ".join(f"t{each:x}" for each in codes)


def _listed(hashes: Iterable[str]) -> str:
    return "[" + ", ".join(f'"{each}"' for each in hashes) + "]"


def _between(since: float, until: float) -> str:
    bounds = (f" and at {sign} {math.floor(at)}" for sign, at in ((">=", since), ("<=", until)) if math.isfinite(at))
    return "".join(bounds)


def _within(turn_range: TurnRange) -> str:
    stop = turn_range.start + len(turn_range.turns)
    return f'(ref == "{turn_range.conversation.ref}" and turn >= {turn_range.start} and turn < {stop})'
