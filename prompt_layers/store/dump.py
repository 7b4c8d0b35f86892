"""Writes a backup's commands by reading every key, for a store whose disk has no room to rewrite its journal."""

import contextlib
import itertools
from typing import Any, BinaryIO

import hiredis

from prompt_layers.errors import StoreUnavailable
from prompt_layers.store.backup import OUR_KEYS
from prompt_layers.store.connection import Connection

_BATCH_KEYS = 200
_PAUSE_MILLISECONDS = 30_000
"""Renewed with each batch, so that writes resume by themselves if this process is killed."""
_COMMANDS: dict[bytes, tuple[tuple[str | int, ...], bytes]] = {
    b"string": (("GET",), b"SET"),
    b"list": (("LRANGE", 0, -1), b"RPUSH"),
    b"set": (("SMEMBERS",), b"SADD"),
    b"hash": (("HGETALL",), b"HSET"),
    b"zset": (("ZRANGE", 0, -1, "WITHSCORES"), b"ZADD"),
}
"""For each type of key, the command that reads it and the one that makes it."""


async def dump(connection: Connection, file: BinaryIO) -> None:
    """For a single server. Writes wait meanwhile, so that the file shows one moment."""
    try:
        changes = await _pause_writes(connection)
        names = await _key_names(connection)
        for start in range(0, len(names), _BATCH_KEYS):
            for command in await _read_keys(connection, names[start : start + _BATCH_KEYS]):
                file.write(hiredis.pack_command(command))  # type: ignore[arg-type]  # its stub allows one value
            if await _pause_writes(connection) != changes:
                raise StoreUnavailable("The store changed while it was being read. Run the backup again.")
    finally:
        with contextlib.suppress(StoreUnavailable):
            async with connection.session() as redis:
                await redis.client_unpause()


async def _pause_writes(connection: Connection) -> tuple[str, int]:
    """Returns a value that differs after any write or restart."""
    async with connection.session() as redis:
        await redis.client_pause(_PAUSE_MILLISECONDS, all=False)
        info = await redis.info()
    return info["run_id"], info["rdb_changes_since_last_save"]


async def _key_names(connection: Connection) -> list[bytes]:
    names: set[bytes] = set()
    cursor = 0
    while True:
        async with connection.session() as redis:
            cursor, found = await redis.scan(cursor, count=10_000)
        names.update(name for name in found if name.startswith(OUR_KEYS))
        if not cursor:
            return sorted(names)


async def _read_keys(connection: Connection, names: list[bytes]) -> list[tuple[bytes | int, ...]]:
    """The commands that make these keys. A key that has expired meanwhile gets none."""
    async with connection.session() as redis:
        pipeline = redis.pipeline(transaction=False)
        for name in names:
            pipeline.type(name)
        kinds = {name: kind for name, kind in zip(names, await pipeline.execute(), strict=True) if kind != b"none"}
        for name, kind in kinds.items():
            (reader, *options), _ = _COMMANDS[kind]
            # The expiry first: read after the value, it could be gone with the key, and the value would never expire.
            pipeline.pexpiretime(name).execute_command(reader, name, *options)
        replies = await pipeline.execute()
    commands: list[tuple[bytes | int, ...]] = []
    for (name, kind), expires_at, value in zip(kinds.items(), replies[::2], replies[1::2], strict=True):
        if arguments := _as_arguments(kind, value):
            commands.append((_COMMANDS[kind][1], name, *arguments))
            if expires_at > 0:
                commands.append((b"PEXPIREAT", name, expires_at))
    return commands


def _as_arguments(kind: bytes, value: Any) -> list[Any]:
    if kind == b"string":
        return [] if value is None else [value]
    if kind == b"hash":
        return list(itertools.chain.from_iterable(value.items()))
    if kind == b"zset":
        # ZRANGE gives each member before its score, and ZADD takes the score first.
        return list(reversed(value))
    return list(value)
