"""Purges deleted text from the journal of a single Redis server, by asking it for a rewrite."""

import asyncio
from typing import Any

from redis.exceptions import ResponseError

from prompt_layers.store import keys
from prompt_layers.store.connection import Connection
from prompt_layers.store.purge_keys import PURGE_FAILURE, PURGE_FAILURE_SECONDS, PURGED, REWRITE_FAILED

_POLL_SECONDS = 0.1
_DELETE_THEN_SET = "redis.call('DEL', KEYS[1]); return redis.call('SET', KEYS[2], unpack(ARGV))"
"""A Redis at its `maxmemory` refuses SET, except in a script that has already written."""


async def is_due(connection: Connection) -> bool:
    async with connection.session() as redis:
        return int(await redis.get(keys.DELETIONS) or 0) != int(await redis.get(PURGED) or 0)


async def last_failure(connection: Connection) -> str | None:
    async with connection.session() as redis:
        # A cluster is never purged, and the key's node may be the one that is down.
        cause = None if connection.is_cluster else await redis.get(PURGE_FAILURE)
    return cause.decode() if cause else None


async def purge(connection: Connection) -> str | None:
    """Rewrites the journal if a deletion awaits it. Records and returns the cause of a failure."""
    if not await is_due(connection):
        return None
    try:
        await _rewrite(connection)
    except _RewriteFailed as error:
        async with connection.session() as redis:
            await redis.eval(_DELETE_THEN_SET, 2, PURGE_FAILURE, PURGE_FAILURE, str(error), "EX", PURGE_FAILURE_SECONDS)
        return str(error)
    return None


class _RewriteFailed(Exception):
    pass


async def _rewrite(connection: Connection) -> None:
    while True:
        # A rewrite that is under way copies the data as it was before the deletion.
        before = await _wait_for_rewrite(connection)
        if not await is_due(connection):
            return
        if not before["aof_enabled"]:
            raise _RewriteFailed("Redis keeps no journal")
        async with connection.session() as redis:
            deletions = await redis.get(keys.DELETIONS)
            if await _start_rewrite(redis):
                break
    after = await _wait_for_rewrite(connection)
    # A server that has restarted reports "ok" without having rewritten anything.
    if after["aof_last_bgrewrite_status"] != "ok" or after["run_id"] != before["run_id"]:
        raise _RewriteFailed(REWRITE_FAILED)
    async with connection.session() as redis:
        await redis.eval(_DELETE_THEN_SET, 2, PURGE_FAILURE, PURGED, deletions or 0)


async def _start_rewrite(redis: Any) -> bool:
    """False if another worker, or Redis itself, has just started one."""
    try:
        await redis.bgrewriteaof()
    except ResponseError as error:
        if "already in progress" in str(error):
            return False
        raise _RewriteFailed(
            REWRITE_FAILED if "Can't execute" in str(error) else "Redis refuses BGREWRITEAOF"
        ) from None
    return True


async def _wait_for_rewrite(connection: Connection) -> dict[str, Any]:
    """Redis's INFO, once no rewrite is running or scheduled."""
    while True:
        async with connection.session() as redis:
            try:
                info: dict[str, Any] = await redis.info()
            except ResponseError:
                raise _RewriteFailed("Redis refuses INFO") from None
        if not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]):
            return info
        await asyncio.sleep(_POLL_SECONDS)
