import asyncio
import contextlib
import math

import pytest

from prompt_layers.store.tasks import Task
from workers.job_context import JobContext
from workers.jobs import digest, lists
from workers.jobs.leases import attempt, attempt_and_log


@pytest.fixture
async def job_context(context):
    async with contextlib.aclosing(JobContext.around(context, lease=0.4)) as made:
        yield made


@pytest.fixture
async def task(desk):
    await desk.store_each(["About bees", "About tides"])
    return Task(desk.user.keys.uid, "digest")


async def test_a_job_that_always_fails_comes_back_ever_later(job_context, task, clock):
    async def failing(job_context, user, *, hurried):
        raise ZeroDivisionError

    waits = []
    for _ in range(7):
        await attempt_and_log(job_context, task, failing)
        waits.append(round((await job_context.tasks.sweep(math.inf))[task] - clock()))
    assert waits == [5, 20, 80, 320, 1280, 3600, 3600]


async def test_a_long_job_keeps_its_lease_and_gives_it_back_when_it_is_stopped(job_context, task):
    async def endless(job_context, user, *, hurried):
        await asyncio.Event().wait()

    running = asyncio.create_task(attempt(job_context, task, endless))
    await asyncio.sleep(3 * job_context.tasks.lease_seconds)
    assert await attempt(job_context, task, digest.run) == "taken"
    running.cancel()
    await asyncio.wait([running])
    assert await attempt(job_context, task, digest.run) == "done"


async def test_a_job_gives_way_after_its_slice_of_time(job_context, task, desk, monkeypatch):
    monkeypatch.setattr(lists, "SLICE_SECONDS", 0)
    assert await attempt(job_context, task, digest.run) == "more" and len(await desk.user.pending(10)) == 1
