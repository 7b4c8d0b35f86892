import asyncio
import time

import pytest

from prompt_layers.store.patience import Patience, Pulse


async def test_silence_ends_the_wait():
    with pytest.raises(TimeoutError):
        async with Patience(0.01, Pulse()):
            await asyncio.Event().wait()


async def test_the_wait_goes_on_while_others_are_answered():
    pulse = Pulse()
    pulse.at = asyncio.get_running_loop().time() + 5
    async with Patience(0.01, pulse):
        assert await asyncio.sleep(0.3, "answer") == "answer"


async def test_a_busy_process_is_not_taken_for_a_silent_redis(core):
    await core.store.ready()
    asyncio.get_running_loop().call_soon(time.sleep, 0.9)
    async with core.store.session(chat=True) as redis:
        assert await redis.exists("memstrata:store")
