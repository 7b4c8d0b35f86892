"""The store as a whole: its users and its access keys."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import msgspec

from prompt_layers.config import Config
from prompt_layers.errors import BadConfig
from prompt_layers.records import AccessKey, Account, Owner
from prompt_layers.store import codec, keys
from prompt_layers.store.connection import Connection
from prompt_layers.store.teams import TeamStore
from prompt_layers.store.user import UserStore

_BATCH = 1_000


class Store(Connection):
    def __init__(self, config: Config, clock: Callable[[], float]) -> None:
        if config.redis_url is None:
            raise BadConfig("No store is set: MEMSTRATA_REDIS_URL is empty.")
        super().__init__(config.redis_url)
        self._config = config
        self._clock = clock

    def user(self, owner: Owner) -> UserStore:
        return UserStore(self, self._config, self._clock, owner)

    def teams(self, app: str) -> TeamStore:
        return TeamStore(self, app)

    async def has_teams(self) -> bool:
        """Whether any app ever had one."""
        async with self.session() as redis:
            return bool(await redis.exists(keys.BucketKeys(0).team_apps))

    async def owner_of(self, uid: str) -> Owner | None:
        """None if the user has been erased."""
        async with self.session() as redis:
            return codec.owner(await redis.hgetall(keys.UserKeys(uid).account))

    async def uids(self) -> list[str]:
        async with self.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for bucket in range(keys.BUCKETS):
                pipeline.smembers(keys.BucketKeys(bucket).users)
            return sorted(uid.decode() for uid in chain.from_iterable(await pipeline.execute()))

    async def accounts(self, uids: list[str]) -> list[tuple[Account, int, int]]:
        """Each with its numbers of conversations and of facts."""
        found = []
        for start in range(0, len(uids), _BATCH):
            async with self.session() as redis:
                pipeline = redis.pipeline(transaction=False)
                for user in map(keys.UserKeys, uids[start : start + _BATCH]):
                    pipeline.hgetall(user.account).zcard(user.named("changed")).hlen(user.named("facts"))
                rows: list[Any] = await pipeline.execute()
            for fields, conversations, facts in zip(rows[::3], rows[1::3], rows[2::3], strict=True):
                if owner := codec.owner(fields):
                    found.append((codec.account(owner, fields, self._config), conversations, facts))
        return found

    async def deletions(self) -> int:
        """How many deletions there have been. Not counted on a cluster, where a user's script cannot reach the key."""
        async with self.session() as redis:
            return int(await redis.get(keys.DELETIONS) or 0)

    async def put_key(self, hashed: str, key: AccessKey) -> None:
        async with self.session() as redis:
            await redis.hset(keys.STORE, "had_keys", 1)
            await redis.hset(keys.ACCESS_KEYS, hashed, codec.encode(key))
        self.had_keys = True

    async def key(self, hashed: str) -> AccessKey | None:
        async with self.session(chat=True) as redis:
            found = await redis.hget(keys.ACCESS_KEYS, hashed)
        return msgspec.json.decode(found, type=AccessKey) if found else None

    async def all_keys(self) -> dict[str, AccessKey]:
        async with self.session() as redis:
            found = await redis.hgetall(keys.ACCESS_KEYS)
        return {hashed.decode(): msgspec.json.decode(each, type=AccessKey) for hashed, each in found.items()}

    async def remove_key(self, hashed: str) -> None:
        async with self.session() as redis:
            await redis.hdel(keys.ACCESS_KEYS, hashed)
