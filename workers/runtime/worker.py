"""The worker process: RQ workers in threads, and one event loop for their jobs, the dispatcher and the schedule."""

import asyncio
import concurrent.futures
import contextlib
import itertools
import logging
import os
import secrets
import signal
import socket
from typing import NoReturn

from redis.exceptions import RedisError

from prompt_layers.config import Config
from prompt_layers.context import MemoryContext
from prompt_layers.errors import BadConfig, EmbedderUnavailable, NewerFormat, StoreUnavailable
from prompt_layers.language import loading, warmup
from prompt_layers.search.service import RETRY_SECONDS
from prompt_layers.store.task_queue import LEASE_SECONDS
from prompt_layers.store.tasks import BATCH_SECONDS, Kind, Task
from workers.job_context import JobContext
from workers.jobs import insights, refresh, retention, tidy
from workers.jobs.catch_up import LIST_JOBS
from workers.jobs.leases import Job, attempt_and_log
from workers.runtime import purging, schedule
from workers.runtime.dispatcher import Dispatcher
from workers.runtime.priority import give_way
from workers.runtime.queues import LANES, Queues

JOBS: dict[Kind, Job] = LIST_JOBS | {
    "tidy": tidy.run,
    "insights": insights.run,
    "retention": retention.run,
    "refresh": refresh.run,
}

_BEAT_SECONDS = 10
_PARTING_SECONDS = 2

log = logging.getLogger(__name__)


def run(config: Config, *, burst: bool = False, lease: float = LEASE_SECONDS) -> None:
    """Works until SIGINT or SIGTERM; with `burst`, until nothing is due."""
    give_way()
    loop = asyncio.new_event_loop()
    # Not asyncio.run, which would wait for a thread that is downloading the embedder.
    try:
        loop.run_until_complete(_live(config, burst, lease))
    finally:
        loop.close()


async def _live(config: Config, burst: bool, lease: float) -> None:
    worker = Worker(JobContext.around(MemoryContext.create(config), lease))
    working = asyncio.create_task(worker.burst() if burst else worker.serve())
    for signum in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signum, working.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await working
    finally:
        await worker.close()


class Worker:
    def __init__(self, job_context: JobContext) -> None:
        config = job_context.memory.config
        self._job_context, self._loop, self._url = job_context, asyncio.get_running_loop(), config.redis_url or ""
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self._queues = Queues(config.queue_redis_url or self._url, self._perform)
        self._dispatcher = Dispatcher(job_context, self._queues)
        self._jobs: set[asyncio.Task[object]] = set()
        self._closing = False

    async def serve(self) -> None:
        for attempt in itertools.count():
            try:
                await self._check_store()
                break
            except NewerFormat:
                raise
            except StoreUnavailable as error:
                if not attempt:
                    log.warning("The worker is waiting for Redis: %s", error)
                await asyncio.sleep(1)
        self._queues.start(LANES)
        log.info("The worker is ready")
        duties = (self._dispatcher.run(), self._dispatcher.listen(self._url), self._keep_time(), self._load_models())
        async with asyncio.TaskGroup() as group:
            for duty in duties:
                group.create_task(duty)
            if purging.is_wanted(self._job_context.memory.config):
                group.create_task(purging.keep_purging(self._job_context.memory.store))

    async def burst(self) -> None:
        await self._check_store()
        try:
            await loading.analyzer()
            if embedder := self._job_context.search.embedder:
                await asyncio.to_thread(embedder.load)
        except EmbedderUnavailable as error:
            log.warning("Some work has to wait: %s", error)
        await schedule.follow_models(self._job_context)
        await schedule.start_night(self._job_context)
        try:
            while True:
                await self._dispatcher.sweep(BATCH_SECONDS)
                sent = 0
                while True:
                    sent += (batch := await self._dispatcher.dispatch(BATCH_SECONDS))
                    await asyncio.to_thread(self._queues.drain)
                    if not batch:
                        break
                if not sent:
                    break
        except (RedisError, OSError) as error:
            raise StoreUnavailable(f"The queues' Redis cannot be used: {type(error).__name__}") from None
        if purging.is_wanted(self._job_context.memory.config) and not await purging.try_purge(
            self._job_context.memory.store
        ):
            raise StoreUnavailable("The work is done, but deleted text was not purged.")

    async def close(self) -> None:
        """Jobs are cut short and give their tasks back. Each step is one atomic write, so none is half done."""
        self._closing = True
        self._queues.stop()
        for job in self._jobs:
            job.cancel()
        with contextlib.suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(_PARTING_SECONDS):
                await asyncio.gather(*self._jobs, return_exceptions=True)
                await self._job_context.worker_state.beat(self._name, 0)
                await asyncio.to_thread(self._queues.sign_off)
        await self._job_context.aclose()
        await self._job_context.memory.close()

    def _perform(self, task: Task) -> None:
        """The body of every RQ job. It runs in the RQ worker's thread."""
        if not self._closing:
            with contextlib.suppress(concurrent.futures.CancelledError):
                asyncio.run_coroutine_threadsafe(self._attempt(task), self._loop).result()

    async def _attempt(self, task: Task) -> None:
        job = asyncio.create_task(attempt_and_log(self._job_context, task, JOBS[task.kind]))
        self._jobs.add(job)
        try:
            await job
        finally:
            self._jobs.discard(job)
            self._dispatcher.rouse()

    async def _check_store(self) -> None:
        store = self._job_context.memory.store
        await store.ready()
        if store.is_cluster and not self._job_context.memory.config.queue_redis_url:
            raise BadConfig("The store is a Redis Cluster, on which RQ cannot run. Set MEMSTRATA_QUEUE_REDIS_URL.")
        if store.is_cluster and self._job_context.memory.config.purge_journal:
            raise BadConfig("The store is a Redis Cluster, which cannot be purged. Unset MEMSTRATA_PURGE_JOURNAL.")

    async def _keep_time(self) -> NoReturn:
        while True:
            with contextlib.suppress(StoreUnavailable):
                await self._job_context.worker_state.beat(self._name, 3 * _BEAT_SECONDS)
                if await schedule.start_night(self._job_context):
                    self._dispatcher.sweep_soon()
            await asyncio.sleep(_BEAT_SECONDS)

    async def _load_models(self) -> None:
        await asyncio.to_thread(warmup.warm)
        await self._job_context.search.start()
        while True:
            with contextlib.suppress(StoreUnavailable):
                await schedule.follow_models(self._job_context)
                break
            await asyncio.sleep(1)
        await self._load_analyzer()
        self._dispatcher.sweep_soon()
        while (embedder := self._job_context.search.embedder) and not embedder.ready:
            await asyncio.sleep(0.25)
        self._dispatcher.sweep_soon()

    async def _load_analyzer(self) -> None:
        for failures in itertools.count():
            try:
                await loading.analyzer()
                return
            except EmbedderUnavailable as error:
                if not failures:
                    log.warning("Summaries and guesses wait for the encoder: %s", error)
                await asyncio.sleep(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])
