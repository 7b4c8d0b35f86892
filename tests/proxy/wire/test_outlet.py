import asyncio
import gc
import weakref

from proxy.wire.outlet import Outlet


async def test_a_watched_request_is_freed_without_the_garbage_collector():
    watched = asyncio.Event()

    async def receive():
        watched.set()
        await asyncio.Event().wait()

    gc.disable()
    try:
        with (outlet := Outlet(receive, None, [])):
            await watched.wait()
        alive = weakref.ref(outlet)
        del outlet
        for _ in range(3):  # the watcher ends
            await asyncio.sleep(0)
        assert alive() is None
    finally:
        gc.enable()
