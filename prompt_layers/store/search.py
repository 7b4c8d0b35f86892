"""What the search indexes read, and the list of conversations whose deleted turns Milvus may still hold."""

import secrets
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from prompt_layers.records import Conversation, Turn
from prompt_layers.store import codec, keys, tasks
from prompt_layers.store.connection import Connection
from prompt_layers.store.script import Script
from prompt_layers.store.user import UserStore, Window

_HEADERS = Script("headers")
_ENTRIES = Script("entries")
_TURNS_AT = Script("turns_at")
_HEADERS_A_TRIP = 500


class Header(NamedTuple):
    """What the index needs to know of a conversation. It is read several times as fast as a `Conversation`."""

    ref: str
    scope: str
    turns: int
    edits: int
    archived: int
    index_name: str
    """Of the index that its entries were made for."""
    has_rounds: bool


class _Head(msgspec.Struct):
    scope: str
    turns: int
    edits: int
    archived: int


_head = msgspec.json.Decoder(_Head).decode


async def headers(user: UserStore, refs: Sequence[str]) -> list[Header]:
    """Of those that exist."""
    found = []
    for start in range(0, len(refs), _HEADERS_A_TRIP):
        batch = " ".join(refs[start : start + _HEADERS_A_TRIP])
        async with user.connection.session() as redis:
            flat = await _HEADERS(redis, user.keys.account, [user.keys.prefix, batch])
        for ref, data, index, rounds in zip(flat[::4], flat[1::4], flat[2::4], flat[3::4], strict=True):
            head = _head(data)
            found.append(
                Header(ref.decode(), head.scope, head.turns, head.edits, head.archived, index.decode(), bool(rounds))
            )
    return found


async def entries(user: UserStore, windows: Sequence[Window]) -> list[list[bytes]]:
    """The index entries of each window's turns, as far as they have been made. Redis serves nobody else meanwhile."""
    if not windows:
        return []
    listed = " ".join(f"{ref} {start} {stop - 1}" for ref, start, stop in windows)
    async with user.connection.session() as redis:
        return list(await _ENTRIES(redis, user.keys.account, [user.keys.prefix, listed]))


class StoredTurn(NamedTuple):
    conversation: Conversation
    turn: Turn
    entry: bytes
    """Empty if none has been made."""


async def turns_at(user: UserStore, places: Sequence[tuple[str, int]]) -> dict[tuple[str, int], StoredTurn]:
    """The turns of a search's hits, by ref and position, in the order given. Those that are gone are left out."""
    listed = " ".join(f"{ref} {position}" for ref, position in places)
    async with user.connection.session() as redis:
        rows = await _TURNS_AT(redis, user.keys.account, [user.keys.prefix, listed])
    found = {}
    for (ref, position), (fields, data, entry, rounds) in zip(places, rows, strict=True):
        if data is not None and (conversation := codec.conversation(ref, fields)):
            [turn] = codec.turns([data], position, rounds)
            found[ref, position] = StoredTurn(conversation, turn, entry or b"")
    return found


async def awaiting_index(user: UserStore, limit: int) -> list[str]:
    """The conversations that a worker has yet to index: all of them, or more than `limit`."""
    async with user.connection.session() as redis:
        pipeline = redis.pipeline(transaction=False)
        for name in (tasks.LISTS["digest"], tasks.LISTS["index"]):
            pipeline.zrange(user.keys.named(name), 0, limit)
        return sorted({ref.decode() for ref in chain.from_iterable(await pipeline.execute())})


class Purge(NamedTuple):
    """An entry of a bucket's `unpurged` list, which outlives the user."""

    uid: str
    ref: str
    """"" for all of the user's conversations."""
    nonce: str
    """Tells two deletions apart, so that finishing the first does not strike off the second."""


async def add_purge(store: Connection, uid: str, ref: str, due: float) -> Purge:
    purge = Purge(uid, ref, secrets.token_hex(4))
    async with store.session() as redis:
        await redis.zadd(keys.UserKeys(uid).bucket.unpurged, {":".join(purge): due})
    return purge


async def due_purges(store: Connection, now: float, uid: str | None = None) -> list[Purge]:
    async with store.session() as redis:
        pipeline = redis.pipeline(transaction=False)
        for bucket in [keys.bucket_of(uid)] if uid else range(keys.BUCKETS):
            pipeline.zrangebyscore(keys.BucketKeys(bucket).unpurged, "-inf", now)
        found = [Purge(*each.decode().split(":")) for each in chain.from_iterable(await pipeline.execute())]
    return [each for each in found if uid in (None, each.uid)]


async def strike_off(store: Connection, purges: Sequence[Purge]) -> None:
    """Removes finished purges, which must all be of one user."""
    async with store.session() as redis:
        await redis.zrem(keys.UserKeys(purges[0].uid).bucket.unpurged, *map(":".join, purges))
