"""Which of the upstream's items, files and conversations are a user's. Only hashes of their ids are kept."""

from collections.abc import Sequence

from prompt_layers import limits
from prompt_layers.store.user import UserStore

_SECONDS = limits.RESPONSE_DAYS * 86_400


async def add_reply_ids(user: UserStore, hashes: Sequence[str], now: float) -> None:
    key = user.keys.named("reply_ids")
    async with user.connection.session(chat=True) as redis:
        pipeline = redis.pipeline(transaction=False)
        pipeline.zadd(key, dict.fromkeys(hashes, now))
        pipeline.zremrangebyscore(key, "-inf", now - _SECONDS)
        pipeline.zremrangebyrank(key, 0, -limits.REPLY_IDS - 1)
        pipeline.expire(key, _SECONDS)
        await pipeline.execute()


async def add_granted_id(user: UserStore, hashed: str) -> None:
    async with user.connection.session() as redis:
        await redis.sadd(user.keys.named("granted_ids"), hashed)


async def owned_among(user: UserStore, hashes: Sequence[str]) -> set[str]:
    async with user.connection.session(chat=True) as redis:
        pipeline = redis.pipeline(transaction=False)
        pipeline.zmscore(user.keys.named("reply_ids"), hashes)
        pipeline.smismember(user.keys.named("granted_ids"), hashes)
        times, grants = await pipeline.execute()
    return {each for each, at, granted in zip(hashes, times, grants, strict=True) if at is not None or granted}
