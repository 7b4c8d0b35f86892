"""A large store in seconds: Redis copies one user's keys to other users."""

import json
from collections.abc import Sequence

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.records import Owner
from prompt_layers.store.keys import UserKeys, uid_of

_COPY = """
local names = cjson.decode(ARGV[2])
for _, user in ipairs(cjson.decode(ARGV[3])) do
  for _, name in ipairs(names) do redis.call('COPY', ARGV[1] .. name, user[1] .. name) end
  redis.call('HSET', user[1] .. 'account', 'user', user[2])
  redis.call('SADD', user[3], user[4])
end
"""
_KEYS_A_CALL = 20_000


async def copy_user(context: MemoryContext, source: str, names: Sequence[str]) -> None:
    redis, prefix = context.store.redis, _keys(source).prefix
    held = [key.decode().removeprefix(prefix) for key in await redis.keys(f"{prefix}*")]
    step = max(_KEYS_A_CALL // len(held), 1)
    for start in range(0, len(names), step):
        users = {name: _keys(name) for name in names[start : start + step]}
        rows = [(user.prefix, name, user.bucket.users, user.uid) for name, user in users.items()]
        await redis.eval(_COPY, 0, prefix, json.dumps(held), json.dumps(rows))


async def multiply(redis_url: str, count: int) -> list[str]:
    """Copies a store's only user, "user0", until it has `count`. Gives the copies' names."""
    names = [f"user{number}" for number in range(1, count)]
    context = await MemoryContext.connect(Config(redis_url=redis_url))
    await copy_user(context, "user0", names)
    assert len(await context.store.uids()) == count
    await context.close()
    return names


def _keys(name: str) -> UserKeys:
    return UserKeys(uid_of(Owner("default", name)))
