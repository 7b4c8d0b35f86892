"""How the Redis behind the store is set up, as far as that decides whether memory is safe in it."""

import asyncio
from dataclasses import dataclass
from typing import Any

from redis.exceptions import RedisClusterException, RedisError, ResponseError

from prompt_layers.store import keys
from prompt_layers.store.connection import FORMAT, Connection, read_info

_NODE_SECONDS = 2


@dataclass(frozen=True, slots=True)
class StoreHealth:
    """Of one server, or of one node of a cluster."""

    name: str
    """What a message calls it, at the start of a sentence."""
    server: str
    major_version: int
    used_bytes: int
    limit_bytes: int
    """0 if there is none."""
    eviction: str
    journalled: bool
    journal_writable: bool

    @property
    def may_evict(self) -> bool:
        """The volatile policies count too: task locks, response ids and the worker model's spending all expire."""
        return bool(self.limit_bytes) and self.eviction != "noeviction"


async def read_vitals(connection: Connection) -> list[StoreHealth]:
    """Of every node, replicas included. It leaves out those that deny INFO, and a cluster's that do not answer."""
    async with connection.session() as redis:
        if connection.is_cluster:
            nodes = redis.get_nodes()
            names = [f"The Redis node {node.name}" for node in nodes]
            infos = list(await asyncio.gather(*(_node_info(redis, node) for node in nodes)))
        else:
            names = ["Redis"]
            infos = [await read_info(redis, "default")]
    return [_health(name, info) for name, info in zip(names, infos, strict=True) if info]


async def check_writes(connection: Connection) -> None:
    """Raises `StoreUnavailable` unless the store takes writes. On a cluster it asks one node."""
    async with connection.session() as redis:
        await _write_nothing(redis)


async def is_disk_full(connection: Connection) -> bool:
    """On a cluster it asks one node."""
    async with connection.session() as redis:
        try:
            await _write_nothing(redis)
        except ResponseError as error:
            return connection.is_disk_error(error)
    return False


async def _write_nothing(redis: Any) -> None:
    """The field exists, so this changes nothing, but Redis refuses it as it would any write."""
    await redis.hsetnx(keys.STORE, "format", FORMAT)


async def _node_info(redis: Any, node: Any) -> dict[str, Any]:
    try:
        async with asyncio.timeout(_NODE_SECONDS):
            return await read_info(redis, "default", target_nodes=node)
    except (RedisError, RedisClusterException, OSError):
        return {}


def _health(name: str, info: dict[str, Any]) -> StoreHealth:
    valkey = info.get("valkey_version")
    return StoreHealth(
        name=name,
        server=f"Valkey {valkey}" if valkey else f"Redis {info['redis_version']}",
        major_version=int(str(info["redis_version"]).partition(".")[0]),
        used_bytes=info.get("used_memory", 0),
        limit_bytes=info.get("maxmemory", 0),
        eviction=info.get("maxmemory_policy", "noeviction"),
        journalled=bool(info.get("aof_enabled")),
        journal_writable=info.get("aof_last_write_status", "ok") == "ok",
    )
