import asyncio
import contextlib
import socket
import time

import uvloop

from prompt_layers.store.timeouts import SilenceTimer


async def outcome(silence, seconds, answer_after):
    try:
        async with silence.timeout(seconds):
            await asyncio.sleep(answer_after)
    except TimeoutError:
        return "silence"
    return "answer"


async def test_silence_ends_each_wait_at_its_own_time():
    silence = SilenceTimer()
    waits = [outcome(silence, *times) for times in ((5, 0.5), (0.01, 60), (0.2, 60), (0.3, 0))]
    assert await asyncio.gather(*waits) == ["answer", "silence", "silence", "answer"]


async def test_the_wait_goes_on_while_others_are_answered():
    silence = SilenceTimer()
    silence.answered_at = asyncio.get_running_loop().time() + 5
    assert await outcome(silence, 0.01, 0.3) == "answer"


def test_an_answer_that_lies_unread_at_the_deadline_still_counts():
    async def scenario(ours, theirs):
        def answer_and_be_busy():
            theirs.send(b"answer")
            time.sleep(0.21)

        reader, writer = await asyncio.open_connection(sock=ours)
        asyncio.get_running_loop().call_later(0.001, answer_and_be_busy)
        with contextlib.closing(writer):
            async with SilenceTimer().timeout(0.2):
                return await reader.read(6)

    ours, theirs = socket.socketpair()
    with theirs:
        assert uvloop.run(scenario(ours, theirs)) == b"answer"


async def test_a_busy_process_is_not_taken_for_a_silent_redis(context):
    await context.store.ready()
    asyncio.get_running_loop().call_soon(time.sleep, 0.9)
    async with context.store.session(chat=True) as redis:
        assert await redis.exists("memstrata:store")
