import asyncio
import contextlib
import math
from datetime import datetime

import pytest

from prompt_layers.caller import Caller
from prompt_layers.records import Owner
from tests.support.servers import redis_server
from tests.support.workers import SCATTERED, SOURDOUGH, Desk
from workers import control
from workers.job_context import JobContext
from workers.runtime import schedule


@pytest.fixture
def redis_url(tmp_path):
    """The schedule is the whole store's."""
    with redis_server(tmp_path) as server:
        yield server.url


@pytest.fixture
async def job_context(make_context):
    async with contextlib.aclosing(JobContext.around(await make_context(retention_days=100))) as made:
        yield made


def desk_of(job_context, name):
    return Desk(job_context.memory, Caller(Owner("default", name)))


async def marked(job_context, kind):
    uids = [task.uid for task in await job_context.tasks.sweep(math.inf) if task.kind == kind]
    return sorted([(await job_context.memory.store.owner_of(uid)).user for uid in uids])


@pytest.mark.parametrize(("now", "last"), [("03-04T02:59", "03-03T03:00"), ("03-04T03:00", "03-04T03:00")])
def test_the_last_night_is_by_the_local_clock(now, last):
    moment, expected = (datetime.fromisoformat(f"2026-{each}").timestamp() for each in (now, last))
    assert schedule.last_night("03:00", moment) == expected


async def test_a_night_is_begun_once_however_many_workers_there_are_and_a_missed_one_is_made_up(job_context, clock):
    await desk_of(job_context, "ann").store("About bees")
    for _ in range(2):
        assert sorted(await asyncio.gather(*(schedule.start_night(job_context) for _ in range(3)))) == [0, 0, 1]
        assert await schedule.start_night(job_context) == 0
        assert (await control.status(job_context.memory)).last_nightly == pytest.approx(clock(), abs=1)
        clock.advance(days=3.2)


async def test_a_night_touches_only_the_users_who_are_due(job_context, clock):
    desks = {name: desk_of(job_context, name) for name in ("silent", "week old", "young", "has none", "hoarder")}
    for name in ("silent", "week old"):
        await desks[name].store_each(SOURDOUGH)
        await desks[name].work()
    await desks["hoarder"].store("About tides", days_ago=95)
    await desks["hoarder"].work()
    clock.advance(days=7)
    for name, texts in (("young", SOURDOUGH), ("has none", SCATTERED)):
        await desks[name].store_each(texts)
        await desks[name].work()
    for name in ("week old", "young", "has none"):
        await desks[name].store("About bees")

    await schedule.start_night(job_context)
    assert await marked(job_context, "insights") == ["has none", "week old"]
    assert await marked(job_context, "retention") == ["hoarder"]


async def test_the_nightly_job_first_does_the_work_that_is_pending(job_context):
    desk = desk_of(job_context, "ann")
    await desk.store_each(SOURDOUGH)
    await schedule.start_night(job_context)
    await desk.run("insights")
    assert len(await desk.user.insights()) == 1 and await desk.user.pending(1) == []
    assert await job_context.tasks.sweep(math.inf) == {}


async def test_the_run_by_hand_skips_young_insights_unless_forced(job_context):
    await desk_of(job_context, "ann").store_each(SOURDOUGH)
    steps = []
    assert await control.run_insights(job_context.memory, progress=lambda *step: steps.append(step)) == 1
    assert steps == [(0, 1), (1, 1)]
    assert [await control.run_insights(job_context.memory, force=force) for force in (False, True)] == [0, 1]


async def test_the_status_tells_the_backlog_and_a_refresh_without_workers_times_out(job_context, clock):
    desk = desk_of(job_context, "ann")
    await desk.store("About bees")
    clock.advance(62)
    status = await control.status(job_context.memory)
    assert (status.workers, status.backlog, round(status.oldest_due_seconds)) == (0, 1, 60)
    assert not await control.refresh(job_context.memory, desk.caller, timeout=0.02)
