"""How the Redis behind the store is set up, as far as that decides whether memory is safe in it."""

from dataclasses import dataclass

from prompt_layers.store import keys
from prompt_layers.store.connection import FORMAT, Connection


@dataclass(frozen=True, slots=True)
class Vitals:
    """On a cluster, of one node."""

    server: str
    major_version: int
    used_bytes: int
    limit_bytes: int
    """0 if there is none."""
    eviction: str
    journalled: bool


async def read_vitals(connection: Connection) -> Vitals:
    """Raises `StoreUnavailable` unless the store also takes writes."""
    async with connection.session() as redis:
        await redis.hsetnx(keys.STORE, "format", FORMAT)
        info = await redis.info()
    valkey = info.get("valkey_version")
    return Vitals(
        server=f"Valkey {valkey}" if valkey else f"Redis {info['redis_version']}",
        major_version=int(str(info["redis_version"]).partition(".")[0]),
        used_bytes=info.get("used_memory", 0),
        limit_bytes=info.get("maxmemory", 0),
        eviction=info.get("maxmemory_policy", "noeviction"),
        journalled=bool(info.get("aof_enabled")),
    )
