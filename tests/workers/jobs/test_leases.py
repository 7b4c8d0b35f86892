import asyncio
import contextlib
import math

import pytest

from prompt_layers.store.tasks import Task
from workers.bench import Bench
from workers.jobs import digest, lists
from workers.jobs.leases import attempt, attempt_and_log


@pytest.fixture
async def bench(core):
    async with contextlib.aclosing(Bench.around(core, lease=0.4)) as made:
        yield made


@pytest.fixture
async def task(desk):
    await desk.store_each(["About bees", "About tides"])
    return Task(desk.user.keys.uid, "digest")


async def test_a_job_that_always_fails_comes_back_ever_later(bench, task, clock):
    async def failing(bench, user, *, hurried):
        raise ZeroDivisionError

    waits = []
    for _ in range(7):
        await attempt_and_log(bench, task, failing)
        waits.append(round((await bench.due.sweep(math.inf))[task] - clock()))
    assert waits == [5, 20, 80, 320, 1280, 3600, 3600]


async def test_a_long_job_keeps_its_lease_and_gives_it_back_when_it_is_stopped(bench, task):
    async def endless(bench, user, *, hurried):
        await asyncio.Event().wait()

    running = asyncio.create_task(attempt(bench, task, endless))
    await asyncio.sleep(3 * bench.due.lease_seconds)
    assert await attempt(bench, task, digest.run) == "taken"
    running.cancel()
    await asyncio.wait([running])
    assert await attempt(bench, task, digest.run) == "done"


async def test_a_job_gives_way_after_its_slice_of_time(bench, task, desk, monkeypatch):
    monkeypatch.setattr(lists, "SLICE_SECONDS", 0)
    assert await attempt(bench, task, digest.run) == "more" and len(await desk.user.pending(10)) == 1
