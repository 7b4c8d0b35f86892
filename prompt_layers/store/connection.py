"""The connection to Redis, single or cluster. Its errors are translated here and nowhere else."""

import asyncio
import contextlib
import copy
import secrets
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError, ReadOnlyError, RedisClusterException, RedisError, ResponseError

from prompt_layers.errors import NewerFormat, StoreUnavailable
from prompt_layers.records import Owner
from prompt_layers.store import keys
from prompt_layers.store.embedded_url import is_embedded
from prompt_layers.store.timeouts import CHAT_SECONDS, LONGEST_SECONDS, SilenceTimer, in_chat

FORMAT = 2
READABLE_FORMATS = ("1", "2")
"""Format 2 only adds to format 1. Its number keeps out the earlier release, which would misread what is added."""
_SUSPECT_SECONDS = 2.0
_RECHECK_SECONDS = 1.0
HEADER_SECONDS = 2 * _RECHECK_SECONDS
"""The longest that a process goes by an old copy of the store's header."""
_CONNECTIONS = 64
_NODE_SECONDS = 4.0
"""After this long, a cluster's silent node is passed over."""


class DiskFull(StoreUnavailable):
    """Redis refuses writes because it cannot put them on its disk. Reads still work."""


class Connection:
    """Connects on first use, and keeps the store's header (format, secret, keys) at most a second old."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.redis: Any = None
        self.is_cluster = False
        self.secret = ""
        self.had_keys: bool | None = None
        """None until the store has been reached."""
        self.on_new_generation: list[Callable[[Owner], None]] = []
        """Called once this process has written a deletion, or a change of settings."""
        self._checked_at = -_RECHECK_SECONDS
        self._check: asyncio.Task[None] | None = None
        self._remapping: asyncio.Task[None] | None = None
        self._fault: StoreUnavailable | None = None
        self._silence = SilenceTimer()

    @contextlib.asynccontextmanager
    async def session(self, *, chat: bool = False) -> AsyncIterator[Any]:
        """Gives the client, for a bounded time. Raises `StoreUnavailable`. A write that times out may still land."""
        async with self._bounded(chat):
            yield self.redis
        # On a cluster, one node's answer says nothing of the others.
        if not self.is_cluster:
            self._silence.answered_at = asyncio.get_running_loop().time()

    @contextlib.asynccontextmanager
    async def _bounded(self, chat: bool) -> AsyncIterator[None]:
        """Connects if need be, and limits the wait. Chat does not wait at all while Redis is known to be down."""
        seconds = _SUSPECT_SECONDS if self._fault else LONGEST_SECONDS
        if chat or in_chat.get():
            seconds = CHAT_SECONDS
            if self._fault:
                self._recheck()
                raise copy.copy(self._fault)
        try:
            async with self._silence.timeout(seconds):
                if self._fault or not self.secret:
                    await asyncio.shield(self._recheck())
                    if self._fault:
                        raise copy.copy(self._fault)
                elif time.monotonic() - self._checked_at > _RECHECK_SECONDS:
                    self._recheck()
                yield
        except (RedisError, RedisClusterException, OSError) as error:
            raise await self._failure(error) from None

    @property
    def is_down(self) -> bool:
        return self._fault is not None

    def is_ready(self) -> bool:
        return not self._fault and bool(self.secret) and time.monotonic() - self._checked_at <= _RECHECK_SECONDS

    async def ready(self, *, chat: bool = False) -> None:
        """Raises unless the store can be used. Afterwards the header is known, and recent."""
        if self.is_ready():
            return
        async with self._bounded(chat):
            if self._check and time.monotonic() - self._checked_at > HEADER_SECONDS:
                await asyncio.shield(self._check)

    async def close(self) -> None:
        for task in filter(None, (self._check, self._remapping)):
            task.cancel()
            await asyncio.wait([task])
        if self.redis is not None:
            with contextlib.suppress(RedisError, OSError):
                async with asyncio.timeout(_SUSPECT_SECONDS):
                    await self.redis.aclose()

    async def _failure(self, error: Exception) -> StoreUnavailable:
        if isinstance(error, ReadOnlyError) and not self.is_cluster:
            # After a failover the address leads to the new master, but open connections stay with the old one.
            await self._hang_up()
        # If it is only full or read-only, reads still work, so the next request should try.
        if not isinstance(error, ResponseError):
            if not isinstance(self._fault, NewerFormat):
                self._fault = self._translate(error)
            self._recheck()
            if self.is_cluster and (self._remapping is None or self._remapping.done()):
                self._remapping = asyncio.create_task(self._remap())
        return self._translate(error)

    def is_disk_error(self, error: Exception) -> bool:
        """The embedded store's keeper stops writes on a full disk by demanding a replica, which it never has."""
        codes = ("MISCONF", "NOREPLICAS") if is_embedded(self._url) else ("MISCONF",)
        return isinstance(error, ResponseError) and _cause(error).startswith(codes)

    def _translate(self, error: Exception) -> StoreUnavailable:
        if isinstance(error, TimeoutError):
            return StoreUnavailable("Redis did not answer in time.")
        if self.is_disk_error(error):
            return DiskFull("The store's disk is full or cannot be written, so nothing can be stored or deleted.")
        return StoreUnavailable(f"Redis cannot be used: {_cause(error)[:160] or type(error).__name__}")

    async def _hang_up(self) -> None:
        await self.redis.connection_pool.disconnect(inuse_connections=False)

    def _recheck(self) -> asyncio.Task[None]:
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._read_header())
        return self._check

    async def _remap(self) -> None:
        """redis-py looks for a failover only after an error of its own, and a wait that we cut short is none."""
        with contextlib.suppress(RedisError, RedisClusterException, OSError):
            await self.redis.nodes_manager.initialize()
        await asyncio.sleep(_RECHECK_SECONDS)

    async def _read_header(self) -> None:
        try:
            async with asyncio.timeout(LONGEST_SECONDS):
                if self.redis is None:
                    await self._connect()
                header = await self._fetch_header()
        except (RedisError, RedisClusterException, OSError) as error:
            self._fault = self._translate(error)
            return
        self.had_keys = bool(self.had_keys) or b"had_keys" in header
        if (version := header[b"format"].decode()) not in READABLE_FORMATS:
            self._fault = NewerFormat(
                f"The store has format {version}, and this release reads format {FORMAT}. Upgrade Memstrata."
            )
            return
        self.secret = header[b"secret"].decode()
        self._fault = None
        self._checked_at = time.monotonic()

    async def _fetch_header(self) -> dict[bytes, bytes]:
        try:
            header: dict[bytes, bytes] = await self.redis.hgetall(keys.STORE)
        except (RedisError, OSError):
            # After a restart of Redis each pooled connection would fail one request.
            if not self.is_cluster:
                await self._hang_up()
            header = await self.redis.hgetall(keys.STORE)
        if b"format" not in header or b"secret" not in header:
            await self.redis.hsetnx(keys.STORE, "format", FORMAT)
            await self.redis.hsetnx(keys.STORE, "secret", self.secret or secrets.token_hex(32))
            header = await self.redis.hgetall(keys.STORE)
        if header[b"format"] == b"1":
            # A store that takes no writes gets no records of the new format either.
            with contextlib.suppress(ResponseError):
                await self.redis.hset(keys.STORE, "format", FORMAT)
        return header

    async def _connect(self) -> None:
        # On its defaults redis-py waits a minute for a frozen server and repeats writes; `session` keeps the time.
        options: dict[str, Any] = {
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": None,
            "socket_connect_timeout": None,
            "protocol": 2,
        }
        pool = BlockingConnectionPool.from_url(self._url, max_connections=_CONNECTIONS, timeout=None, **options)
        single = Redis.from_pool(pool)
        try:
            self.is_cluster = bool((await read_info(single, "cluster")).get("cluster_enabled"))
        except BaseException:
            await single.aclose()
            raise
        if self.is_cluster:
            await single.aclose()
            options |= {"socket_timeout": _NODE_SECONDS, "socket_connect_timeout": _NODE_SECONDS}
            self.redis = RedisCluster.from_url(self._url, max_connections=2**16, **options)
        else:
            self.redis = single


async def read_info(redis: Any, section: str, **options: Any) -> dict[str, Any]:
    """Empty if the operator has denied INFO, or renamed it."""
    try:
        info: dict[str, Any] = await redis.info(section, **options)
    except ResponseError as error:
        if isinstance(error, NoPermissionError) or str(error).startswith("unknown command"):
            return {}
        raise
    return info


def _cause(error: Exception) -> str:
    """Redis quotes commands in some errors, and those hold users' text: only the cause's start is passed on."""
    return str(error).rpartition("caused error: ")[2].partition(" script: ")[0]
