"""Hands tasks to RQ as they fall due. Every worker runs one; the claim in the store picks among them."""

import asyncio
import contextlib
import heapq
import logging
from typing import NoReturn

from redis.exceptions import RedisError

from prompt_layers.errors import StoreUnavailable
from prompt_layers.language.encoder import loading as encoder
from prompt_layers.store.task_queue import wake_ups
from prompt_layers.store.tasks import Task
from workers.job_context import JobContext
from workers.runtime.queues import LANES, Lane, Queues

SWEEP_SECONDS = 15.0
"""Wake-ups are a shortcut. What they miss, and what a dead worker leaves, is found by looking this often."""
_DEAF_SWEEP_SECONDS = 3.0
_FULL_SECONDS = 0.5
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, job_context: JobContext, queues: Queues) -> None:
        self._job_context, self._queues = job_context, queues
        self._waiting: dict[Lane, list[tuple[float, Task]]] = {lane: [] for lane in LANES}
        """Heaps. They are only hints: an entry whose task has moved or gone fails its claim."""
        self._lanes = {kind: lane for lane in LANES for kind in lane.kinds}
        self._roused = asyncio.Event()
        self._sweep_at = 0.0
        self._hears = False

    def rouse(self) -> None:
        self._roused.set()

    def sweep_soon(self) -> None:
        self._sweep_at = 0
        self.rouse()

    async def run(self) -> NoReturn:
        loop, failing = asyncio.get_running_loop(), False
        while True:
            self._roused.clear()
            try:
                if loop.time() >= self._sweep_at:
                    period = min(
                        SWEEP_SECONDS if self._hears else _DEAF_SWEEP_SECONDS, self._job_context.tasks.lease_seconds
                    )
                    self._sweep_at = loop.time() + period
                    await self.sweep(period)
                await self.dispatch()
                pause, failing = min(self._until_next(), self._sweep_at - loop.time()), False
            except (StoreUnavailable, RedisError, OSError) as error:
                if not failing:
                    log.warning("The worker is waiting for Redis: %s", error)
                self._sweep_at, failing = 0, True
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._roused.wait()

    async def listen(self, url: str) -> NoReturn:
        while True:
            with contextlib.suppress(StoreUnavailable):
                async for heard in wake_ups(url):
                    if heard is None:
                        self._hears = True
                        self.sweep_soon()
                    elif heard[1] <= self._job_context.memory.clock() + 2 * SWEEP_SECONDS:
                        self._note(*heard)
                        self.rouse()
            self._hears = False
            await asyncio.sleep(_RETRY_SECONDS)

    async def sweep(self, ahead: float) -> None:
        earlier, self._waiting = self._waiting, {lane: [] for lane in LANES}
        try:
            found = await self._job_context.tasks.sweep(self._job_context.memory.clock() + ahead)
        except StoreUnavailable:
            self._waiting = earlier
            raise
        for task, at in found.items():
            self._note(task, at)

    async def dispatch(self, ahead: float = 0) -> int:
        """Returns how many tasks were sent."""
        sent, ready_by = 0, self._job_context.memory.clock() + ahead
        for lane, waiting in self._waiting.items():
            if not waiting or waiting[0][0] > ready_by or not self._open(lane):
                continue
            room, claimed = await asyncio.to_thread(self._queues.room, lane), list[Task]()
            while waiting and waiting[0][0] <= ready_by and len(claimed) < room:
                _, task = heapq.heappop(waiting)
                if await self._job_context.tasks.claim(task, ready_by):
                    claimed.append(task)
            if claimed:
                await asyncio.to_thread(self._queues.send, lane, claimed)
                sent += len(claimed)
        return sent

    def _note(self, task: Task, at: float) -> None:
        heapq.heappush(self._waiting[self._lanes[task.kind]], (at, task))

    def _open(self, lane: Lane) -> bool:
        """Work that this worker cannot do yet stays in the store, at no cost."""
        if lane.name in ("digest", "model"):
            return encoder.is_loaded()
        embedder = self._job_context.search.embedder
        return lane.name != "index" or embedder is None or embedder.ready

    def _until_next(self) -> float:
        now = self._job_context.memory.clock()
        waits = [waiting[0][0] - now for lane, waiting in self._waiting.items() if waiting and self._open(lane)]
        # A task that is overdue found its queue full. A job that ends here rouses us; one that ends elsewhere cannot.
        return min((max(wait, 0.001) if wait > -0.05 else _FULL_SECONDS for wait in waits), default=SWEEP_SECONDS)
