"""Real worker processes, with real RQ and Redis, really killed."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
import zlib

import pytest

from prompt_layers.caller import Caller
from prompt_layers.records import Owner
from prompt_layers.store.task_queue import TaskQueue
from prompt_layers.store.tasks import Task
from tests.support.clock import DAY
from tests.support.servers import redis_cluster
from tests.support.upstream import Say, ScriptedUpstream
from tests.support.workers import Desk
from workers import control
from workers.runtime.queues import LANES, Queues

# As `memstrata worker`, but with a lease that a test can wait out.
WORKER = """
import json, sys
from prompt_layers.config import Config
from workers.runtime.worker import run
run(Config(**json.loads(sys.argv[1])), burst="burst" in sys.argv, lease=2)
"""


@pytest.fixture
def redis_url(server):
    return server.url


@pytest.fixture
def clock():
    return time.time


@pytest.fixture
def spawn(redis_url):
    started = []

    def start(*flags, **settings):
        config = json.dumps({"redis_url": redis_url, "embedder": "none"} | settings)
        started.append(
            subprocess.Popen([sys.executable, "-c", WORKER, config, *flags], stderr=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


async def until(condition, seconds=90):
    async with asyncio.timeout(seconds):
        while not (value := await condition() if asyncio.iscoroutinefunction(condition) else condition()):
            await asyncio.sleep(0.05)
    return value


async def tea_drinkers(context, count):
    desks = [Desk(context, Caller(Owner("default", f"user{number}"))) for number in range(count)]
    for desk in desks:
        await desk.store("I prefer green tea. Which kettle holds its heat?")
    return desks


async def all_done(desks):
    async def done():
        context = desks[0].context
        return not await TaskQueue(context.store, context.clock).sweep(context.clock() + DAY)  # tidying is a week off

    await until(done)
    assert [len(await desk.user.facts()) for desk in desks] == [1] * len(desks)


async def test_a_worker_works_unasked_outlives_faults_of_redis_and_stops_when_told(context, caller, spawn, server):
    worker = spawn()
    await all_done(await tea_drinkers(context, 3))
    assert (await control.status(context)).workers == 1
    assert os.getpriority(os.PRIO_PROCESS, worker.pid) > os.getpriority(os.PRIO_PROCESS, 0) or os.nice(0) == 19

    server.process.send_signal(signal.SIGSTOP)
    await asyncio.sleep(0.5)
    server.process.send_signal(signal.SIGCONT)
    server.kill()
    server.start()
    await context.store.redis.connection_pool.disconnect()
    desk = Desk(context, caller)
    await desk.store("I prefer green tea.")
    assert await control.refresh(context, caller) and await desk.facts()

    worker.terminate()
    assert await asyncio.to_thread(worker.wait, 30) == 0 and (await control.status(context)).workers == 0


async def test_a_worker_killed_in_a_job_costs_only_time_and_a_slow_model_holds_up_nothing(make_context, spawn):
    with ScriptedUpstream() as model:
        settings = {"worker_model": "small", "upstream_url": model.url}
        killed = threading.Event()
        model.script = lambda body: killed.wait(90) and Say()
        desks = await tea_drinkers(await make_context(), 12)
        worker = spawn(**settings)
        await until(lambda: model.chats)

        async def summarised():
            return all([await desk.facts() for desk in desks])

        await until(summarised)
        worker.kill()
        worker.wait()
        killed.set()
        model.reset()
        model.play(Say('{"title": "Kettles and heat"}'))
        spawn(**settings), spawn(**settings)
        await all_done(desks)
        titles = {(await desk.user.all_conversations())[0].summary.title for desk in desks}
        assert titles == {"Kettles and heat"} and len(model.chats) == len(desks)


async def test_summaries_do_not_wait_for_an_embedder_and_a_new_one_reindexes_by_itself(context, caller, spawn):
    def embeddings(received):
        return {"data": [{"index": at, "embedding": [1.0, 0.5] * 8} for at in range(len(received.body["input"]))]}

    desk = Desk(context, caller)
    conversation = await desk.store("I prefer green tea.")
    with ScriptedUpstream() as upstream:
        indexed = []
        for name in ("missing", "first", "second"):
            upstream.pages["/v1/embeddings"] = None if name == "missing" else embeddings
            worker = spawn("burst", embedder=name, embedder_url=upstream.url)
            assert await asyncio.to_thread(worker.wait, 90) == 0 and await desk.facts()
            indexed.append((await desk.user.conversation(conversation.ref)).embedder)
    assert indexed[0] is None and "first" in indexed[1] and "second" in indexed[2]


async def test_on_a_cluster_the_queues_need_a_redis_of_their_own(make_context, spawn, server, tmp_path):
    with redis_cluster(tmp_path) as cluster:
        desks = await tea_drinkers(await make_context(redis_url=cluster.url), 8)
        refused = spawn(redis_url=cluster.url)
        spawn(redis_url=cluster.url, queue_redis_url=server.url)
        assert await control.refresh(desks[0].context, desks[0].caller)
        await all_done(desks)
        assert "MEMSTRATA_QUEUE_REDIS_URL" in refused.communicate()[1]


def test_a_job_is_json_that_holds_only_a_hash_and_leaves_nothing_behind(server):
    task, performed = Task("ab" * 16, "digest"), []
    queues = Queues(server.url, performed.append)
    queues.send(next(lane for lane in LANES if lane.name == "digest"), [task])
    (key,) = server.client.keys("rq:job:*")
    assert json.loads(zlib.decompress(server.client.hget(key, "data"))) == ["memstrata.digest", None, [task.uid], {}]
    queues.drain()
    assert performed == [task] and not server.client.keys("rq:job:*")
