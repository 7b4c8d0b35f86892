"""The durable record of pending work.

A task is a member of its bucket's due set, scored by when it may start. Claiming or running it only moves that
time on by a lease; the member goes when the work is done and nothing new has come. So a lost job or a killed
worker costs one lease, and never the work.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, Literal

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from prompt_layers.errors import StoreUnavailable
from prompt_layers.store import keys
from prompt_layers.store.connection import Connection
from prompt_layers.store.script import Argument, Script
from prompt_layers.store.tasks import LISTS, Task
from prompt_layers.store.timeouts import LONGEST_SECONDS

LEASE_SECONDS = 25.0
_SCRIPT = Script("task_queue")
_SWEPT_A_BUCKET = 500
_QUIET_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to run a task, which no other worker has meanwhile."""

    task: Task
    token: str
    attempt: int
    """1, unless the attempts before it failed."""


class TaskQueue:
    def __init__(self, connection: Connection, clock: Callable[[], float], lease: float = LEASE_SECONDS) -> None:
        self._connection = connection
        self._clock = clock
        self.lease_seconds = lease

    # Finding tasks

    async def sweep(self, until: float) -> dict[Task, float]:
        """The tasks that fall due by then, with their times; of a vast backlog, those that have waited longest."""
        async with self._connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for bucket in map(keys.BucketKeys, range(keys.BUCKETS)):
                pipeline.zrangebyscore(bucket.due, "-inf", until, start=0, num=_SWEPT_A_BUCKET, withscores=True)
            rows = chain.from_iterable(await pipeline.execute())
        return {task: at for name, at in rows if (task := Task.named(name.decode()))}

    async def backlog(self) -> tuple[int, float]:
        """How many tasks wait for a worker, and for how many seconds the first of them has."""
        now = self._clock()
        buckets = [keys.BucketKeys(number).due for number in range(keys.BUCKETS)]
        async with self._connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for key in buckets:
                pipeline.zcount(key, "-inf", now)
            counts = await pipeline.execute()
            pipeline = redis.pipeline(transaction=False)
            for key in compress(buckets, counts):
                pipeline.zrange(key, 0, 0, withscores=True)
            firsts = [at for _, at in chain.from_iterable(await pipeline.execute())]
        return sum(counts), max(now - min(firsts, default=now), 0)

    async def claim(self, task: Task, ready_by: float) -> bool:
        return bool(await self._act("claim", task, ready_by, self.lease_seconds))

    # Running one

    async def begin(self, task: Task, *, unasked: bool = False) -> Lease | Literal["idle", "taken"]:
        """`unasked`: take it even though it is not in the due set."""
        token = secrets.token_hex(8)
        attempt = await self._act("begin", task, token, self.lease_seconds, int(unasked))
        if attempt > 0:
            return Lease(task, token, attempt)
        return "taken" if attempt else "idle"

    async def renew(self, lease: Lease, rest: float = 0) -> bool:
        """If the worker dies, the task waits `rest` seconds beyond the lease. False if the lease was lost."""
        return bool(await self._act("renew", lease.task, lease.token, self.lease_seconds, self.lease_seconds + rest))

    async def finish(self, lease: Lease, *, failed: bool = False, again: bool = False, wait: float = 0) -> None:
        await self._act("finish", lease.task, lease.token, int(failed), int(again), wait)

    async def abandon(self, task: Task) -> None:
        """The user has been erased, so whoever waits for a refresh need wait no longer."""
        if task.kind == "refresh":
            await self.answer_refresh(task.uid, (await self.tickets(task.uid))[0])

    async def items(self, task: Task, until: float, limit: int) -> list[str]:
        """What is due on the task's list, the longest waiting first.

        The few latest go before them, so that today's chat does not wait behind the user's own import.
        """
        key = _list_key(task)
        async with self._connection.session() as redis:
            found = await redis.zrangebyscore(key, "-inf", until, start=0, num=limit)
            if len(found) == limit:
                found = [*reversed(await redis.zrevrangebyscore(key, until, "-inf", start=0, num=3)), *found]
        return [item.decode() for item in dict.fromkeys(found)]

    async def postpone(self, task: Task, item: str, until: float) -> None:
        async with self._connection.session() as redis:
            await redis.zadd(_list_key(task), {item: until}, xx=True)

    async def strike(self, task: Task, item: str) -> None:
        async with self._connection.session() as redis:
            await redis.zrem(_list_key(task), item)

    async def strike_fact(self, task: Task, fact_id: str, text: str) -> bool:
        """Takes it off the list, unless it no longer has this text. True if it did."""
        return bool(await self._act("strike_fact", task, fact_id, text))

    async def enlist(self, task: Task, item: str, at: float) -> None:
        """An item that is on the list already keeps its time, if that is earlier."""
        await self._act("enlist", task, item, at)

    # Refreshing

    async def ask_refresh(self, uid: str, *, regardless: bool) -> int:
        """A ticket to wait for; 0 if the user has no pending work."""
        fresh = keys.UserKeys(uid).bucket.fresh
        lists = [name for kind, name in LISTS.items() if kind != "tidy"]
        return int(await self._act("ask", Task(uid, "refresh"), fresh, uid, int(regardless), *lists))

    async def tickets(self, uid: str) -> tuple[int, int]:
        """The last that was asked for, and the last that was answered."""
        async with self._connection.session() as redis:
            asked, answered = await redis.hmget(keys.UserKeys(uid).named("work"), ["asked", "answered"])
        return int(asked or 0), int(answered or 0)

    async def answer_refresh(self, uid: str, ticket: int) -> None:
        if ticket:
            async with self._connection.session() as redis:
                await redis.hset(keys.UserKeys(uid).named("work"), "answered", ticket)

    async def _act(self, action: str, task: Task, *arguments: Argument) -> Any:
        user = keys.UserKeys(task.uid)
        common: Sequence[Argument] = (user.prefix, task.name, task.kind, LISTS.get(task.kind, ""), self._clock())
        async with self._connection.session() as redis:
            return await _SCRIPT(redis, user.bucket.due, [action, *common, *arguments])


def _list_key(task: Task) -> str:
    return keys.UserKeys(task.uid).named(LISTS[task.kind])


async def wake_ups(url: str) -> AsyncIterator[tuple[Task, float] | None]:
    """Tasks as they are marked, with their times. None comes first, once nothing more will be missed.

    A cluster passes what is published on to all of its nodes, so one plain connection hears everything.
    """
    redis: Any = Redis.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=None, protocol=2)
    channel = redis.pubsub()
    try:
        async with asyncio.timeout(LONGEST_SECONDS):
            await channel.subscribe(keys.WAKE_UPS)
            await channel.get_message(timeout=None)
        yield None
        while True:
            if (message := await channel.get_message(timeout=_QUIET_SECONDS)) is None:
                async with asyncio.timeout(LONGEST_SECONDS):
                    await channel.ping()
                    message = await channel.get_message(timeout=None)
            if message and message["type"] == "subscribe":
                yield None  # redis-py has reconnected by itself
            elif message and message["type"] == "message":
                name, _, at = message["data"].decode().partition(" ")
                if task := Task.named(name):
                    yield task, float(at)
    except (RedisError, OSError, ValueError) as error:
        raise StoreUnavailable(f"Redis sends no wake-ups: {type(error).__name__}") from None
    finally:
        with contextlib.suppress(RedisError, OSError):
            async with asyncio.timeout(1):
                await channel.aclose()
                await redis.aclose()
