import asyncio
import contextlib
import time

import pytest

from prompt_layers.errors import RateLimited, StoreUnavailable
from prompt_layers.records import Owner
from proxy.auth.rate_limit import RateLimit


async def admitted(limit, owner, tries):
    count = 0
    for _ in range(tries):
        with contextlib.suppress(RateLimited):
            await limit.admit(owner)
            count += 1
        await limit.close()
    return count


async def test_a_user_gets_a_minutes_worth_and_more_after_the_time_that_is_named(context, caller):
    later = 0
    limit = RateLimit(context.store, 3, lambda: time.monotonic() + later)
    assert await admitted(limit, caller.owner, 5) == 3
    with pytest.raises(RateLimited) as refusal:
        await limit.admit(caller.owner)
    assert await admitted(limit, Owner("other", caller.owner.user), 1) == 1
    later = refusal.value.retry_after
    assert 0 < later <= 20 and await admitted(limit, caller.owner, 1) == 1


async def test_processes_share_the_limit(context, caller):
    first = RateLimit(context.store, 5)
    second = RateLimit(context.store, 5)
    assert await admitted(first, caller.owner, 3) == 3
    assert await admitted(second, caller.owner, 5) == 2


async def test_zero_lifts_the_limit(context, caller):
    assert await admitted(RateLimit(context.store, 0), caller.owner, 50) == 50


async def test_a_request_does_not_wait_for_redis(context, caller):
    limit = RateLimit(context.store, 5)
    with pytest.raises(StopIteration):
        limit.admit(caller.owner).send(None)
    await limit.close()


async def test_nothing_is_refused_while_redis_is_down(make_context, server, caller):
    context = await make_context(redis_url=server.url)
    limit = RateLimit(context.store, 2)
    assert await admitted(limit, caller.owner, 3) == 2
    server.client.shutdown(nosave=True)
    with pytest.raises(StoreUnavailable):
        await context.store.uids()
    assert await admitted(limit, caller.owner, 3) == 3


async def test_a_users_refusals_are_spread_out(context, caller):
    limit = RateLimit(context.store, 1)
    await admitted(limit, caller.owner, 1)
    began = time.monotonic()
    await asyncio.gather(*[admitted(limit, caller.owner, 1) for _ in range(21)])
    assert time.monotonic() - began > 0.15
