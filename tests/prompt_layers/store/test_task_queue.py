import contextlib

import pytest

from prompt_layers.operations.forgetting.erasing import erase
from prompt_layers.store.task_queue import LEASE_SECONDS, Lease, TaskQueue, wake_ups
from prompt_layers.store.tasks import BATCH_SECONDS, Task
from tests.support.workers import Desk


@pytest.fixture
def desk(context, caller):
    return Desk(context, caller)


@pytest.fixture
def due(context):
    return TaskQueue(context.store, context.clock)


@pytest.fixture
def task(desk):
    return Task(desk.user.keys.uid, "digest")


async def settle(desk, conversation):
    change = desk.user.change(await desk.user.account())
    change.settle(conversation.ref, conversation.revision)
    await change.commit()


async def test_a_burst_of_writes_wakes_the_workers_once(desk, due, task, redis_url, clock):
    async with contextlib.aclosing(wake_ups(redis_url)) as heard:
        assert await anext(heard) is None
        await desk.store_each(["About bees", "About tides"])
        await due.ask_refresh(task.uid, regardless=False)
        (first, at), (second, _) = await anext(heard), await anext(heard)
    assert (first, second.kind) == (task, "refresh") and at == pytest.approx(clock() + BATCH_SECONDS, abs=1)


async def test_a_task_is_claimed_once_and_falls_due_again_if_its_job_is_lost(desk, due, task, clock):
    await desk.store("About bees")
    assert not await due.claim(task, clock())
    clock.advance(BATCH_SECONDS)
    assert [await due.claim(task, clock()) for _ in range(2)] == [True, False]
    assert task not in await due.sweep(clock())
    clock.advance(LEASE_SECONDS)
    assert task in await due.sweep(clock())


async def test_one_worker_at_a_time_runs_a_task_and_a_finished_one_is_not_run_again(desk, due, task):
    conversation = await desk.store("About bees")
    lease = await due.begin(task)
    assert await due.begin(task) == "taken"
    await due.finish(Lease(task, "another's token", 1))
    assert await due.begin(task) == "taken" and await due.renew(lease)
    await settle(desk, conversation)
    await due.finish(lease)
    assert await due.begin(task) == "idle" and not await due.renew(lease)


async def test_the_mark_stays_if_something_came_meanwhile(desk, due, task, clock):
    conversation = await desk.store("About bees", "Sure.", id="talk")
    lease = await due.begin(task)
    await desk.store("About bees", "Sure.", "And wasps?", id="talk")
    await settle(desk, conversation)
    await due.finish(lease)
    assert task not in await due.sweep(clock()) and task in await due.sweep(clock() + BATCH_SECONDS)


async def test_failures_are_counted_until_a_run_succeeds(desk, due, task, clock):
    await desk.store("About bees")
    attempts = []
    for failed in (True, True, False, True):
        attempts.append((lease := await due.begin(task)).attempt)
        await due.finish(lease, failed=failed, wait=100)
    assert attempts == [1, 2, 3, 1] and task not in await due.sweep(clock() + 99)


async def test_the_latest_items_go_ahead_of_a_backlog(desk, due, task, clock):
    refs = [each.ref for each in await desk.store_each([f"About {number}" for number in range(8)])]
    assert await due.items(task, clock() + BATCH_SECONDS, 2) == [*refs[-3:], *refs[:2]]


async def test_a_refresh_of_a_user_with_nothing_pending_needs_no_worker(desk, due, task):
    await desk.store("About bees")
    assert await due.ask_refresh(task.uid, regardless=False) == 1
    await erase(desk.context, desk.caller)
    assert await due.ask_refresh(task.uid, regardless=False) == 0
    await desk.run("refresh")
    assert await due.tickets(task.uid) == (1, 1)
