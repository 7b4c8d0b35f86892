"""What the workers share: who is alive, who is due at night, and what the worker model has spent."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Literal

from prompt_layers.store import keys
from prompt_layers.store.connection import Connection
from prompt_layers.store.script import Script
from prompt_layers.store.tasks import LISTS, Task

Index = Literal["fresh", "oldest", "oldest_verbatim"]
"""A sorted set of uids in each bucket; keys.py says what each holds."""

NIGHTLY = "nightly"
"""The note of when the last nightly run began."""

_SCRIPT = Script("worker_state")
_DAY = 86_400
_BATCH = 1_000


class WorkerState:
    def __init__(self, connection: Connection, clock: Callable[[], float]) -> None:
        self._connection = connection
        self._clock = clock

    # Workers

    async def beat(self, worker: str, seconds: float) -> None:
        """The worker counts as alive for so long; 0 signs it off."""
        now = self._clock()
        async with self._connection.session() as redis:
            await redis.zadd(keys.WORKERS, {worker: now + seconds})
            await redis.zremrangebyscore(keys.WORKERS, "-inf", now)

    async def workers(self) -> int:
        async with self._connection.session() as redis:
            return int(await redis.zcount(keys.WORKERS, f"({self._clock()}", "+inf"))

    # What one worker does for all

    async def noted(self, name: str) -> str | None:
        async with self._connection.session() as redis:
            found = await redis.hget(keys.SCHEDULE, name)
        return None if found is None else str(found.decode())

    async def note(self, name: str, value: str) -> None:
        async with self._connection.session() as redis:
            await redis.hset(keys.SCHEDULE, name, value)

    async def volunteer(self, duty: str, seconds: int) -> bool:
        """True for one worker in so many seconds."""
        async with self._connection.session() as redis:
            return bool(await redis.set(f"{keys.SCHEDULE}:{duty}", 1, nx=True, ex=seconds))

    # Who is due

    async def users_by(self, index: Index, until: float) -> list[str]:
        async with self._connection.session() as redis:
            pipeline = redis.pipeline(transaction=False)
            for bucket in map(keys.BucketKeys, range(keys.BUCKETS)):
                pipeline.zrangebyscore(getattr(bucket, index), "-inf", until)
            return [uid.decode() for uid in chain.from_iterable(await pipeline.execute())]

    async def entry(self, index: Index, uid: str) -> float | None:
        async with self._connection.session() as redis:
            found = await redis.zscore(getattr(keys.UserKeys(uid).bucket, index), uid)
        return None if found is None else float(found)

    async def mark(self, tasks: Iterable[Task]) -> None:
        """Makes them due now, unless they are under way. The workers find them at their next sweep."""
        tasks = list(tasks)
        now = self._clock()
        for start in range(0, len(tasks), _BATCH):
            async with self._connection.session() as redis:
                pipeline = redis.pipeline(transaction=False)
                for task in tasks[start : start + _BATCH]:
                    pipeline.zadd(keys.UserKeys(task.uid).bucket.due, {task.name: now}, nx=True)
                await pipeline.execute()

    async def list_everything(self, task: Task) -> None:
        """Puts all of the user's conversations on the task's list; for a review, the facts that have had none."""
        user = keys.UserKeys(task.uid)
        action = "list_facts" if task.kind == "review" else "list_conversations"
        async with self._connection.session() as redis:
            await _SCRIPT(redis, user.bucket.due, [action, user.prefix, LISTS[task.kind], task.name, self._clock()])

    async def ended_between(self, uid: str, since: float, until: float, limit: int) -> list[tuple[float, str]]:
        """The first conversations of any scope to have ended in that span, with all that ended at the same time."""
        user = keys.UserKeys(uid)
        found: set[tuple[float, str]] = set()
        async with self._connection.session() as redis:
            lists = [user.named(f"listed:{tag.decode()}") for tag in await redis.smembers(user.named("scopes"))]
            times = []
            for key in lists:
                rows = await redis.zrangebyscore(key, since, until, start=0, num=limit, withscores=True)
                times += [at for _, at in rows]
            if not times:
                return []
            for key in lists:
                rows = await redis.zrangebyscore(key, since, sorted(times)[:limit][-1], withscores=True)
                found.update((at, ref.decode()) for ref, at in rows)
        return sorted(found)

    async def move_on(self, index: Index, uid: str, seen: float, past: float) -> None:
        """All of the user's conversations that ended by `past` have been dealt with."""
        user = keys.UserKeys(uid)
        async with self._connection.session() as redis:
            await _SCRIPT(redis, getattr(user.bucket, index), ["move_on", user.prefix, uid, seen, f"({past!r}"])

    # The worker model's tokens, by the day in UTC

    async def spend(self, tokens: int, at: float) -> int:
        """Returns that day's total."""
        key = f"{keys.WORKER_TOKENS}{int(at // _DAY)}"
        async with self._connection.session() as redis:
            total = int(await redis.incrby(key, tokens))
            await redis.expire(key, 2 * _DAY)
        return total

    async def spent_today(self) -> int:
        async with self._connection.session() as redis:
            return int(await redis.get(f"{keys.WORKER_TOKENS}{int(self._clock() // _DAY)}") or 0)
