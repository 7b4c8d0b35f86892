import asyncio
import contextlib
import socket
import time

import pytest
import uvloop

from prompt_layers.store.timeouts import Patience


async def outcome(patience, seconds, answer_after):
    wait = patience.begin(seconds)
    try:
        await asyncio.sleep(answer_after)
    except asyncio.CancelledError as error:
        if patience.ran_out(wait, error):
            return "silence"
        raise
    assert not patience.ran_out(wait, None)
    return "answer"


async def test_silence_ends_each_wait_at_its_own_time():
    patience = Patience()
    waits = [outcome(patience, *times) for times in ((5, 0.5), (0.01, 60), (0.2, 60), (0.3, 0))]
    assert await asyncio.gather(*waits) == ["answer", "silence", "silence", "answer"]


async def test_a_task_goes_on_after_a_wait_whichever_way_it_ended():
    patience = Patience()
    assert [await outcome(patience, 0.05, after) for after in (60, 0)] == ["silence", "answer"]
    await asyncio.sleep(0.1)
    assert not asyncio.current_task().cancelling()


async def test_the_wait_goes_on_while_others_are_answered():
    patience = Patience()
    patience.answered_at = asyncio.get_running_loop().time() + 5
    assert await outcome(patience, 0.01, 0.3) == "answer"


async def test_a_cancellation_from_elsewhere_is_not_taken_for_silence():
    patience = Patience()
    task = asyncio.create_task(outcome(patience, 5, 60))
    await asyncio.sleep(0)
    next(iter(patience._waits)).cut()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_an_answer_that_lies_unread_at_the_deadline_still_counts():
    async def scenario(ours, theirs):
        def answer_and_be_busy():
            theirs.send(b"answer")
            time.sleep(0.21)

        patience, (reader, writer) = Patience(), await asyncio.open_connection(sock=ours)
        wait = patience.begin(0.2)
        asyncio.get_running_loop().call_later(0.001, answer_and_be_busy)
        with contextlib.closing(writer):
            return await reader.read(6), patience.ran_out(wait, None)

    ours, theirs = socket.socketpair()
    with theirs:
        assert uvloop.run(scenario(ours, theirs)) == (b"answer", False)


async def test_a_busy_process_is_not_taken_for_a_silent_redis(context):
    await context.store.ready()
    asyncio.get_running_loop().call_soon(time.sleep, 0.9)
    async with context.store.session(chat=True) as redis:
        assert await redis.exists("memstrata:store")
