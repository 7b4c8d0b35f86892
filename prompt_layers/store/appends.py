"""What makes an appended message count once: a lock for each conversation, and hashes of the ids that were taken."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from redis.exceptions import LockError

from prompt_layers import limits
from prompt_layers.errors import Stale, StoreUnavailable
from prompt_layers.store.keys import digest
from prompt_layers.store.user import UserStore

_LOCK_SECONDS = 60
_TRIES = 200
_PAUSE_SECONDS = 0.05
_KEPT_SECONDS = limits.TAKEN_DAYS * 86_400


@contextlib.asynccontextmanager
async def appending_to(user: UserStore, ref: str) -> AsyncIterator[None]:
    """Keeps a retry from overtaking the request that it repeats. Raises `Stale` if the wait is too long."""
    for _ in range(_TRIES):
        async with user.connection.session() as redis:
            lock = redis.lock(user.keys.named(f"appending:{ref}"), _LOCK_SECONDS, blocking=False, thread_local=False)
            if await lock.acquire():
                break
        await asyncio.sleep(_PAUSE_SECONDS)
    else:
        raise Stale("Another request is appending to this conversation. Try again.")
    try:
        yield
    finally:
        with contextlib.suppress(StoreUnavailable):
            async with user.connection.session():
                with contextlib.suppress(LockError):
                    await lock.release()


async def taken_among(user: UserStore, ref: str, ids: Sequence[str]) -> set[str]:
    if not ids:
        return set()
    async with user.connection.session() as redis:
        times = await redis.zmscore(user.keys.named("taken_ids"), _hashes(user, ref, ids))
    return {each for each, at in zip(ids, times, strict=True) if at is not None}


async def note_taken(user: UserStore, ref: str, ids: Sequence[str], now: float) -> None:
    if not ids:
        return
    key = user.keys.named("taken_ids")
    async with user.connection.session() as redis:
        pipeline = redis.pipeline(transaction=False)
        pipeline.zadd(key, dict.fromkeys(_hashes(user, ref, ids), now))
        pipeline.zremrangebyscore(key, "-inf", now - _KEPT_SECONDS)
        pipeline.zremrangebyrank(key, 0, -limits.TAKEN_IDS - 1)
        pipeline.expire(key, _KEPT_SECONDS)
        await pipeline.execute()


def _hashes(user: UserStore, ref: str, ids: Sequence[str]) -> list[str]:
    return [digest(20, user.connection.secret, ref, each) for each in ids]
